# Build the page's WASM; `just wasm quick` is much quicker to build, and slower to run
wasm profile="wasm": setup
    cargo build --quiet -p unspool-web --target wasm32-unknown-unknown --profile {{ profile }}
    wasm-bindgen --target web --no-typescript --omit-default-module-path \
        --remove-name-section --remove-producers-section --out-dir www/pkg \
        "${CARGO_TARGET_DIR:-target}/wasm32-unknown-unknown/{{ if profile == "dev" { "debug" } else { profile } }}/unspool_web.wasm"

# Build the viewer into www/dist/index.html
page profile="wasm": (wasm profile)
    cd www && npx vite build --logLevel warn --outDir pkg/page
    @# Cargo goes by times, so an unchanged page must keep its own, or the recorder is linked again.
    mkdir -p www/dist && install -C -m 644 www/pkg/page/index.html www/dist/index.html

# Generate the page's types of requests and answers from the Rust ones
protocol: _npm
    UNSPOOL_REWRITE_PROTOCOL=1 cargo test --workspace --lib protocol

# Check the page's formatting, lints and types
lint-page: _npm
    cd www && npx prettier --check --log-level warn . && npx oxlint --deny-warnings && npx tsc

# Test the built page in Chromium, Firefox and WebKit, with $RECORDER or target/release/recorder
test-page *arguments:
    cd www && npx playwright test --project=tests {{ arguments }}

# Time the built page on millions of samples and on very large files
bench-page *arguments:
    cd www && npx playwright test --project=bench --workers 1 {{ arguments }}

# Record the page's example again; build the page afterwards
example:
    www/example/record

# Regenerate docs/screenshot.png from the built page
screenshot:
    cd www && npx playwright test --project=screenshot
