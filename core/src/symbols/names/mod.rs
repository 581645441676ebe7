//! From a symbol to the name that the programmer wrote.

mod d;
mod ocaml;

use std::fmt::{self, Write};

use cpp_demangle::{DemangleOptions, ParseOptions};

use crate::binary::MAX_NAME;
use crate::profile::FunctionName;

/// Deep enough for expression templates, and shallow enough for a WASM stack.
const MAX_NESTING: u32 = 256;

/// What compilers, linkers and BOLT append to the copies and parts of a function.
const COPY_SUFFIXES: [&str; 13] = [
    "cold",
    "warm",
    "part",
    "__part",
    "isra",
    "constprop",
    "clone",
    "specialized",
    "llvm",
    "lto_priv",
    "localalias",
    "__uniq",
    "org",
];

/// Whose conventions a module's symbols follow.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Spelling {
    Linker,
    /// Dots belong to the name, so `main.cold` is a function of its own.
    Go,
    /// A JIT compiler's labels, which may be any text.
    Verbatim,
}

/// Demangles a symbol, and drops what is no part of the function's name.
pub fn function_name(symbol: &str) -> FunctionName {
    spell(symbol, Spelling::Linker)
}

/// The same for a name that another tool has demangled. One that knows only C++ leaves Rust's hash and escapes in.
pub fn printed_name(name: &str) -> FunctionName {
    let hash = name.rsplit_once("::h").map(|(_, hash)| hash);
    if !hash.is_some_and(|hash| hash.len() == 16 && hash.bytes().all(|c| c.is_ascii_hexdigit())) {
        return function_name(name);
    }
    let parts: String = name.split("::").map(|part| format!("{}{part}", part.len())).collect();
    match rust(&format!("_ZN{parts}E")) {
        Some((name, signature)) => FunctionName::Known { name, signature },
        None => function_name(&name[..name.len() - "::h".len() - 16]),
    }
}

pub(super) fn is_mangled(symbol: &str) -> bool {
    symbol.starts_with("_Z") || symbol.starts_with("_R") || d::is_mangled(symbol)
}

pub(super) fn as_it_is(symbol: &str) -> FunctionName {
    FunctionName::Known { name: bounded(|text| text.write_str(symbol)).unwrap_or_default(), signature: None }
}

pub(super) fn spell(symbol: &str, spelling: Spelling) -> FunctionName {
    let (symbol, stub) = symbol.strip_suffix("@plt").map_or((symbol, ""), |target| (target, "@plt"));
    let demangled = match symbol.get(..2) {
        Some("_Z" | "_R") => rust(symbol).or_else(|| cpp(symbol)),
        Some("_D") => d::demangle(symbol),
        _ if spelling == Spelling::Linker => ocaml::demangle(symbol).map(|name| (name, None)),
        _ => None,
    };
    let (name, signature) = demangled.unwrap_or_else(|| {
        let plain = match spelling {
            Spelling::Linker => without_copy_suffixes(symbol),
            Spelling::Go => symbol.strip_suffix(".abi0").unwrap_or(symbol),
            Spelling::Verbatim => symbol,
        };
        (bounded(|text| text.write_str(plain)).unwrap_or_default(), None)
    });
    FunctionName::Known { name: name + stub, signature: signature.map(|signature| signature + stub) }
}

/// What the symbols of all the functions of one name have in common.
pub(super) fn stem(symbol: &str) -> &str {
    without_copy_suffixes(without_number(symbol))
}

/// Link-time optimization numbers the statics that would clash, and OCaml numbers every function.
pub(super) fn without_number(symbol: &str) -> &str {
    ocaml::without_stamp(symbol.split(".lto_priv.").next().unwrap_or(symbol))
}

fn without_copy_suffixes(symbol: &str) -> &str {
    let is_suffix = |part: &str| COPY_SUFFIXES.contains(&part) || part.bytes().all(|c| c.is_ascii_digit());
    match symbol.split_once('.') {
        Some((name, suffixes)) if !name.is_empty() && suffixes.split('.').all(is_suffix) => name,
        _ => symbol,
    }
}

fn rust(symbol: &str) -> Option<(String, Option<String>)> {
    let end = if symbol.starts_with("_R") {
        symbol.find('.').unwrap_or(symbol.len())
    } else {
        // Only its closing hash tells the legacy scheme from C++.
        let mut ends = symbol.rmatch_indices("17h").map(|(start, _)| start + "17h".len() + 16);
        ends.find(|&end| symbol.as_bytes().get(end) == Some(&b'E'))? + 1
    };
    let demangled = rustc_demangle::try_demangle(&symbol[..end]).ok()?;
    Some((bounded(|text| write!(text, "{demangled:#}"))?, None))
}

fn cpp(symbol: &str) -> Option<(String, Option<String>)> {
    let mangled = symbol.split('.').next()?;
    let parsing = ParseOptions::default().recursion_limit(MAX_NESTING);
    // A return type or parameter that the demangler does not understand is left as a tail.
    let (parsed, tail) = cpp_demangle::Symbol::with_tail_and_options(mangled, &parsing).ok()?;
    let print = |options| bounded(|text| parsed.structured_demangle(text, &options)).map(without_abi_tags);
    let options = DemangleOptions::new().no_return_type().recursion_limit(MAX_NESTING);
    let mut name = print(options.no_params())?;
    // The members of local classes keep their qualifiers even without parameters.
    for qualifier in [" &&", " &", " volatile", " const"] {
        name.truncate(name.strip_suffix(qualifier).unwrap_or(&name).len());
    }
    Some((name, tail.is_empty().then(|| print(options)).flatten()))
}

fn without_abi_tags(mut name: String) -> String {
    while let Some(start) = name.rfind("[abi:")
        && let Some(length) = name[start..].find(']')
    {
        name.replace_range(start..=start + length, "");
    }
    name
}

/// Collects what `print` writes, and stops it at the limit: a short symbol can expand exponentially.
fn bounded(print: impl FnOnce(&mut Bounded) -> fmt::Result) -> Option<String> {
    let mut output = Bounded { text: String::new(), is_cut: false };
    (print(&mut output).is_ok() || output.is_cut).then_some(output.text)
}

struct Bounded {
    text: String,
    is_cut: bool,
}

impl Write for Bounded {
    fn write_str(&mut self, more: &str) -> fmt::Result {
        if !self.is_cut {
            let room = MAX_NAME - self.text.len();
            self.text.push_str(&more[..more.floor_char_boundary(room)]);
            self.is_cut = more.len() > room;
            self.text.extend(self.is_cut.then_some('…'));
        }
        if self.is_cut { Err(fmt::Error) } else { Ok(()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parts(symbol: &str) -> (String, Option<String>) {
        let FunctionName::Known { name, signature } = function_name(symbol) else { unreachable!() };
        (name, signature)
    }

    #[test]
    fn names() {
        for (symbol, name) in [
            ("parse.part.0.cold", "parse"),
            ("parse.constprop.0.isra.0", "parse"),
            ("parse.llvm.12345678", "parse"),
            ("parse.__uniq.123.cold.1", "parse"),
            ("main._omp_fn.0", "main._omp_fn.0"),
            ("_Zebra", "_Zebra"),
            ("_ZN2ns3runIiEEvT_.isra.0.cold", "ns::run<int>"),
            ("_ZN2ns4nameB5cxx11Ev", "ns::name"),
            ("_ZZ4mainENKUliE_clEi", "main::{lambda(int)#1}::operator()"),
            ("_Znwm@plt", "operator new@plt"),
            ("_ZN3app4spin17h0123456789abcdefE.llvm.42", "app::spin"),
            (
                "_ZN3app4main28_$u7b$$u7b$closure$u7d$$u7d$17h0123456789abcdefE.cold.1",
                "app::main::{{closure}}",
            ),
            ("_RNvCs1234_3app4spin.cold", "app::spin"),
            // The demangler cannot read the expression in this return type.
            ("_Z4swapIcENSt9enable_ifIXsrSt6__and_IJSt6__not_IT_EEE5valueEvE4typeERS3_S8_", "swap<char>"),
            ("camlWork__$2b$21_81", "Work.+!"),
            ("camlStdlib__List__map_236", "Stdlib.List.map"),
            ("camlStdlib__List.sha_256_17", "Stdlib.List.sha_256"),
            ("camlWork___private_9", "Work._private"),
            ("camlWork.fun_412", "Work.fun_412"),
            ("camlWork__entry", "Work.entry"),
            ("camlWork__bad$zz_1", "camlWork__bad$zz_1"),
            ("caml_apply2", "caml_apply2"),
            ("camlCase_2", "camlCase_2"),
            ("_Dmain", "D main"),
            ("_D4work4spinFmZv.part.0", "work.spin"),
            ("_D4work5outerFiZ5innerMFNaZv", "work.outer.inner"),
            ("_D4work__T3sayVAyaa4_2f616461ZQuFZv", "work.say"),
            ("_DThn16_4work4Grid4drawMFZv", "thunk to work.Grid.draw"),
            ("_DTi16_D4work4Grid4drawMFZv", "thunk to work.Grid.draw"),
            ("_D3Dengine", "_D3Dengine"),
            ("_DYNAMIC", "_DYNAMIC"),
        ] {
            assert_eq!(parts(symbol).0, name);
        }
    }

    #[test]
    fn only_languages_with_overloads_have_signatures() {
        assert_eq!(parts("_ZNK1A3getEPKc.cold").1.as_deref(), Some("A::get(char const*) const"));
        assert_eq!(parts("_ZN3app4spin17h0123456789abcdefE").1, None);
        let signature = parts("_D4work4Grid3getMxFKSQtQqHAyaiG4dZi").1;
        assert_eq!(
            signature.as_deref(),
            Some("work.Grid.get(ref work.Grid, int[immutable(char)[]], double[4]) const")
        );
    }

    #[test]
    fn a_d_type_that_holds_itself_costs_only_the_signature() {
        assert_eq!(parts("_D1fFAQbZv"), ("f".into(), None));
    }

    proptest::proptest! {
        #[test]
        fn no_symbol_makes_a_demangler_panic(symbol in "(_D[1-3]|camlA)(__T|_D|[0-3]a|Q[a-k]|[FZMSTVAHNie$_.é]){0,40}") {
            assert!(parts(&symbol).0.len() <= MAX_NAME);
        }
    }

    #[test]
    fn an_exponential_name_is_cut() {
        // Each parameter holds the one before it twice.
        let doubling: String = ('0'..='9').chain('A'..='Z').map(|id| format!("S_IS{id}_S{id}_E")).collect();
        let signature = parts(&format!("_Z1f1pIiiE{doubling}")).1.unwrap();
        assert!(signature.ends_with('…') && signature.len() <= MAX_NAME + '…'.len_utf8());
    }
}
