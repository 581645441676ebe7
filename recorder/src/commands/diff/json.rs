//! A comparison as JSON. docs/comparing.md lists the fields.

use serde_json::{Value, json};
use unspool_core::analysis::{RunTotal, Verdict};

use super::Diff;
use crate::commands::output::json::{self, joined};

impl Diff<'_> {
    pub(super) fn to_json(&self) -> Value {
        let outcome = &self.changes.outcome;
        let functions = self.listed().take(self.args.limit.unwrap_or(usize::MAX)).map(|change| {
            let fields = json!({
                "before": json::cost(change.before),
                "after": json::cost(change.after),
                "self_significant": change.self_changed,
                "total_significant": change.total_changed,
            });
            joined([json::function(&change.function), fields])
        });
        let runs = |runs: &[RunTotal]| -> Value {
            runs.iter().map(|run| json!({ "label": run.label, "total": run.total })).collect()
        };
        let doubts = outcome.doubts.iter();
        let warnings = doubts.clone().map(|doubt| &doubt.text).chain(&outcome.warnings);
        let flaws = doubts.map(|it| json!({ "kind": it.kind.name(), "side": it.side, "text": it.text }));
        let verdict = self.verdict().map(|verdict| match verdict {
            Verdict::Passed => "passed",
            Verdict::Inconclusive => "inconclusive",
            Verdict::Regression => "regression",
            Verdict::Untrustworthy => "untrustworthy",
        });
        let fields = json!({
            "before": outcome.before,
            "after": outcome.after,
            "before_runs": runs(&outcome.before_runs),
            "after_runs": runs(&outcome.after_runs),
            "error": outcome.error,
            "significant": outcome.significant,
            "regression": self.verdict() == Some(Verdict::Regression),
            "verdict": verdict,
            "flaws": flaws.collect::<Value>(),
            "functions": functions.collect::<Value>(),
            "warnings": Vec::from_iter(warnings),
        });
        joined([json::measure(self.measure), fields])
    }
}
