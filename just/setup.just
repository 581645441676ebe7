# Install what building needs
setup: (_packages "cc:gcc" "c++:g++" "node:nodejs" "npm:npm") (_rust-targets "wasm32-unknown-unknown") _wasm-bindgen _npm

# Install what the tests need as well, and check that the kernel lets them run
setup-tests: _kernel-settings setup _test-packages _new-go _pythons _python-peers _perf _stackwalk (_browser "chromium" "chromium") (_browser "firefox" "firefox-esr")
    @cargo clippy --version >/dev/null 2>&1 && cargo fmt --version >/dev/null 2>&1 || rustup component add clippy rustfmt

_kernel-settings:
    @just/check-kernel

_test-packages: (_packages \
    "aarch64-linux-gnu-gcc:gcc-aarch64-linux-gnu" "/usr/aarch64-linux-gnu/include/stdio.h:libc6-dev-arm64-cross" \
    "bzip2:bzip2" "clang:clang" "curl:curl" "debuginfod:debuginfod" "dwz:dwz" "eu-stack:elfutils" "gdb:gdb" "gdc:gdc" "go:golang-go" \
    "/usr/lib/" + arch() + "-linux-gnu/libboost_context.so:libboost-context-dev" "luajit:luajit" "ocamlopt:ocaml-nox,ocaml" \
    "javac:default-jdk-headless" "ld.lld:lld" "llvm-symbolizer:llvm" "mold:mold" "musl-gcc:musl-tools" \
    "openssl:openssl" "python3:python3" "qemu-aarch64:qemu-user" "WebKitWebDriver:webkit2gtk-driver,webkitgtk-webdriver" \
    "xauth:xauth" "xvfb-run:xvfb" "xz:xz-utils" "zstd:zstd")

# Each argument is a program or file, a colon, and the Debian package that has it
_packages *needs:
    #!/usr/bin/env bash
    set -euo pipefail
    missing=()
    for need in {{ needs }}; do
        [[ ${need%:*} == /* && -e ${need%:*} ]] || command -v "${need%:*}" >/dev/null || missing+=("${need#*:}")
    done
    [[ ${#missing[@]} == 0 ]] || just/apt-install "${missing[@]}"

# Go 1.26 changed its function table, and is newer than most distributions' Go
_new-go:
    #!/usr/bin/env bash
    set -euo pipefail
    if ! just/find-go "{{ target }}" >/dev/null 2>&1 && command -v micromamba >/dev/null; then
        echo "Installing Go 1.26 from conda-forge with micromamba, into {{ target }}/go" >&2
        micromamba create --yes --quiet --prefix "{{ target }}/go" --channel conda-forge go-nocgo=1.26
    fi
    just/find-go "{{ target }}" >/dev/null

# No distribution has every CPython that the recorder reads
_pythons:
    @just/install-pythons "{{ target }}/pythons"

# DuckDB reads our parquet files, and Pyroscope's own client shows what a request should be
_python-peers: (_packages "pip3:python3-pip")
    #!/usr/bin/env bash
    set -euo pipefail
    [[ ! -d "{{ target }}/peers/python/pyroscope" ]] || exit 0
    echo "Installing DuckDB and pyroscope-io with pip, into {{ target }}/peers" >&2
    python3 -m pip install --quiet --target "{{ target }}/peers/python" duckdb==2.0.1 pyroscope-io==1.4.0

_stackwalk:
    #!/usr/bin/env bash
    set -euo pipefail
    [[ ! -x "{{ target }}/peers/bin/minidump-stackwalk" ]] || exit 0
    echo "Installing minidump-stackwalk with cargo, into {{ target }}/peers" >&2
    CARGO_PROFILE_DEV_DEBUG=false just/cargo-install --debug --root "{{ target }}/peers" minidump-stackwalk --version 0.27.0

# Ubuntu's `perf` is a script that needs a package for the running kernel, so finding it proves nothing
_perf:
    #!/usr/bin/env bash
    set -euo pipefail
    perf --version >/dev/null 2>&1 || just/apt-install "linux-perf,linux-tools-$(uname -r)" || {
        echo "The tests need a \`perf\` on PATH, of any version. Ubuntu's linux-tools-generic has one in /usr/lib/linux-tools." >&2
        exit 1
    }

# If there is no such package, the second search says what to do instead
_browser name package:
    @just/find-browser {{ name }} >/dev/null 2>&1 || just/apt-install {{ package }} || just/find-browser {{ name }}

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
    just/cargo-install --debug --force wasm-bindgen-cli --bin wasm-bindgen --version "$version"

_npm:
    #!/usr/bin/env bash
    set -euo pipefail
    [[ www/package-lock.json -nt www/node_modules/.package-lock.json ]] || exit 0
    if [[ $(printf '%s\n' v20.19 "$(node --version)" | sort -V | head -1) != v20.19 ]]; then
        echo "The page needs Node.js 20.19 or later, and this is $(node --version). Get it from https://nodejs.org." >&2
        exit 1
    fi
    echo "Installing the page's packages with npm" >&2
    cd www && npm ci --silent

_bench-peers: _perf _py-spy (_packages "eu-stack:elfutils" "gdb:gdb" "llvm-symbolizer:llvm" "python3:python3" \
    "/usr/bin/time:time" \
    "/usr/include/libdwarf/libdwarf.h:libdwarf-dev" "/usr/include/x86_64-linux-gnu/libunwind.h:libunwind-dev")
    #!/usr/bin/env bash
    set -euo pipefail
    ! command -v samply >/dev/null && [[ ! -x "{{ target }}/peers/bin/samply" ]] || exit 0
    echo "Installing samply with cargo, into {{ target }}/peers" >&2
    just/cargo-install --root "{{ target }}/peers" samply --version 0.13.1

_py-spy: (_packages "pip3:python3-pip")
    #!/usr/bin/env bash
    set -euo pipefail
    ! command -v py-spy >/dev/null && [[ ! -x "{{ target }}/peers/py-spy/bin/py-spy" ]] || exit 0
    echo "Installing py-spy with pip, into {{ target }}/peers" >&2
    pip3 install --quiet --target "{{ target }}/peers/py-spy" py-spy==0.4.4

_cargo-fuzz: _perf
    @command -v cargo-fuzz >/dev/null || { echo "Installing cargo-fuzz with cargo" >&2; just/cargo-install --debug cargo-fuzz; }
