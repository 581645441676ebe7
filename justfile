set shell := ["bash", "-euo", "pipefail", "-c"]

import "just/setup.just"
import "just/page.just"
import "just/dist.just"
import "just/kernels.just"

target := env("CARGO_TARGET_DIR", justfile_directory() / "target")

# List the recipes
default:
    @just --list --unsorted

# Build target/release/recorder and www/dist/index.html
build: page
    cargo build --release -p unspool-recorder

# Build quickly, record an example, print its report and open it in the viewer
demo: (page "quick")
    #!/usr/bin/env bash
    set -euo pipefail
    cargo build --profile quick -p unspool-recorder
    mkdir -p "{{ target }}/demo" && cd "{{ target }}/demo"
    rustc --edition 2024 -O -g -o example "{{ justfile_directory() }}/www/example/search.rs"
    ../quick/recorder -o example.spool -- ./example
    ../quick/recorder report example.spool
    echo
    echo "This build is hardly optimized. For your own programs, ./dev build makes target/release/recorder."
    if [[ -n ${DISPLAY:-}${WAYLAND_DISPLAY:-} ]]; then
        ../quick/recorder view example.spool
    else
        echo "There is no display here. To see the viewer, either"
        echo "  run $(realpath ../quick/recorder) view --no-open $PWD/example.spool, or"
        echo "  open {{ justfile_directory() }}/www/dist/index.html in a browser and drop $PWD/example.spool on it."
    fi

# Run every check and test
test: setup-tests _lint-beside-page test-rust dist && test-oldest-kernel
    RECORDER="{{ target }}/{{ arch() }}-unknown-linux-musl/release/recorder" just test-page

# Most of the page's build uses one core only
_lint-beside-page:
    just page & trap wait EXIT; just lint; wait $!

# The quick checks: formatting, lints, types, the layout and the unit tests
check: lint-page
    cargo fmt --all --check
    cargo clippy --workspace --all-targets -- -D warnings
    cargo test --workspace --lib --test layout

# Check formatting, lints and types, and that the other targets still compile
lint: lint-page check-portable (_rust-targets "wasm32-unknown-unknown" "aarch64-unknown-linux-musl")
    cargo fmt --all --check
    cargo clippy --workspace --all-targets --test kernels -- -D warnings
    cargo clippy -p unspool-fuzz --features libfuzzer -- -D warnings
    cargo clippy -p unspool-core --no-default-features --examples --lib -- -D warnings
    cargo clippy -p unspool-web --target wasm32-unknown-unknown -- -D warnings
    TARGET_CC=aarch64-linux-gnu-gcc cargo clippy -p unspool-recorder --target aarch64-unknown-linux-musl -- -D warnings

# Run the Rust tests; as root, also those that need it
test-rust *filter:
    just/test-rust {{ filter }}

# Measure beside the peers and print the table of docs/performance.md; name parts to run only those
bench *parts: build (_static-recorder arch()) _bench-peers
    cargo build --release -p unspool-recorder -p unspool-bench
    PATH="$PATH:{{ target }}/peers/bin:{{ target }}/peers/py-spy/bin" "{{ target }}/release/bench" {{ parts }}
    {{ if parts == "" { "just bench-page" } else { "" } }}

# Fuzz one target: recording, perf_data, core_file, minidump, stack_codec, unwinder, named_stacks or jit_maps
fuzz name seconds="600": _cargo-fuzz
    fuzz/seed {{ name }}
    CARGO_PROFILE_RELEASE_LTO=off cargo fuzz run --sanitizer none --codegen-units 16 --features libfuzzer {{ name }} -- \
        -max_total_time={{ seconds }} -timeout=10 -rss_limit_mb=1024 -max_len=32768
