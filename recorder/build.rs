//! Puts the viewer's page inside the binary.
//!
//! It takes `www/dist/index.html` where that exists. Otherwise a release build, as `cargo install` is,
//! builds the page below `OUT_DIR`. A page that cannot be built never fails the build: the reason is
//! kept instead, for the commands that need the page to print.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::UNIX_EPOCH;
use std::{env, fs, io};

const WASM: &str = "wasm32-unknown-unknown";

fn main() -> io::Result<()> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("Cargo sets it"));
    // Cargo counts a path as changed if it is missing, or newer than this run, so make one that is neither.
    let dist = root.join("www/dist");
    let _ = fs::create_dir(&dist).and_then(|()| fs::File::open(&dist)?.set_modified(UNIX_EPOCH));
    let watched = if dist.is_dir() { &dist } else { Path::new("build.rs") };
    println!("cargo::rerun-if-changed={}", watched.display());
    println!("cargo::rerun-if-env-changed=UNSPOOL_NO_PAGE");

    let page = fs::read(dist.join("index.html")).or_else(|_| {
        if env::var("PROFILE").as_deref() != Ok("release") || env::var_os("UNSPOOL_NO_PAGE").is_some() {
            return Err("run `./dev build` in its source folder".into());
        }
        build_page(&root, &out)
            .inspect_err(|why| println!("cargo::warning=building without the viewer: {why}"))
    });
    fs::write(out.join("why-no-page.txt"), page.as_ref().err().map_or("", String::as_str))?;
    fs::write(out.join("index.html"), page.unwrap_or_default())
}

/// The error says what the user should do.
fn build_page(root: &Path, out: &Path) -> Result<Vec<u8>, String> {
    let rustc = env::var_os("RUSTC").unwrap_or("rustc".into());
    let libraries = output(Command::new(rustc).args(["--print", "target-libdir", "--target", WASM]));
    let missing = [
        (!libraries.is_ok_and(|folder| Path::new(folder.trim()).is_dir()))
            .then(|| format!("run `rustup target add {WASM}`")),
        output(Command::new("npm").arg("--version"))
            .is_err()
            .then(|| "add npm (Node.js 20.19 or later)".into()),
    ];
    let missing: Vec<String> = missing.into_iter().flatten().collect();
    if !missing.is_empty() {
        return Err(format!("{}, then install it again with `cargo install --force`", missing.join(" and ")));
    }
    run_steps(root, out).map_err(|error| format!("mend this and install it again ({error})"))
}

fn run_steps(root: &Path, out: &Path) -> io::Result<Vec<u8>> {
    let (www, target) = (out.join("www"), out.join("target"));
    copy_sources(&root.join("www"), &www)?;
    output(Command::new("npm").args(["ci", "--include=dev", "--no-audit", "--no-fund"]).current_dir(&www))?;

    let arguments = ["build", "--locked", "--package", "unspool-web", "--profile", "wasm", "--target", WASM];
    output(cargo(&target).args(arguments).current_dir(root))?;
    let mut bindgen = Command::new(wasm_bindgen(root, out)?);
    bindgen.args(["--target", "web", "--no-typescript", "--omit-default-module-path"]);
    bindgen.args(["--remove-name-section", "--remove-producers-section", "--out-dir"]).arg(www.join("pkg"));
    output(bindgen.arg(target.join(WASM).join("wasm/unspool_web.wasm")))?;

    output(Command::new("npm").args(["exec", "--no", "vite", "build"]).current_dir(&www))?;
    fs::read(www.join("dist/index.html"))
}

/// The program must be of the very version that the lock file gives the library.
fn wasm_bindgen(root: &Path, out: &Path) -> io::Result<PathBuf> {
    let id = output(cargo(out).args(["pkgid", "wasm-bindgen"]).current_dir(root))?;
    let version = id.trim().rsplit('@').next().unwrap_or_default();
    let installed = output(Command::new("wasm-bindgen").arg("--version"));
    if installed.is_ok_and(|text| text.split_whitespace().any(|word| word == version)) {
        return Ok("wasm-bindgen".into());
    }
    let arguments = ["install", "--debug", "wasm-bindgen-cli", "--bin", "wasm-bindgen", "--version", version];
    output(cargo(&out.join("target")).args(arguments).arg("--root").arg(out))?;
    Ok(out.join("bin/wasm-bindgen"))
}

/// A Cargo that shares neither the lock nor the flags of the one that runs this script.
fn cargo(target: &Path) -> Command {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    for name in ["CARGO_ENCODED_RUSTFLAGS", "RUSTFLAGS", "RUSTC_WORKSPACE_WRAPPER", "CARGO_BUILD_TARGET"] {
        cargo.env_remove(name);
    }
    cargo.env("CARGO_TARGET_DIR", target).env("CARGO_BUILD_BUILD_DIR", target);
    cargo
}

fn copy_sources(from: &Path, to: &Path) -> io::Result<()> {
    fs::create_dir_all(to)?;
    for entry in fs::read_dir(from)? {
        let name = entry?.file_name();
        match from.join(&name) {
            _ if name == "node_modules" => {}
            folder if folder.is_dir() => copy_sources(&folder, &to.join(name))?,
            file => _ = fs::copy(file, to.join(name))?,
        }
    }
    Ok(())
}

/// What the command printed. The error has its name and the end of its complaint, on one line.
fn output(command: &mut Command) -> io::Result<String> {
    let output = command.output()?;
    if output.status.success() {
        return Ok(String::from_utf8_lossy(&output.stdout).into_owned());
    }
    let complaint = String::from_utf8_lossy(&output.stderr);
    let lines: Vec<&str> = complaint.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
    let last = lines[lines.len().saturating_sub(3)..].join(" ");
    Err(io::Error::other(format!("{} failed: {last}", command.get_program().display())))
}
