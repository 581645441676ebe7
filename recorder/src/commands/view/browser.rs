//! Opens the user's browser, or says how to.

use std::env::var_os;
use std::process::{Command, Stdio};

use super::server::Server;
use crate::terminal::say;

pub fn announce(server: &Server, may_open: bool) {
    match opener().filter(|_| may_open) {
        Some(mut command) => {
            command.arg(server.url()).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
            // Some openers stay until the browser closes.
            std::thread::spawn(move || {
                if !command.status().is_ok_and(|status| status.success()) {
                    say("The browser did not start; open that address in one.");
                }
            });
        }
        None if var_os("SSH_CONNECTION").is_some() => {
            let port = server.port();
            say(&format!(
                "Run `ssh -L {port}:127.0.0.1:{port} HOST` on your own machine, and open that address there."
            ));
        }
        None => say("Open that address in a browser on this machine."),
    }
    say("Press Ctrl-C to stop serving it.");
}

/// None where there is no display.
fn opener() -> Option<Command> {
    let setting = |name| var_os(name).filter(|value| !value.is_empty());
    let program = match setting("BROWSER") {
        Some(chosen) => chosen,
        None if cfg!(target_os = "macos") => "open".into(),
        None => setting("DISPLAY").or(setting("WAYLAND_DISPLAY")).map(|_| "xdg-open".into())?,
    };
    Some(as_the_user(Command::new(program)))
}

/// The browser also gets a process group of its own, so that Ctrl-C here does not close it.
#[cfg(target_os = "linux")]
fn as_the_user(mut command: Command) -> Command {
    use std::os::unix::process::CommandExt;

    if let Some(user) = crate::capture::Invoker::behind_sudo() {
        command.uid(user.uid.as_raw()).gid(user.gid.as_raw()).envs(user.environment());
        command.env("XDG_RUNTIME_DIR", format!("/run/user/{}", user.uid));
    }
    command.process_group(0);
    command
}

#[cfg(not(target_os = "linux"))]
fn as_the_user(command: Command) -> Command {
    command
}
