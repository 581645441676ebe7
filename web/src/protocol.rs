//! Checks that the page's types are those of the requests and answers here. `./dev protocol` rewrites them.

use std::collections::BTreeMap;
use std::io::Write;
use std::process::{Command, Stdio};

use ts_rs::{Config, TS, TypeVisitor};
use unspool_core::analysis::*;
use unspool_core::load::Progress;

use crate::added::AddedFile;
use crate::save::{SavePlan, SaveRequest};
use crate::usage::{Dated, Usage};

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../www");
const FILE: &str = "src/worker/protocol/generated.ts";
const HEADING: &str = "// Generated from the Rust types by `./dev protocol`. Do not edit.\n\n";

/// The declarations of some types, and of all that they refer to.
struct Declarations {
    config: Config,
    by_name: BTreeMap<String, String>,
}

impl TypeVisitor for Declarations {
    fn visit<T: TS + 'static + ?Sized>(&mut self) {
        // Only the types that derive the trait have a declaration of their own.
        if T::output_path().is_none() {
            return;
        }
        let declaration = format!("{}export {}\n\n", T::docs().unwrap_or_default(), T::decl(&self.config));
        if self.by_name.insert(T::ident(&self.config), declaration).is_none() {
            T::visit_dependencies(self);
        }
    }
}

fn declarations() -> String {
    let mut all = Declarations { config: Config::new().with_large_int("number"), by_name: BTreeMap::new() };
    <(AddedFile, Progress, Overview, SaveRequest, TimelineRequest)>::visit_generics(&mut all);
    <(FlameRequest, ChartRequest, Boxes, RowsRequest, Rows)>::visit_generics(&mut all);
    <(NodeRequest, NodeDetails, MatchesRequest, Matches, Window)>::visit_generics(&mut all);
    <(FunctionsRequest, FunctionTable, FunctionRequest, FunctionDetails)>::visit_generics(&mut all);
    <(SourceRequest, SourceListing, Assembly, ChangesRequest, Changes, Cost)>::visit_generics(&mut all);
    <(HealthRequest, Health, SampleRef, Explanation, SavePlan, OwnRule)>::visit_generics(&mut all);
    <(AbsenceRequest, Absence, HiddenMatchesRequest, Usage, Dated)>::visit_generics(&mut all);
    <(StacksRequest, ProcessStacks, Excerpt, Waits, ChainRequest, Link)>::visit_generics(&mut all);
    <(Spans, Histogram, SlowSpans, LanesRequest, Lanes)>::visit_generics(&mut all);
    all.by_name.into_values().collect()
}

fn flags() -> String {
    use flag::*;
    format!(
        "/** The bits of `flags`, which `calls.rs` explains. */
        export const Flag = {{ inlined: {INLINED}, waiting: {WAITING}, inferred: {INFERRED}, changed: {CHANGED},
        hasChildren: {HAS_CHILDREN}, preempted: {PREEMPTED} }} as const;"
    )
}

fn formatted(code: &str) -> String {
    let mut prettier = Command::new("node_modules/.bin/prettier");
    prettier.args(["--stdin-filepath", FILE]).current_dir(PAGE).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut running = prettier.spawn().expect("`./dev setup` installs prettier");
    running.stdin.take().unwrap().write_all(code.as_bytes()).unwrap();
    let output = running.wait_with_output().unwrap();
    assert!(output.status.success());
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn the_pages_types_are_up_to_date() {
    let (path, expected) =
        (format!("{PAGE}/{FILE}"), formatted(&(HEADING.to_owned() + &declarations() + &flags())));
    if std::env::var_os("UNSPOOL_REWRITE_PROTOCOL").is_some() {
        std::fs::write(&path, &expected).unwrap();
    }
    assert!(std::fs::read_to_string(&path).unwrap() == expected, "run `./dev protocol`");
}
