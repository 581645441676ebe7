//! Traced calls and marked spans, against what programs know of their own.

use serde_json::json;

use super::*;

fn with_requests() -> Scratch {
    let scratch = Scratch::default();
    compile(&scratch, "requests", "-g -o requests");
    scratch.shell(&format!("gcc -O2 -g -pthread -o tail_calls '{}'", source("requests.c")));
    scratch
}

/// Each as its name, its count and how many of those are unfinished, by name.
fn counts(spans: &Value) -> Value {
    let row = |span: &Value| {
        (span["name"].as_str().unwrap().to_owned(), json!([span["count"], span["unfinished"]]))
    };
    spans.as_array().unwrap().iter().map(row).collect()
}

fn span<'a>(spans: &'a Value, name: &str) -> &'a Value {
    spans.as_array().unwrap().iter().find(|span| span["name"] == name).unwrap()
}

/// The code that the manual shows in that language.
fn from_manual(language: &str) -> String {
    let manual = std::fs::read_to_string(repository("docs/stalls.md")).unwrap();
    manual.split(&format!("```{language}\n")).nth(1).unwrap().split("```").next().unwrap().into()
}

#[test]
#[ignore = "needs root"]
fn traced_calls_are_those_of_the_program_and_the_slow_ones_name_their_path() {
    let scratch = with_requests();
    for program in ["requests", "tail_calls"] {
        let own = scratch.shell(&format!("\"$RECORDER\" -q --off-cpu --trace handle -- ./{program}"));
        let (own, found): (Value, _) =
            (serde_json::from_str(&own).unwrap(), report(&scratch, FILE, "--spans"));
        assert_eq!(counts(&found["spans"]), json!({ "handle": [own["count"], 0] }));
        for field in ["total", "p50"] {
            assert_about(found["spans"][0][field].as_f64().unwrap(), own[field].as_f64().unwrap());
        }
        let slow = report(&scratch, FILE, "--spans --longer-than 8ms");
        assert_eq!(slow["slow_against_rest"]["paths"][0]["function"], "rebuild_index", "{slow}");

        let inside = scratch.samples(FILE, &["--span", "handle", "--measure", "cpu"]);
        assert_about(time_under(&inside, "rebuild_index"), 320.0);
        assert_eq!(time_under(&inside, "descend"), 0.0);
        assert!(complete_share(&inside) > 0.99);
        scratch.recorder(&["share", FILE, "-o", "shared.spool", "--redact"]);
        assert_eq!(report(&scratch, "shared.spool", "--spans")["spans"], found["spans"]);
    }
}

#[test]
#[ignore = "needs root"]
fn recursion_tail_calls_loops_and_jumps_are_counted_right() {
    let scratch = with_requests();
    let traced = ["descend", "by_pointer", "into_library", "count_down", "may_escape", "libc:usleep"];
    scratch.shell(&format!("\"$RECORDER\" -q --trace {} -- ./tail_calls", traced.join(" --trace ")));
    let spans = &report(&scratch, FILE, "--spans")["spans"];
    let expected = json!({
        "descend": [200, 0], "by_pointer": [6, 0], "into_library": [6, 0], "count_down": [6, 0],
        "may_escape": [6, 3], "usleep": [6, 0],
    });
    assert_eq!(counts(spans), expected);
    assert_eq!(span(spans, "descend")["total"], span(spans, "descend")["longest"]);
    for (name, least) in [("descend", 20e6), ("by_pointer", 3e6), ("into_library", 4e6)] {
        assert!(span(spans, name)["p50"].as_f64().unwrap() >= least, "{spans}");
    }
}

#[test]
#[ignore = "needs root"]
fn exceptions_pass_through_a_traced_function() {
    let scratch = Scratch::default();
    scratch.shell(&format!("g++ -O2 -o throwing '{}'", source("throwing.cpp")));
    let traced = "--trace Cart::add --trace fails --trace works --trace constant";
    assert_eq!(scratch.shell(&format!("\"$RECORDER\" -q {traced} -- ./throwing")), "25\n");
    let expected =
        json!({ "shop::Cart::add": [30, 10], "fails": [15, 15], "works": [15, 0], "constant": [1, 0] });
    assert_eq!(counts(&report(&scratch, FILE, "--spans")["spans"]), expected);
}

#[test]
#[ignore = "needs root"]
fn a_call_that_waits_and_then_throws_lasts_through_its_wait() {
    let scratch = Scratch::default();
    scratch.write(
        "timeout.cpp",
        "#include <unistd.h>\n[[gnu::noipa]] void handle() { usleep(30000); throw 1; }\n\
         int main() { for (int i = 0; i < 10; i++) try { handle(); } catch (int) {} }",
    );
    scratch.shell(
        "g++ -O2 -o timeout timeout.cpp; \"$RECORDER\" -q -F 49 --off-cpu --trace handle -- ./timeout",
    );
    let total = report(&scratch, FILE, "--spans")["spans"][0]["total"].as_u64().unwrap();
    assert!(total >= 299_000_000, "{total}");
}

#[test]
#[ignore = "needs root"]
fn what_cannot_be_traced_well_is_said() {
    let scratch = with_requests();
    for (function, words) in
        [("hande", "Near matches: handle"), ("only_inlined", "inlined wherever"), ("no.so:f", "no.so")]
    {
        let said = scratch.shell(&format!("! \"$RECORDER\" --trace {function} -- ./requests 2>&1"));
        assert!(said.contains(words) && !said.contains("count"), "{said}");
    }
    scratch.write(
        "often.c",
        "__attribute__((noipa)) void tiny(void) {}\nint main() { for (int i = 0; i < 100000; i++) tiny(); }",
    );
    let said = scratch.shell("gcc -O2 -o often often.c; \"$RECORDER\" --trace tiny -- ./often 2>&1");
    assert!(said.contains("distort") && said.contains("100,000 spans"), "{said}");
    scratch.write("never.c", "void idle(void) {}\nint main() {}");
    let said = scratch.shell(&format!(
        "gcc -o never never.c; \"$RECORDER\" -q --trace idle -- ./never; ! \"$RECORDER\" report {FILE} --spans 2>&1"
    ));
    assert!(said.contains("no call of a traced function was seen"), "{said}");
}

#[test]
fn an_ordinary_user_is_told_what_tracing_needs() {
    let said = succeed(&mut unprivileged(&Scratch::default(), "! \"$RECORDER\" --trace main -- true 2>&1"));
    assert!(said.contains("needs root") && said.contains("mark"), "{said}");
}

#[test]
fn the_manuals_lines_mark_spans_without_privileges() {
    let scratch = Scratch::default();
    let folder = format!("{}/", scratch.path("").display());
    let main = r#"int main() {
        for (int i = 0; i < 50; i++) { long long start = now(); usleep(i % 10 ? 1000 : 40000); mark("secret job", start); }
    }"#;
    scratch.write("marks.c", from_manual("c").replace("/tmp/", &folder) + main);
    let main = "for i in range(50):\n    with span('secret job'): time.sleep(0.001 if i % 10 else 0.04)\n";
    scratch.write("marks.py", from_manual("python").replace("/tmp/", &folder) + main);
    scratch.shell("gcc -O2 -o marks marks.c");
    for program in ["./marks", "python3 marks.py"] {
        succeed(&mut unprivileged(&scratch, &format!("\"$RECORDER\" -q --off-cpu -- {program}")));
        let spans = &report(&scratch, FILE, "--spans")["spans"];
        assert_eq!(counts(spans), json!({ "secret job": [50, 0] }));
        assert!(spans[0]["p50"].as_u64() >= Some(1_000_000) && spans[0]["p99"].as_u64() >= Some(40_000_000));
        let slow = report(&scratch, FILE, "--spans --longer-than 39ms --measure wall");
        assert_about(slow["total"].as_f64().unwrap(), slow["spans"][0]["total"].as_f64().unwrap());
    }
    scratch.recorder(&["merge", FILE, "recording.spool.old", "-o", "both.spool", "--redact"]);
    assert_eq!(counts(&report(&scratch, "both.spool", "--spans")["spans"]), json!({ "span 1": [100, 0] }));
    assert!(!scratch.recorder(&["info", "both.spool", "--strings"]).contains("secret"));
}

#[test]
fn lines_that_are_no_markers_are_counted() {
    let scratch = Scratch::default();
    let lines = "marker_file(os.getpid()).write(f'nonsense\\n{time.time_ns()} {time.time_ns()} late\\n5 9 early\\n')\n";
    let manual = from_manual("python").replace("/tmp/", &format!("{}/", scratch.path("").display()));
    scratch.write("marks.py", manual + lines + "with span('good'): pass\n");
    let said = scratch.shell("\"$RECORDER\" -- python3 marks.py 2>&1");
    assert!(said.contains("Timed 1 span") && said.contains("3 lines"), "{said}");
}

#[test]
fn marked_spans_are_those_of_their_own_process_and_of_the_recorded_time() {
    let scratch = Scratch::default();
    let manual = from_manual("python").replace("/tmp/", &format!("{}/", scratch.path("").display()));
    let main = "import signal, sys\nsignal.signal(signal.SIGTERM, signal.SIG_IGN)\nwith span('first'): pass\n\
        if os.fork() == 0: time.sleep(3); os._exit(0)\nprint(os.getpid(), flush=True)\n\
        for _ in range(100):\n    with span('job'): time.sleep(0.025)\n";
    scratch.write("marks.py", manual + main);
    let assert_in_a_row = || {
        let (spans, recorded) =
            (&report(&scratch, FILE, "--spans")["spans"], &scratch.info(FILE, &[])["duration_ns"]);
        assert!(span(spans, "job")["total"].as_u64() <= recorded.as_u64(), "{spans} in {recorded}");
    };
    scratch.shell("\"$RECORDER\" -q -d 1.5 -- python3 marks.py");
    assert_in_a_row();
    let running = Running::start(scratch.command("python3").arg("marks.py"));
    scratch.shell(&format!("\"$RECORDER\" -q -d 1 --children -p {}", running.program));
    assert_in_a_row();
}

#[test]
#[ignore = "needs root"]
fn a_call_that_passes_several_entries_is_one() {
    let scratch = Scratch::default();
    let program = "#define APART __attribute__((noipa))\n\
        struct Cart { APART virtual ~Cart() {} APART static void operator delete(void *) {} };\n\
        APART int odd(int n);\n\
        APART int even(int n) { return n ? odd(n - 1) : 1; }\n\
        APART int odd(int n) { return n ? even(n - 1) : 0; }\n\
        APART void discard(Cart *cart) { delete cart; }\n\
        int main() { for (int i = 0; i < 10; i++) even(4), odd(1), discard(new Cart); }";
    scratch.write("entries.cpp", program);
    scratch
        .shell("g++ -O2 -o entries entries.cpp; \"$RECORDER\" -q --trace even --trace '~Cart' -- ./entries");
    assert_eq!(
        counts(&report(&scratch, FILE, "--spans")["spans"]),
        json!({ "even": [20, 0], "Cart::~Cart": [10, 0] })
    );
}
