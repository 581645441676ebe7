# Pack a static recorder, its man pages and completions, and the page, into target/dist
dist: page
    #!/usr/bin/env bash
    set -euo pipefail
    target=$(uname -m)-unknown-linux-gnu
    built=${CARGO_TARGET_DIR:-target}
    RUSTFLAGS="-C target-feature=+crt-static" CARGO_PROFILE_RELEASE_DEBUG=false CARGO_PROFILE_RELEASE_STRIP=true \
        cargo build --release --locked -p unspool-recorder --target "$target"
    recorder=$built/$target/release/recorder
    name=unspool-$("$recorder" --version | cut -d' ' -f2)-$(uname -m)-linux
    root=$built/dist/$name
    rm -rf "$built/dist"
    install -D "$recorder" "$root/bin/recorder"
    install -D -m 644 www/dist/index.html "$root/share/unspool/index.html"
    install -D -m 644 -t "$root/share/doc/unspool" README.md LICENSE-*
    cp -r docs "$root/share/doc/unspool/"
    "$recorder" manual "$root/share"
    tar -C "$built/dist" --owner=0 --group=0 --sort=name -czf "$root.tar.gz" "$name"
    rm -r "$root"
    echo "$root.tar.gz"

# Check that the reading commands compile for macOS
check-portable: (_rust-targets "x86_64-apple-darwin")
    cargo clippy --quiet --locked -p unspool-recorder --target x86_64-apple-darwin -- -D warnings

# Install from the tarball and with `cargo install --git`, and use each outside the checkout (slow)
check-install: dist
    #!/usr/bin/env bash
    set -euo pipefail
    scratch=$(mktemp -d)
    trap 'rm -rf "$scratch"' EXIT
    tar -C "$scratch" --strip-components=1 -xzf "${CARGO_TARGET_DIR:-target}"/dist/*.tar.gz
    readelf -d "$scratch/bin/recorder" | { ! grep NEEDED; }
    just/try-installed "$scratch/bin/recorder"
    (cd "$scratch" && cargo install --locked --git "file://{{ justfile_directory() }}" --root from-git unspool-recorder)
    just/try-installed "$scratch/from-git/bin/recorder"
