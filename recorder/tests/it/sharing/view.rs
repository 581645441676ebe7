//! `recorder view`: what it serves, and to whom.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Stdio};

use serde_json::Value;

use super::{PAGE, PROGRAM, built, data_in, recorded, remarks};
use crate::support::{RECORDER, Scratch};

pub struct Viewer {
    process: Child,
    address: String,
    /// With a slash at each end.
    secret: String,
}

impl Viewer {
    pub fn start(scratch: &Scratch, arguments: &[&str]) -> Viewer {
        let mut command = scratch.command(RECORDER);
        command.args(["view", "--no-open"]).args(arguments).env("UNSPOOL_PAGE", "page.html");
        let mut process = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let url = BufReader::new(process.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let (address, secret) = url.strip_prefix("http://").unwrap().split_once('/').unwrap();
        Viewer { process, address: address.into(), secret: format!("/{secret}") }
    }

    /// The status and the body, for a route below the page.
    pub fn get(&self, route: &str, headers: &[&str]) -> (u16, String) {
        let host = format!("Host: {}", self.address);
        self.request(&format!("GET {}{route}", self.secret), &[&[host.as_str()], headers].concat())
    }

    fn request(&self, line: &str, headers: &[&str]) -> (u16, String) {
        let mut stream = TcpStream::connect(&self.address).unwrap();
        let headers = [headers, &["Connection: close"]].concat().join("\r\n");
        stream.write_all(format!("{line} HTTP/1.1\r\n{headers}\r\n\r\n").as_bytes()).unwrap();
        let mut response = Vec::new();
        stream.read_to_end(&mut response).unwrap();
        let response = String::from_utf8_lossy(&response);
        (response[9..12].parse().unwrap(), response.split_once("\r\n\r\n").unwrap().1.into())
    }

    /// The entry of the page's list whose path ends so.
    fn listed(&self, ending: &str) -> Option<Value> {
        let files = data_in(&self.get("", &[]).1)["files"].take();
        files
            .as_array()
            .unwrap()
            .iter()
            .find(|file| file["path"].as_str().unwrap().ends_with(ending))
            .cloned()
    }
}

impl Drop for Viewer {
    fn drop(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}

#[test]
fn it_serves_the_recording_with_its_binaries_and_sources_by_ranges() {
    let scratch = recorded("-gsplit-dwarf");
    let viewer = Viewer::start(&scratch, &["recording.spool"]);
    let fetch = |ending, role: &str, headers: &[&str]| {
        let file = viewer.listed(ending).unwrap();
        assert_eq!(file["role"], role);
        viewer.get(file["url"].as_str().unwrap(), headers)
    };
    assert_eq!(fetch("recording.spool", "profile", &["Range: bytes=0-6"]), (206, "UNSPOOL".into()));
    assert_eq!(fetch("private/app", "binary", &["Range: bytes=1-3"]), (206, "ELF".into()));
    assert_eq!(fetch("app.dwo", "binary", &["Range: bytes=1-3"]), (206, "ELF".into()));
    assert_eq!(fetch("app.c", "source", &[]), (200, PROGRAM.into()));
    assert_eq!(fetch("app.c", "source", &["Range: bytes=-5"]), (206, "0; }\n".into()));
    assert_eq!(fetch("app.c", "source", &["Range: bytes=1-99999"]), (206, PROGRAM[1..].into()));
    assert_eq!(fetch("app.c", "source", &["Range: bytes=99999-"]).0, 416);
}

#[test]
fn another_build_and_its_sources_are_not_served() {
    let scratch = recorded("");
    scratch.shell("rm -r cache && cd private && cc -O1 -g app.c -o app");
    let viewer = Viewer::start(&scratch, &["recording.spool"]);
    assert!(viewer.listed("libc.so.6").is_some());
    assert_eq!((viewer.listed("/app"), viewer.listed("app.c")), (None, None));
}

#[test]
fn a_binary_that_matches_by_name_alone_is_not_served() {
    let scratch = built("");
    scratch.shell("perf record -q -N -e cpu-clock:u -o - -- private/app >pipe.data");
    let viewer = Viewer::start(&scratch, &["pipe.data"]);
    assert_eq!((viewer.listed("/app"), viewer.listed("app.c")), (None, None));
    assert!(viewer.get("files/0", &[]).1.starts_with("UNSPOOL"));
}

#[test]
fn it_answers_only_below_its_secret_and_to_its_own_host() {
    let scratch = Scratch::default();
    scratch.write("page.html", PAGE);
    scratch.write("stacks", "main 1\n");
    let (viewer, other) = (Viewer::start(&scratch, &["stacks"]), Viewer::start(&scratch, &[]));
    assert!(viewer.address.starts_with("127.0.0.1:") && viewer.secret.len() == 34);
    assert_eq!(viewer.get("files/0", &[]), (200, "main 1\n".into()));
    for route in ["files/1", "files/../../page.html", "page.html", "files/-1"] {
        assert_eq!(viewer.get(route, &[]).0, 404, "{route}");
    }
    for path in ["/", "/files/0", &other.secret] {
        assert_eq!(viewer.request(&format!("GET {path}"), &["Host: localhost"]).0, 404, "{path}");
    }
    let line = format!("GET {}", viewer.secret);
    for headers in [&["Host: site.example"][..], &["Host: localhost.site.example:80"], &[]] {
        assert_eq!(viewer.request(&line, headers).0, 403, "{headers:?}");
    }
    assert_eq!(viewer.request(&format!("POST {}", viewer.secret), &["Host: localhost"]).0, 405);

    let port = viewer.address.rsplit(':').next().unwrap();
    assert!(remarks(&scratch, &format!("view --port {port}"), 1).contains("--port"));
}
