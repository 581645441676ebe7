//! Fixed sentences for a profile's warnings, where the names in those must not travel.

use std::collections::BTreeSet;

/// A word in a warning, and what is said in its place. The first that fits counts.
const KINDS: [(&str, &str); 8] = [
    (
        "part of their callers",
        "Some debug information was incomplete, so inlined functions may count as part of their callers.",
    ),
    (
        "has no build id for",
        "The original file has no build id for some files, so they were matched by name and may be another build.",
    ),
    ("damaged", "The original file was damaged, so samples may be missing."),
    ("cut short", "The original file was cut short, so its end is missing."),
    ("no record", "The original files had breaks, for which they have no record."),
    (
        "cover the same time",
        "Several recordings of one host name cover the same time. Processes that they share count once for each.",
    ),
    ("no callers", "perf recorded no callers; `perf record --call-graph dwarf` adds them."),
    ("", "The original file came with a warning, which redaction removed. Its sender can read it."),
];

/// So many of the first kinds list binaries.
const KINDS_WITH_BINARIES: usize = 2;

/// A sentence for each kind.
pub fn redacted(warnings: &[String]) -> Vec<String> {
    let kinds = BTreeSet::from_iter(warnings.iter().filter_map(|warning| kind_of(warning)));
    kinds.into_iter().map(|kind| KINDS[kind].1.into()).collect()
}

/// For a part of a profile, from which those binaries may be gone.
pub fn without_binaries(warnings: Vec<String>) -> Vec<String> {
    let has_binaries = |warning: &String| kind_of(warning).is_some_and(|kind| kind < KINDS_WITH_BINARIES);
    let (with, without): (Vec<_>, Vec<_>) = warnings.into_iter().partition(has_binaries);
    [without, redacted(&with)].concat()
}

fn kind_of(warning: &str) -> Option<usize> {
    KINDS.iter().position(|(word, _)| warning.contains(word))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn redacting_again_changes_nothing() {
        let sentences = KINDS.map(|(_, sentence)| sentence.to_owned());
        assert_eq!(redacted(&sentences), sentences);
    }
}
