//! `--push` and `recorder push`, against a stand-in for the servers.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use prost::Message;
use tiny_http::{Header, Response, Server};

use super::rotation::{FOLDER, files_in, sampled};
use super::*;
use crate::support::PYTHON_PEERS;

const SECRET: &str = "hunter2-secret";

/// Pyroscope's `PushRequest`. It gives back the official client's requests byte for byte.
#[derive(Message)]
struct Push {
    #[prost(message, repeated, tag = "1")]
    series: Vec<Series>,
}

#[derive(Message)]
struct Series {
    #[prost(message, repeated, tag = "1")]
    labels: Vec<Pair>,
    #[prost(message, repeated, tag = "2")]
    samples: Vec<Pair>,
}

/// A label's name and value, or a profile and its id.
#[derive(Message)]
struct Pair {
    #[prost(bytes = "vec", tag = "1")]
    first: Vec<u8>,
    #[prost(string, tag = "2")]
    second: String,
}

#[derive(Clone, Copy, PartialEq)]
enum Answer {
    Status(u16),
    RetryAfter(u64),
    Hang,
    Page,
}

#[derive(Clone)]
struct Received {
    time: Instant,
    answer: Answer,
    route: String,
    headers: BTreeMap<String, String>,
    body: Vec<u8>,
}

/// Gives the answers in turn, and the last one from then on.
struct StandIn {
    server: Arc<Server>,
    answers: Arc<Mutex<VecDeque<Answer>>>,
    received: Arc<Mutex<Vec<Received>>>,
    url: String,
}

const TAKEN: Answer = Answer::Status(200);

impl StandIn {
    fn start(answers: &[Answer]) -> StandIn {
        let server = Arc::new(Server::http("127.0.0.1:0").unwrap());
        let url = format!("http://{}", server.server_addr());
        let stand_in = StandIn {
            server,
            answers: Arc::new(Mutex::new(answers.iter().copied().collect())),
            received: Arc::default(),
            url,
        };
        let (server, answers, received) =
            (stand_in.server.clone(), stand_in.answers.clone(), stand_in.received.clone());
        std::thread::spawn(move || {
            let mut hanging = Vec::new();
            for mut request in server.incoming_requests() {
                let mut answers = answers.lock().unwrap();
                let (answer, mut body) =
                    (if answers.len() > 1 { answers.pop_front().unwrap() } else { answers[0] }, Vec::new());
                request.as_reader().read_to_end(&mut body).unwrap();
                let headers = request
                    .headers()
                    .iter()
                    .map(|it| (it.field.to_string().to_lowercase(), it.value.to_string()));
                let headers = BTreeMap::from_iter(headers);
                let echo = Response::from_string(format!(
                    r#"{{"message": "not with {}"}}"#,
                    headers.get("authorization").map_or("", |it| it)
                ));
                received.lock().unwrap().push(Received {
                    time: Instant::now(),
                    answer,
                    route: request.url().into(),
                    headers,
                    body,
                });
                let with = |name: &str, value: &str| Header::from_bytes(name, value).unwrap();
                let _ = match answer {
                    TAKEN => request.respond(Response::empty(200)),
                    Answer::Status(status) => request.respond(echo.with_status_code(status)),
                    Answer::RetryAfter(seconds) => request.respond(
                        echo.with_status_code(429).with_header(with("Retry-After", &seconds.to_string())),
                    ),
                    Answer::Page => request
                        .respond(Response::from_data("<p>").with_header(with("Content-Type", "text/html"))),
                    Answer::Hang => {
                        hanging.push(request);
                        continue;
                    }
                };
            }
        });
        stand_in
    }

    fn received(&self) -> Vec<Received> {
        self.received.lock().unwrap().clone()
    }

    /// The CPU time of all the profiles that it has taken, as `go tool pprof` adds it up.
    fn total(&self, scratch: &Scratch) -> u64 {
        let taken = self.received().into_iter().filter(|it| it.answer == TAKEN);
        total_of(scratch, taken.map(|it| it.only_series().1.first))
    }
}

impl Drop for StandIn {
    fn drop(&mut self) {
        self.server.unblock();
    }
}

impl Received {
    fn only_series(&self) -> (BTreeMap<String, String>, Pair) {
        let [Series { labels, mut samples }] =
            Push::decode(&self.body[..]).unwrap().series.try_into().unwrap();
        assert_eq!(samples.len(), 1);
        (
            labels.into_iter().map(|label| (String::from_utf8(label.first).unwrap(), label.second)).collect(),
            samples.remove(0),
        )
    }
}

fn pprof(scratch: &Scratch, options: &str, profiles: impl IntoIterator<Item = Vec<u8>>) -> String {
    scratch.shell("rm -f *.pprof");
    profiles
        .into_iter()
        .enumerate()
        .for_each(|(index, bytes)| scratch.write(&format!("{index}.pprof"), bytes));
    scratch.shell(&format!("CGO_ENABLED=0 go tool pprof {options} *.pprof"))
}

fn total_of(scratch: &Scratch, profiles: impl IntoIterator<Item = Vec<u8>>) -> u64 {
    let top = pprof(scratch, "-top -unit ns", profiles);
    top.split("ns total").next().unwrap().rsplit(' ').next().unwrap().parse().unwrap()
}

/// A line of the shell in which nothing goes by way of a proxy.
fn run(scratch: &Scratch, line: &str) -> String {
    scratch.shell(&format!("export NO_PROXY=127.0.0.1 no_proxy=127.0.0.1; {line}"))
}

#[test]
fn a_request_is_as_the_official_clients() {
    let (scratch, stand_in) = (with_programs(&["phases"]), StandIn::start(&[TAKEN]));
    let script = format!(
        "import pyroscope, time\n\
         pyroscope.configure(application_name='phases', server_address='{}', tags={{'region': 'eu'}}, tenant_id='team', \
         basic_auth_username='me', basic_auth_password='{SECRET}')\n\
         while time.process_time() < 1: pass\n\
         pyroscope.shutdown()",
        stand_in.url
    );
    scratch.write("official.py", script);
    run(&scratch, &format!("PYTHONPATH={PYTHON_PEERS} python3 official.py"));
    let mut official = stand_in.received().pop().unwrap();
    scratch.write("body.gz", &official.body);
    scratch.shell("gunzip body.gz");
    official.body = scratch.read("body");
    assert!(Push::decode(&official.body[..]).unwrap().encode_to_vec() == official.body);

    scratch.write("password", format!("{SECRET}\n"));
    let credentials = "UNSPOOL_PUSH_USER=me UNSPOOL_PUSH_PASSWORD_FILE=password UNSPOOL_PUSH_TENANT=team";
    scratch.shell("\"$RECORDER\" -q -- ./phases 200");
    run(
        &scratch,
        &format!("{credentials} \"$RECORDER\" push {FILE} --to {}/ --label region=eu", stand_in.url),
    );
    let ours = stand_in.received().pop().unwrap();
    assert_eq!(ours.route, official.route);
    for name in ["content-type", "authorization", "x-scope-orgid"] {
        assert_eq!(ours.headers[name], official.headers[name]);
    }
    let [(labels, sample), (official_labels, official_sample)] = [ours, official].map(|it| it.only_series());
    for name in ["__name__", "service_name", "region"] {
        assert_eq!(labels[name], official_labels[name]);
    }
    assert_eq!(labels["host"], scratch.shell("uname -n").trim());
    assert_eq!(sample.second.len(), official_sample.second.len());
    for bytes in [&official_sample.first, &sample.first] {
        assert!(pprof(&scratch, "-raw", [bytes.clone()]).starts_with("PeriodType: cpu nanoseconds"));
    }
    assert!(pprof(&scratch, "-top", [sample.first.clone()]).contains("early"));
    assert_eq!(total_of(&scratch, [sample.first]), sampled(&scratch, FILE));
}

#[test]
fn parca_gets_json_and_large_profiles_come_in_parts() {
    let (scratch, stand_in) = (Scratch::default(), StandIn::start(&[TAKEN]));
    let stack = |number| format!("main;{}{number} 2\n", "long_name_".repeat(20));
    scratch.write("stacks", String::from_iter((0..20_000).map(stack)));
    run(&scratch, &format!("\"$RECORDER\" push stacks --server parca --to {}", stand_in.url));
    for (index, Received { route, body, .. }) in stand_in.received().into_iter().enumerate() {
        assert_eq!(route, "/api/profiles/writeraw");
        scratch.write(&format!("{index}.json"), body);
    }
    let decoder = repository("recorder/tests/it/capture/parca.mjs");
    let series: Vec<Value> =
        serde_json::from_str(&scratch.shell(&format!("node '{}' *.json", decoder.display()))).unwrap();
    let profiles = series.iter().map(|series| {
        assert_eq!(series["labels"]["__name__"], "samples");
        BASE64_STANDARD.decode(series["profiles"][0].as_str().unwrap()).unwrap()
    });
    assert!(pprof(&scratch, "-top", profiles).contains("of 40000 total"));
    let largest = scratch.shell("for file in *.pprof; do gunzip <$file | wc -c; done | sort -n | tail -1");
    assert!(largest.trim().parse::<u64>().unwrap() <= 1 << 20);
}

#[test]
fn every_file_arrives_once_whatever_the_server_does_meanwhile() {
    use Answer::*;
    let script =
        [Status(400), Status(401), TAKEN, Hang, TAKEN, RetryAfter(3), TAKEN, Status(500), Status(500), TAKEN];
    let (scratch, stand_in) = (with_programs(&["phases"]), StandIn::start(&script));
    let line = format!(
        "NO_PROXY=127.0.0.1 UNSPOOL_PUSH_TOKEN={SECRET} exec \"$RECORDER\" -F 199 --rotate 1s --push {} -- ./phases 100000 2>said",
        stand_in.url
    );
    let mut running = Running::start(scratch.command("sh").args(["-c", &line]));
    eventually(|| stand_in.received().len() >= script.len());
    running.signal(Signal::SIGTERM);
    running.status();

    let (said, received) = (said(&scratch), stand_in.received());
    assert_eq!(stand_in.total(&scratch), sampled(&scratch, FOLDER), "{said}");
    assert!(received[6].time - received[5].time >= Duration::from_secs(3));
    for cause in
        ["400 Bad Request", "401 Unauthorized", "did not answer", "429 Too Many", "500 Internal", "none lost"]
    {
        assert_eq!(said.matches(cause).count(), 1, "{cause} in {said}");
    }
    assert!(said.contains("not with Bearer …") && !said.contains(SECRET), "{said}");
    assert!(!scratch.recorder(&["info", FOLDER, "--strings"]).contains(SECRET));
}

#[test]
fn what_is_unsent_goes_out_after_a_restart_and_nothing_goes_twice() {
    let (scratch, stand_in) = (with_programs(&["phases"]), StandIn::start(&[TAKEN, Answer::RetryAfter(600)]));
    let record = format!("\"$RECORDER\" -q --rotate 200ms --push {} -- ./phases 700 2>said", stand_in.url);
    run(&scratch, &record);
    let unsent = files_in(&scratch, FOLDER).len() - 1;
    assert!(
        said(&scratch).contains(&format!("{unsent} files of recordings could not be sent")),
        "{}",
        said(&scratch)
    );
    *stand_in.answers.lock().unwrap() = [TAKEN].into();
    run(&scratch, &record);
    assert_eq!((stand_in.total(&scratch), said(&scratch)), (sampled(&scratch, FOLDER), String::new()));
}

#[test]
fn what_cannot_work_is_refused_with_the_cause() {
    let (scratch, stand_in) = (Scratch::default(), StandIn::start(&[Answer::Page, Answer::Status(400)]));
    scratch.write("stacks", "main;work 3\n");
    let address = stand_in.url.trim_start_matches("http://");
    for (options, words) in [
        (format!("--to http://me:{SECRET}@{address}"), "UNSPOOL_PUSH_PASSWORD"),
        (format!("--to {address}"), "no URL of a server"),
        (format!("--to http://{address} --label a-b=c"), "only letters, digits and _"),
        (format!("--to http://{address}"), "200 OK with a web page; check the URL"),
        (format!("--to http://{address}"), "stacks: cannot send"),
    ] {
        let said = run(&scratch, &format!("! \"$RECORDER\" push stacks {options} 2>&1"));
        assert!(said.contains(words) && !said.contains(SECRET), "{said}");
    }
}

#[test]
fn copies_of_a_file_are_sent_once_and_recordings_of_one_time_are_said_to_be() {
    let (scratch, stand_in) = (with_programs(&["phases"]), StandIn::start(&[TAKEN]));
    let record = "\"$RECORDER\" -q --rotate 300ms -o";
    scratch.shell(&format!("{record} outer -- {record} fleet/a -- ./phases 700; cp -r fleet/a fleet/b"));
    let push = |files| run(&scratch, &format!("\"$RECORDER\" push {files} --to {} 2>&1", stand_in.url));
    assert!(!push("fleet").contains("count twice"));
    assert_eq!(stand_in.total(&scratch), sampled(&scratch, "fleet/a"));
    assert_eq!(push("fleet/a outer").matches("count twice").count(), 1);
}
