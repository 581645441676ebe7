//! `recorder info --strings`: every string that a file holds.

use std::path::Path;

use anyhow::{Context, Result};
use serde_json::{Value, json};
use unspool_core::load::{self, FileKind, Strings};

use crate::files;
use crate::terminal::say;
use crate::terminal::text::Text;

pub fn print(path: &Path, as_json: bool) -> Result<()> {
    let (source, name) = (files::open_profile(path)?, path.display());
    let Strings(strings) = load::strings(&source).with_context(|| name.to_string())?.with_context(|| {
        format!("{name}: a dump or a file of perf or pprof holds much that Unspool never reads; run `recorder share` on it and list the result")
    })?;
    if load::sniff(&source)? == FileKind::Recording {
        say(
            "A recording also holds parts of the stack's memory, which are not listed. A shared file has none.",
        );
    }
    if as_json {
        let strings = strings.iter().map(|(kind, text)| json!({ "kind": kind, "text": text }));
        return Text::print_json(&json!({ "strings": strings.collect::<Value>() }));
    }
    // A table would cut long strings to the terminal's width.
    Text::print(|text| {
        for of_kind in Vec::from_iter(&strings).chunk_by(|a, b| a.0 == b.0) {
            text.heading(of_kind[0].0, "")?;
            of_kind.iter().try_for_each(|(_, string)| text.line(string))?;
        }
        Ok(())
    })
}
