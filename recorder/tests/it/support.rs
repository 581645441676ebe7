//! A scratch folder in which a test builds programs and runs the recorder.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

pub const RECORDER: &str = env!("CARGO_BIN_EXE_recorder");
/// Where `./dev setup-tests` puts the Python packages that judge our output.
pub const PYTHON_PEERS: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/../peers/python");

/// A path in the repository.
pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

pub struct Scratch(tempfile::TempDir);

impl Default for Scratch {
    fn default() -> Self {
        Scratch(tempfile::tempdir().unwrap())
    }
}

impl Scratch {
    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), contents).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap()
    }

    /// A command that runs in this folder and leaves the user's caches and servers alone.
    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.0.path()).env("XDG_CACHE_HOME", self.path("cache"));
        command.env("RECORDER", RECORDER).env_remove("DEBUGINFOD_URLS");
        command
    }

    /// Runs a shell line that must succeed, and returns its output. `$RECORDER` is set.
    #[track_caller]
    pub fn shell(&self, line: &str) -> String {
        succeed(self.command("sh").args(["-ec", line]))
    }

    /// Runs the recorder, which must succeed, and returns its output.
    #[track_caller]
    pub fn recorder(&self, arguments: &[&str]) -> String {
        succeed(self.command(RECORDER).args(arguments))
    }

    /// The objects that `export --format samples` writes.
    #[track_caller]
    pub fn samples(&self, file: &str, options: &[&str]) -> Vec<Value> {
        let lines = self.recorder(&[&["export", file, "--format", "samples"], options].concat());
        lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    #[track_caller]
    pub fn info(&self, file: &str, options: &[&str]) -> Value {
        serde_json::from_str(&self.recorder(&[&["info", file, "--json"], options].concat())).unwrap()
    }
}

/// A sample's user-space function names, root first, with `?` for unknown ones.
pub fn chain(sample: &Value) -> Vec<&str> {
    let frames = sample["frames"].as_array().unwrap().iter().rev();
    frames.filter(|frame| frame["kernel"] == false).map(|f| f["function"].as_str().unwrap_or("?")).collect()
}

#[track_caller]
pub fn succeed(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{command:?}: {}\n{errors}", output.status);
    String::from_utf8(output.stdout).unwrap()
}
