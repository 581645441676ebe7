//! Which function is which: finding it by name, telling namesakes apart, and whose it is.

use serde_json::Value;

use super::{json, named, number, run, text};
use crate::support::Scratch;

/// Spins for so many milliseconds of the thread's own CPU time, in the function that uses it.
const SPIN_IN_RUST: &str = r#"
unsafe extern "C" { fn clock() -> i64; }
macro_rules! spin { ($ms:expr) => {{
    let end = unsafe { clock() } + $ms * 1000;
    while unsafe { clock() } < end { let mut n = 0_u32; while n < 300_000 { n = std::hint::black_box(n + 1); } }
}}}
"#;

fn share_of(report: &Value, function: &str) -> f64 {
    number(&named(&report["functions"], function)["total"]) / number(&report["total"])
}

fn names(report: &Value) -> Vec<&str> {
    let rows = report["functions"].as_array().unwrap().iter();
    let mut names = Vec::from_iter(rows.map(|row| row["function"].as_str().unwrap()));
    names.retain(|&name| name != "[other code]");
    names.sort_unstable();
    names
}

#[test]
fn a_function_is_found_by_the_name_that_is_shown() {
    let scratch = Scratch::default();
    scratch.write(
        "shapes",
        "main;<shapes::Circle as shapes::Shape>::area 75\nmain;shapes::Circle::grow 24\nmain 1",
    );
    assert!(text(&scratch, "report shapes").contains("shapes::Circle::area"));
    for (pattern, expected) in [
        ("Circle::area", 75),
        ("shapes::Circle::area ", 75),
        ("Shape>::area", 75),
        ("Circle::", 99),
        ("circle::g", 24),
    ] {
        let report = scratch.recorder(&["report", "shapes", "--json", "--focus", pattern]);
        assert_eq!(serde_json::from_str::<Value>(&report).unwrap()["total"], expected, "{pattern}");
    }
    assert!(text(&scratch, "report shapes --function Circle::area").contains("75.0%"));
    let merged = run(&scratch, "report shapes --merge grow --function grow");
    assert!(String::from_utf8_lossy(&merged.stderr).contains("was sampled, but the other filters"));
    let invalid = run(&scratch, "report shapes --focus are(?=a)");
    assert!(String::from_utf8_lossy(&invalid.stderr).contains("no valid regular expression"));
}

#[test]
fn static_functions_of_one_name_stay_apart_with_and_without_debug_information() {
    let scratch = Scratch::default();
    for (name, ms) in [("first", 450), ("second", 150)] {
        let spin = format!(
            "clock_t end = clock() + {ms}000; while (clock() < end) for (volatile int i = 0; i < 300000; i++);"
        );
        let work =
            format!("#include <time.h>\n__attribute__((noinline)) static void work(void) {{ {spin} }}");
        scratch.write(&format!("{name}.c"), format!("{work}\nvoid {name}(void) {{ work(); }}\n"));
    }
    scratch.write("main.c", "void first(void), second(void); int main(void) { first(); second(); }");
    let check = |options: &str, [first, second]: [&str; 2]| {
        let report = json(&scratch, &format!("report {options}"));
        assert!((share_of(&report, first) - 0.75).abs() < 0.05, "{report:#}");
        assert!((share_of(&report, second) - 0.25).abs() < 0.05, "{report:#}");
    };
    for (name, compiler) in [("full", "gcc -g"), ("lines", "clang -gline-tables-only"), ("plain", "gcc")] {
        scratch.shell(&format!(
            "{compiler} -O1 main.c first.c second.c -o app; $RECORDER -q -o {name}.spool -- ./app"
        ));
        check(&format!("{name}.spool"), ["work (first.c)", "work (second.c)"]);
    }
    let starts = scratch.shell("nm -n app | sed -n 's/^0*\\(.*\\) t work$/work @0x\\1/p'");
    scratch.shell("$RECORDER share plain.spool -o named.spool; rm -r app cache");
    check("plain.spool --no-system-binaries", Vec::from_iter(starts.lines()).try_into().unwrap());
    let changes = json(&scratch, "diff named.spool plain.spool --no-system-binaries");
    assert_eq!(changes["functions"], serde_json::json!([]));
}

#[test]
fn my_code_in_a_rust_build_without_line_tables_is_the_crate_of_main_and_what_the_rules_add() {
    let scratch = Scratch::default();
    scratch.write("dependency.rs", format!("{SPIN_IN_RUST} #[inline(never)] pub fn pack() {{ spin!(200) }}"));
    let main =
        "#[inline(never)] fn digest() { spin!(200) } fn main() { digest(); squeeze::pack(); digest(); }";
    scratch.write("main.rs", format!("{SPIN_IN_RUST} {main}"));
    scratch.shell(
        "rustc --edition 2024 -O --crate-type lib --crate-name squeeze dependency.rs
         rustc --edition 2024 -C opt-level=1 -C strip=debuginfo --crate-name sync_tool --extern squeeze=libsqueeze.rlib main.rs -o app
         $RECORDER -q -- ./app",
    );
    let own = |arguments: &str| names(&json(&scratch, &format!("report {arguments} --own-code"))).join(" ");
    assert_eq!(own("recording.spool"), "sync_tool::digest sync_tool::main");
    assert_eq!(
        own("recording.spool --own squeeze --not-own sync_tool::digest"),
        "squeeze::pack sync_tool::main"
    );

    text(&scratch, "share recording.spool -o sent.spool --redact --own squeeze");
    assert_eq!(own("sent.spool"), "squeeze::pack sync_tool::digest sync_tool::main");
    assert_eq!(own("sent.spool --not-own sync_tool"), "squeeze::pack");
    let mistyped = run(&scratch, "report recording.spool --own sqeeze");
    assert!(String::from_utf8_lossy(&mistyped.stderr).contains("--own `sqeeze` matches no sampled code"));
}

#[test]
fn a_system_program_is_not_the_users_after_redaction_either() {
    let scratch = Scratch::default();
    scratch.shell("$RECORDER -q -- sh -c 'head -c 100000000 /dev/zero | sha256sum'");
    text(&scratch, "share recording.spool -o sent.spool --redact");
    for file in ["recording.spool", "sent.spool"] {
        assert_eq!(share_of(&json(&scratch, &format!("report {file} --own-code")), "[other code]"), 1.0);
        let report = json(&scratch, &format!("report {file} --own-code --own sha256sum"));
        assert!(share_of(&report, "[other code]") < 0.9, "{report:#}");
    }
}

#[test]
fn json_escapes_what_could_steer_a_terminal() {
    let scratch = Scratch::default();
    scratch.write("stacks", "a\u{9b}b\u{202e}c 1");
    for command in ["report stacks --json", "info stacks --strings --json", "diff stacks stacks --all --json"]
    {
        assert!(text(&scratch, command).contains(r#""a\u009bb\u202ec""#), "{command}");
    }
}
