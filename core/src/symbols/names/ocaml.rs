//! OCaml's symbols: `caml`, the modules and the function, and a number that makes the symbol unique.

/// `camlWork__$2b$21_81` is `Work.+!`. Since OCaml 5.1, a dot comes before the function.
pub fn demangle(symbol: &str) -> Option<String> {
    let path = path(without_stamp(symbol))?.replace("__", ".");
    let mut parts = path.split('$');
    let mut name = parts.next()?.as_bytes().to_vec();
    for part in parts {
        let (code, rest) = part.split_at_checked(2)?;
        name.push(u8::from_str_radix(code, 16).ok()?);
        name.extend(rest.bytes());
    }
    String::from_utf8(name).ok()
}

/// The number changes with each edit, but is all that names an anonymous function. Other symbols stay whole.
pub fn without_stamp(symbol: &str) -> &str {
    let Some((name, stamp)) = symbol.rsplit_once('_') else { return symbol };
    let is_anonymous = name.ends_with("__fun") || name.ends_with(".fun");
    if stamp.parse::<u32>().is_ok() && path(name).is_some() && !is_anonymous { name } else { symbol }
}

/// The runtime's C functions begin with `caml_`, and are not mangled.
fn path(symbol: &str) -> Option<&str> {
    let path = symbol.strip_prefix("caml")?;
    (path.starts_with(|c: char| c.is_ascii_uppercase()) && (path.contains("__") || path.contains('.')))
        .then_some(path)
}
