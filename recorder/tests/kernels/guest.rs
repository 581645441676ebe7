//! A Debian kernel under emulation, with the release's recorder and no network, that runs shell lines.

use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Stdio};

use base64::prelude::{BASE64_STANDARD, Engine};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::support::{Scratch, repository, succeed};

/// A guest that hangs is ended after this many seconds.
const LONGEST_LIFE: &str = "1200";
/// The kernel keeps quiet unless it panics. Then it prints its whole log, and the guest ends.
const KERNEL_OPTIONS: &str = "loglevel=1 panic=-1 panic_print=0x20";

#[derive(Clone, Copy)]
pub struct Kernel {
    pub version: &'static str,
    pub architecture: &'static str,
}

pub struct Guest {
    qemu: Child,
    console: BufReader<ChildStdout>,
    folder: PathBuf,
}

impl Guest {
    /// The guest works in a copy of `scratch` at the same path, so the paths in its recordings hold here too.
    pub fn boot(kernel: Kernel, scratch: &Scratch) -> Guest {
        let Kernel { version, architecture } = kernel;
        let (machine, console) = match architecture {
            // The architected algorithm for signing pointers is very slow to emulate.
            "aarch64" => ("-machine virt -cpu max,pauth-impdef=on", "ttyAMA0"),
            _ => ("-cpu max", "ttyS0"),
        };
        let line = format!(
            "exec timeout {LONGEST_LIFE} qemu-system-{architecture} {machine} -accel tcg -smp 2 -m 1024 \
             -nodefaults -nic none -display none -serial stdio -no-reboot -initrd initrd \
             -kernel \"$KERNEL\"/boot/vmlinuz-* -append 'console={console} {KERNEL_OPTIONS}' 2>&1"
        );
        let staging = pack_initrd(architecture, scratch);
        let mut command = staging.command("sh");
        command.args(["-c", &line]).env("KERNEL", built(&format!("debian/linux-{version}-{architecture}")));
        let mut qemu = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let console = BufReader::new(qemu.stdout.take().unwrap());
        let mut guest = Guest { qemu, console, folder: scratch.path("") };
        guest.read_answer();
        let release = guest.run("root", "uname -r");
        assert!(release.starts_with(&format!("{version}.")), "{release} is not {version}");
        guest
    }

    /// Runs a line that must succeed, and returns its output and errors together.
    #[track_caller]
    pub fn run(&mut self, user: &str, line: &str) -> String {
        self.run_to_status(user, line, 0)
    }

    /// Runs a recorder that must refuse to record, and returns what it said.
    #[track_caller]
    pub fn refused(&mut self, user: &str, line: &str) -> String {
        self.run_to_status(user, line, 125)
    }

    #[track_caller]
    pub fn sysctl(&mut self, settings: &str) {
        self.run("root", &format!("sysctl -w {settings}"));
    }

    /// Copies a file of the guest's working folder into the scratch folder.
    #[track_caller]
    pub fn fetch(&mut self, file: &str) {
        let (bytes, status) = self.exchange("root", &format!("cat '{file}'"));
        assert_eq!(status, "0", "the guest has no {file}");
        std::fs::write(self.folder.join(file), bytes).unwrap();
    }

    #[track_caller]
    fn run_to_status(&mut self, user: &str, line: &str, expected: u8) -> String {
        let (bytes, status) = self.exchange(user, line);
        let said = String::from_utf8_lossy(&bytes).into_owned();
        println!("{user}$ {line}\n{said}");
        assert_eq!(status, expected.to_string(), "the status of `{line}`");
        said
    }

    fn exchange(&mut self, user: &str, line: &str) -> (Vec<u8>, String) {
        assert!(!line.contains('\n'), "the guest takes one line at a time");
        let keyboard = self.qemu.stdin.as_mut().unwrap();
        writeln!(keyboard, "{user} cd '{}'; {line}", self.folder.display()).unwrap();
        let (text, status) = self.read_answer();
        let bytes = BASE64_STANDARD.decode(text.replace('\n', ""));
        (bytes.unwrap_or_else(|_| panic!("the kernel broke in:\n{text}")), status)
    }

    /// What the guest prints before its next status, and that status.
    fn read_answer(&mut self) -> (String, String) {
        let mut text = String::new();
        for line in (&mut self.console).lines().map(Result::unwrap) {
            match line.split_once("status: ") {
                Some((_, status)) => return (text, status.into()),
                None => text += &(line + "\n"),
            }
        }
        panic!("the guest has ended:\n{text}");
    }
}

impl Drop for Guest {
    fn drop(&mut self) {
        // `timeout` passes this signal on to qemu, which SIGKILL would leave running.
        let _ = kill(Pid::from_raw(self.qemu.id() as i32), Signal::SIGTERM);
        let _ = self.qemu.wait();
    }
}

/// Returns a folder with the file `initrd`: Debian's shell and C library, the tarball, and `scratch`.
fn pack_initrd(architecture: &str, scratch: &Scratch) -> Scratch {
    let staging = Scratch::default();
    let script = r#"
        mkdir -p root/usr "root$FOLDER"
        cp -a "$FOLDER". "root$FOLDER"
        cp "$INIT" root/init
        cp -a "$USERLAND"/usr/bin "$USERLAND"/usr/lib* root/usr
        tar -C root/usr --strip-components=1 -xzf "$TARBALL"
        chmod -R a+rX root
        chmod a+w "root$FOLDER"
        cd root
        find . | cpio --quiet --create --format=newc --owner=0:0 >../initrd"#;
    let tarball = format!("dist/unspool-{}-{architecture}-linux.tar.gz", env!("CARGO_PKG_VERSION"));
    succeed(staging.command("sh").args(["-ec", script]).envs([
        ("FOLDER", scratch.path("")),
        ("INIT", repository("recorder/tests/kernels/init")),
        ("USERLAND", built(&format!("debian/userland-{architecture}"))),
        ("TARBALL", built(&tarball)),
    ]));
    staging
}

/// A path in Cargo's target folder.
pub fn built(name: &str) -> PathBuf {
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name(name);
    assert!(path.exists(), "{} is missing; run these tests with `./dev test-kernels`", path.display());
    path
}
