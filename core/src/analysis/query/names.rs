//! Function names as people read and compare them.

use std::borrow::Cow;

use crate::events::base_name;

/// Shorter names are left as they are, since their arguments tell instances apart.
const LONG_NAME: usize = 40;

/// Turns Rust's `<Type as Trait>::method` into `Type::method`, and drops a long name's template and
/// generic arguments.
pub fn shorten(name: &str) -> Cow<'_, str> {
    let plain = unqualified(name);
    if plain.len() <= LONG_NAME { plain } else { without_arguments(name) }
}

/// Drops every `<...>`. A name whose brackets are something else stays whole.
pub fn without_arguments(name: &str) -> Cow<'_, str> {
    let plain = unqualified(name);
    if plain.starts_with('<') || !plain.contains('<') {
        return plain;
    }
    drop_groups(&plain).map_or(plain, Cow::Owned)
}

/// Drops what compilers append to the copies of a function, which differs from build to build.
pub fn without_clone_suffix(name: &str) -> &str {
    const SUFFIXES: [&str; 6] = [" [clone .", ".constprop.", ".isra.", ".part.", ".llvm.", ".lto_priv."];
    let numbered = name.ends_with(|c: char| c.is_ascii_digit() || c == ']');
    let start = SUFFIXES.iter().filter(|_| numbered).filter_map(|suffix| name.find(suffix)).min();
    &name[..start.unwrap_or(name.len())]
}

/// The function and its place in V8's label for JavaScript, `JS:*parse /app/lib.js:12:5`. The mark before the
/// function says how far it was compiled.
pub fn javascript(label: &str) -> Option<(&str, &str)> {
    let (kind, rest) = label.split_once(':')?;
    let rest = ["JS", "LazyCompile", "Function"]
        .contains(&kind)
        .then(|| rest.trim_start_matches(['~', '^', '+', '*']))?;
    let starts = [" /", " file:", " node:"].into_iter().filter_map(|start| rest.find(start));
    let at = starts.min().or_else(|| rest.rfind(' '))?;
    Some((&rest[..at], &rest[at + 1..]))
}

/// Drops from V8's label what differs from run to run: the mark, the folders, and the line of a function that has a
/// name.
pub fn lasting_javascript(label: &str) -> Option<String> {
    let (function, place) = javascript(label)?;
    let place = if place.starts_with("node:") { place } else { base_name(place) };
    let is_position = |c: char| c.is_ascii_digit() || c == ':';
    Some(format!(
        "JS:{function} {}",
        if function.is_empty() { place } else { place.trim_end_matches(is_position) }
    ))
}

fn unqualified(name: &str) -> Cow<'_, str> {
    let end = name.starts_with('<').then(|| closing_bracket(name)).flatten();
    let Some(end) = end.filter(|end| name[end + 1..].starts_with("::")) else { return name.into() };
    let qualified = &name[1..end];
    // The type ends at the first ` as ` that is outside its own arguments.
    let arguments_end = |open: usize| closing_bracket(&qualified[open..]).map(|close| open + close);
    let first_as = qualified.find(" as ").unwrap_or(qualified.len());
    let from = qualified[..first_as].find('<').and_then(arguments_end).unwrap_or(0);
    let type_end = qualified[from..].find(" as ").map_or(qualified.len(), |at| from + at);
    format!("{}{}", &qualified[..type_end], &name[end + 1..]).into()
}

fn drop_groups(mut rest: &str) -> Option<String> {
    let mut kept = String::new();
    while let Some(start) = rest.find('<') {
        kept.push_str(&rest[..start]);
        let group = &rest[start..];
        let is_operator = kept.ends_with("operator") || kept.ends_with("operator<") && start == 0;
        if is_operator || kept.ends_with('.') {
            kept.push('<');
            rest = &group[1..];
            continue;
        }
        rest = &group[closing_bracket(group)? + 1..];
        if rest.starts_with(char::is_alphanumeric) {
            return None;
        }
        kept.truncate(kept.strip_suffix("::").unwrap_or(&kept).trim_end().len());
    }
    Some(kept + rest)
}

/// Where the `<` that opens `text` is closed.
fn closing_bracket(text: &str) -> Option<usize> {
    let mut depth = 0_usize;
    for (at, byte) in text.bytes().enumerate() {
        match byte {
            b'<' if !text[..at].trim_end_matches('<').ends_with("operator") => depth += 1,
            b'>' if !text[..at].ends_with('-') => {
                depth -= 1;
                if depth == 0 {
                    return Some(at);
                }
            }
            _ => {}
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arguments_go_and_the_own_name_stays() {
        for (name, short) in [
            ("std::vector<int, std::allocator<int> >::push_back", "std::vector::push_back"),
            ("<alloc::vec::Vec<T> as core::ops::Drop>::drop", "alloc::vec::Vec::drop"),
            ("<app::Grid<u8>>::step::<fn(u8) -> u8>::{closure#0}", "app::Grid::step::{closure#0}"),
            ("core::slice::<impl [T]>::sort", "core::slice::sort"),
            ("std::operator<< <std::char_traits<char> >", "std::operator<<"),
            ("Key<int>::operator<", "Key::operator<"),
            ("Ptr<Node>::operator->", "Ptr::operator->"),
            ("sum<long>(std::vector<long> const&)", "sum(std::vector const&)"),
            ("java.lang.String.<init>", "java.lang.String.<init>"),
            ("<img src=x onerror=alert(1)>", "<img src=x onerror=alert(1)>"),
            ("a<b>bold</b>", "a<b>bold</b>"),
            ("unbalanced<名", "unbalanced<名"),
        ] {
            assert_eq!(without_arguments(name), short);
        }
    }

    #[test]
    fn a_short_name_keeps_its_arguments() {
        assert_eq!(shorten("<Vec<u32> as Drop>::drop"), "Vec<u32>::drop");
        assert_eq!(shorten("<Vec<<I as Iterator>::Item> as Drop>::drop"), "Vec<<I as Iterator>::Item>::drop");
    }
}
