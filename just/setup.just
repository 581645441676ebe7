# Install what building needs
setup: (_packages "cc:gcc" "c++:g++" "node:nodejs" "npm:npm") (_rust-targets "wasm32-unknown-unknown") _wasm-bindgen _npm

# Install what the tests need as well
setup-tests: setup _test-packages
    @cargo clippy --version >/dev/null 2>&1 && cargo fmt --version >/dev/null 2>&1 || rustup component add clippy rustfmt

_test-packages: (_packages \
    "aarch64-linux-gnu-gcc:gcc-aarch64-linux-gnu" "/usr/aarch64-linux-gnu/include/stdio.h:libc6-dev-arm64-cross" \
    "bzip2:bzip2" "chromium:chromium" "clang:clang" "curl:curl" "debuginfod:debuginfod" "dwz:dwz" \
    "firefox-esr:firefox-esr" "go:golang-go" "javac:default-jdk-headless" "ld.lld:lld" "llvm-symbolizer:llvm" \
    "mold:mold" "musl-gcc:musl-tools" "perf:linux-perf" "python3:python3" "qemu-aarch64:qemu-user" "xz:xz-utils")

# Each argument is a program or file, a colon, and the Debian package that has it
_packages *needs:
    #!/usr/bin/env bash
    set -euo pipefail
    missing=()
    for need in {{ needs }}; do
        [[ ${need%:*} == /* && -e ${need%:*} ]] || command -v "${need%:*}" >/dev/null || missing+=("${need#*:}")
    done
    [[ ${#missing[@]} -gt 0 ]] || exit 0
    if ! command -v apt-get >/dev/null; then
        echo "Install your system's equivalents of these Debian packages, then run this again: ${missing[*]}" >&2
        exit 1
    fi
    echo "Installing with apt-get: ${missing[*]}" >&2
    sudo=$([[ $EUID == 0 ]] || echo sudo)
    $sudo apt-get update -qq
    $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-install-recommends "${missing[@]}" >/dev/null

_rust-targets *targets:
    #!/usr/bin/env bash
    set -euo pipefail
    for target in {{ targets }}; do
        [[ ! -d $(rustc --print target-libdir --target "$target") ]] || continue
        echo "Installing Rust's $target target with rustup" >&2
        rustup target add "$target"
    done

# The command must be the very version of the crate
_wasm-bindgen:
    #!/usr/bin/env bash
    set -euo pipefail
    version=$(sed -n '/^name = "wasm-bindgen"$/{n;s/version = "\(.*\)"/\1/p}' Cargo.lock)
    [[ $(wasm-bindgen --version 2>/dev/null) != "wasm-bindgen $version" ]] || exit 0
    echo "Installing wasm-bindgen $version with cargo" >&2
    cargo install --quiet --debug --force wasm-bindgen-cli --bin wasm-bindgen --version "$version"

_npm:
    #!/usr/bin/env bash
    set -euo pipefail
    [[ www/package-lock.json -nt www/node_modules/.package-lock.json ]] || exit 0
    echo "Installing the page's packages with npm" >&2
    cd www && npm ci --silent

_bench-peers: (_packages "perf:linux-perf" "python3:python3" "/usr/bin/time:time" \
    "/usr/include/libdwarf/libdwarf.h:libdwarf-dev" "/usr/include/x86_64-linux-gnu/libunwind.h:libunwind-dev")
    #!/usr/bin/env bash
    set -euo pipefail
    ! command -v samply >/dev/null && [[ ! -x "{{ target }}/peers/bin/samply" ]] || exit 0
    echo "Installing samply with cargo, into {{ target }}/peers" >&2
    cargo install --quiet --locked --root "{{ target }}/peers" samply --version 0.13.1

_cargo-fuzz: (_packages "perf:linux-perf")
    @command -v cargo-fuzz >/dev/null || { echo "Installing cargo-fuzz with cargo" >&2; cargo install --quiet --debug cargo-fuzz; }
