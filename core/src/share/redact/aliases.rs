//! New names that differ wherever the old ones did.

use rustc_hash::FxHashMap;

#[derive(Default)]
pub struct Aliases {
    by_original: FxHashMap<String, String>,
    /// For each name that is taken, the last number that was put to it.
    taken: FxHashMap<String, u32>,
}

impl Aliases {
    /// `wanted`, or if that stands for something else already, what `with_number` makes of it.
    pub fn like(&mut self, original: &str, wanted: &str, with_number: fn(&str, u32) -> String) -> String {
        if let Some(known) = self.by_original.get(original) {
            return known.clone();
        }
        let mut alias = wanted.to_owned();
        while self.taken.contains_key(&alias) {
            let number = self.taken.entry(wanted.into()).or_default();
            *number += 1;
            alias = with_number(wanted, *number);
        }
        self.taken.insert(alias.clone(), 1);
        self.by_original.insert(original.into(), alias.clone());
        alias
    }

    /// `thread 1`, `thread 2` and so on.
    pub fn numbered(&mut self, original: &str, noun: &str) -> String {
        let next = format!("{noun} {}", self.by_original.len() + 1);
        self.by_original.entry(original.into()).or_insert(next).clone()
    }
}
