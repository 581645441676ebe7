//! Debug files from a debuginfod server on the loopback interface.

use std::io::{Read, Write};
use std::net::TcpListener;
use std::process::{Child, Stdio};
use std::time::Duration;

use super::{built, open_elf, record, shows_inlining};
use crate::support::Scratch;

/// A recording of a stripped program whose debug files, made smaller by dwz, lie only in `served`.
fn recorded() -> Scratch {
    let scratch = built(
        "gcc -O2 -g -o app main.c other.c; cp app twin; mkdir served
         dwz -m served/common -M /nowhere/common app twin; objcopy --only-keep-debug app served/symbols
         strip -g app; rm twin",
    );
    record(&scratch);
    scratch
}

/// The start of a shell line that asks this server, and asks it directly.
fn served_at(address: impl std::fmt::Display) -> String {
    let others = "http_proxy https_proxy all_proxy HTTP_PROXY HTTPS_PROXY ALL_PROXY DEBUGINFOD_CACHE_PATH";
    format!("unset {others}; DEBUGINFOD_URLS=http://{address}")
}

struct Server(Child);

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[test]
fn debug_files_come_from_the_server_and_then_from_the_cache() {
    let scratch = recorded();
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port().to_string();
    let mut command = scratch.command("debuginfod");
    command.args(["-p", &port, "-d", ":memory:", "-F", "served"]).stdout(Stdio::null()).stderr(Stdio::null());
    scratch.shell("gcc -shared -fPIC -o loopback.so loopback.c");
    command.env("LD_PRELOAD", scratch.path("loopback.so"));
    let server = Server(command.spawn().unwrap());
    let urls = served_at(format!("127.0.0.1:{port}/"));
    let id = |name| open_elf(&scratch, name).identity().build_id().unwrap();
    let is_indexed = |id: &String| {
        let ask = format!("{urls} DEBUGINFOD_CACHE_PATH=$(mktemp -d -p .) debuginfod-find debuginfo {id}");
        scratch.command("sh").args(["-c", &ask]).output().unwrap().status.success()
    };
    let ids = [id("app"), id("served/common")];
    let mut attempts = (0..600).inspect(|_| std::thread::sleep(Duration::from_millis(100)));
    assert!(attempts.any(|_| ids.iter().all(is_indexed)));

    assert!(!shows_inlining(&scratch, "", ""));
    assert!(!shows_inlining(&scratch, &urls, "--no-system-binaries"));
    assert!(shows_inlining(&scratch, &urls, ""));
    drop(server);
    assert!(shows_inlining(&scratch, &urls, ""));
    assert_eq!(
        scratch.read(&format!("cache/debuginfod_client/{}/debuginfo", ids[0])),
        scratch.read("served/symbols")
    );
}

#[test]
fn a_silent_server_is_given_up_once() {
    let scratch = recorded();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let urls = served_at(listener.local_addr().unwrap()) + " DEBUGINFOD_TIMEOUT=1";
    assert!(!shows_inlining(&scratch, &urls, "2> errors"));
    let errors = String::from_utf8(scratch.read("errors")).unwrap();
    assert_eq!(errors.matches("going on without this debuginfod server").count(), 1, "{errors}");
}

#[test]
fn a_wrong_answer_stays_out_of_the_cache() {
    let scratch = recorded();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let urls = served_at(listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let _ = client.read(&mut [0; 4096]);
            let _ =
                client.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 7\r\nConnection: close\r\n\r\nSign in");
        }
    });
    assert!(!shows_inlining(&scratch, &urls, "2> errors"));
    assert!(String::from_utf8(scratch.read("errors")).unwrap().contains("another file"));
    assert_eq!(scratch.shell("find cache/debuginfod_client -type f"), "");
}
