//! The one matcher for what users type. A search takes all that it matches, and a flag the closest.

use std::borrow::Cow;

use regex_lite::{Regex, RegexBuilder};

use super::names::{javascript, shorten, without_arguments};

pub struct Pattern<'a> {
    text: &'a str,
    lowercase: String,
    /// As typed, and ignoring case.
    regexes: Option<(Regex, Regex)>,
}

/// How a pattern matches a name, the closest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Closeness {
    Whole,
    /// All of it as it is shown, or all but its template arguments.
    Shown,
    /// Its last parts, as `push` is of `Vec<T>::push`.
    Tail,
    Part,
    Regex,
    InAnyCase,
}

impl<'a> Pattern<'a> {
    /// Text that is no valid regular expression is only taken literally.
    pub fn new(text: &'a str, may_be_regex: bool) -> Self {
        // A name that was copied may bring a space with it, or the mark of having been cut.
        let text = text.trim().trim_matches('…');
        // `[kernel]` is meant as a name. As a class of letters it would match nearly everything.
        let inner = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
        let is_placeholder = inner.is_some_and(|inner| !inner.contains([']', '-', '^']));
        let compile = |any_case| RegexBuilder::new(text).case_insensitive(any_case).build().ok();
        let regexes = (may_be_regex && !is_placeholder).then(|| compile(false).zip(compile(true))).flatten();
        Pattern { text, lowercase: text.to_lowercase(), regexes }
    }

    pub fn is_valid_regex(&self) -> bool {
        Regex::new(self.text).is_ok()
    }

    /// A signature is mostly not shown, so only text that spells out its parameters matches it, and literally.
    pub fn closeness_to_signature(&self, signature: &str) -> Option<Closeness> {
        let closeness = self.text.contains('(').then(|| self.closeness(signature))?;
        closeness.filter(|&closeness| closeness <= Closeness::Part)
    }

    /// Empty text matches nothing.
    pub fn closeness(&self, name: &str) -> Option<Closeness> {
        if self.text.is_empty() {
            return None;
        }
        let (shown, bare) = (shorten(name), without_arguments(name));
        let others = [&shown, &bare].into_iter().filter(|other| other.len() != name.len());
        let spellings = || others.clone().map(Cow::as_ref).chain([name]);
        let is_in_any_case = |name: &str| match &self.regexes {
            Some((as_typed, in_any_case)) if in_any_case.is_match(name) || as_typed.is_match(name) => true,
            _ => name.to_lowercase().contains(&self.lowercase),
        };
        Some(if !spellings().any(is_in_any_case) {
            return None;
        } else if name == self.text {
            Closeness::Whole
        } else if shown == self.text || bare == self.text {
            Closeness::Shown
        } else if self.is_tail_of(javascript(name).map_or(&bare, |(function, _)| function)) {
            Closeness::Tail
        } else if spellings().any(|name| name.contains(self.text)) {
            Closeness::Part
        } else if self.regexes.as_ref().is_some_and(|(regex, _)| spellings().any(|name| regex.is_match(name)))
        {
            Closeness::Regex
        } else {
            Closeness::InAnyCase
        })
    }

    fn is_tail_of(&self, name: &str) -> bool {
        let before_parameters = name.match_indices('(').map(|(at, _)| &name[..at]);
        let mut heads = before_parameters.chain([name]).filter_map(|name| name.strip_suffix(self.text));
        heads.any(|head| head.is_empty() || head.ends_with("::") || head.ends_with('.'))
    }
}

/// Those of the candidates that no other is closer than.
pub fn closest<T>(candidates: impl Iterator<Item = (T, Option<Closeness>)>) -> Vec<T> {
    let matches: Vec<(T, Closeness)> =
        candidates.filter_map(|(it, closeness)| Some((it, closeness?))).collect();
    let best = matches.iter().map(|(_, closeness)| *closeness).min();
    matches.into_iter().filter(|(_, closeness)| Some(*closeness) == best).map(|(it, _)| it).collect()
}

/// The indexes of the names that a typed pattern means.
pub fn matching<'a>(pattern: &str, names: impl Iterator<Item = &'a str>) -> Vec<usize> {
    let pattern = Pattern::new(pattern, true);
    closest(names.map(|name| pattern.closeness(name)).enumerate())
}

/// The indexes of the names that are spelled out, in whole or by their last parts.
pub fn naming<'a>(text: &str, names: impl Iterator<Item = &'a str>) -> Vec<usize> {
    let pattern = Pattern::new(text, false);
    closest(names.map(|name| pattern.closeness(name).filter(|&it| it <= Closeness::Tail)).enumerate())
}

/// The few names that somebody who typed `text` may have meant, the likeliest first.
pub fn nearest<'a>(text: &str, names: impl Iterator<Item = &'a str>) -> Vec<String> {
    const MOST: usize = 5;
    const ALIKE: f64 = 0.6;
    let last_part =
        |name: &str| without_arguments(name).rsplit("::").next().unwrap_or_default().to_lowercase();
    let typed = last_part(text);
    let likeness = |name: &'a str| {
        let own = last_part(name);
        let likeness = strsim::normalized_damerau_levenshtein(&typed, &own);
        (likeness >= ALIKE || own.contains(&typed)).then_some((likeness, name))
    };
    let mut alike = Vec::from_iter(names.filter_map(likeness));
    alike.sort_by(|a, b| b.0.total_cmp(&a.0));
    alike.into_iter().take(MOST).map(|(_, name)| shorten(name).into_owned()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_as_it_is_shown_is_closer_than_the_end_of_another() {
        let long = "run<some::very::long::path::to::a::Type, and::another::very::long::path::to::a::Type>";
        let shown = shorten(long);
        assert_ne!(shown, long);
        assert_eq!(matching(&shown, [long, &format!("std::{shown}")].into_iter()), [0]);
    }

    #[test]
    fn a_javascript_function_is_found_by_its_own_name_however_it_ran() {
        let names = ["JS:~re /my app/n.js:3:12", "free", "JS:*re /my app/n.js:3:12", "JS:~ready node:fs:1:1"];
        assert_eq!(matching("re", names.into_iter()), [0, 2]);
    }

    #[test]
    fn the_closest_rule_decides_what_a_pattern_means() {
        let names = ["parse", "json::parse", "parse_int", "Vec<T>::push", "push_all", "f(int)", "f(char)"];
        let check = |pattern, expected: &[&str]| {
            let found = matching(pattern, names.iter().copied());
            assert_eq!(found.iter().map(|&index| names[index]).collect::<Vec<_>>(), expected);
        };
        check("parse", &["parse"]);
        check(" parse ", &["parse"]);
        check("push", &["Vec<T>::push"]);
        check("Vec::pu", &["Vec<T>::push"]);
        check("f", &["f(int)", "f(char)"]);
        check("f(int)", &["f(int)"]);
        check("_int", &["parse_int"]);
        check("…se_int", &["parse_int"]);
        check("^p.*_", &["parse_int", "push_all"]);
        check("[fp].*[tr]", &["parse", "json::parse", "parse_int", "f(int)", "f(char)"]);
        check("JSON", &["json::parse"]);
        ["missing(", "[kernel]", "", " "].into_iter().for_each(|pattern| check(pattern, &[]));
    }
}
