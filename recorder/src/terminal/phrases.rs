//! Shares, counts, commands and places as text.

pub use unspool_core::analysis::{counted, percent};

/// On one line, quoted as a shell would need it, and cut if it is very long.
pub fn command_line(words: &[String]) -> String {
    let quoted = words.iter().map(|word| {
        let is_plain =
            !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "+-_./:=,@%".contains(c));
        if is_plain { word.clone() } else { format!("'{}'", word.replace('\'', r"'\''")) }
    });
    console::truncate_str(&quoted.collect::<Vec<_>>().join(" "), 200, "…").into_owned()
}

/// A file's base name and a line. The folder is kept where, as in `mod.rs`, the name says nothing.
pub fn place(path: &str, line: u32) -> String {
    let is_generic = ["/mod.rs", "/lib.rs"].iter().any(|name| path.ends_with(name));
    let start = path.rmatch_indices('/').nth(usize::from(is_generic)).map_or(0, |(at, _)| at + 1);
    format!("{}:{line}", &path[start..])
}
