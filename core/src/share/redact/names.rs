//! What may stay of a function's name: the function, and the name of its file.
//!
//! A JIT's label or an imported frame can be any text, so only what reads as one of those is taken from it.

use super::file_name;

const SEPARATORS: [char; 2] = ['/', '\\'];
const CUT: &str = "…";
/// Beside letters and digits, what the names of functions are made of.
const PUNCTUATION: &str = "_:.,;<>()[]{}*&~^+-$#!?|%` ";

/// Words that a function's name follows: return types, and JavaScript's, Ruby's and C++'s prefixes.
const LEADING_WORDS: &str = "void bool boolean char byte short int long float double signed unsigned auto const \
    int32 int64 uint32 uint64 string object class valuetype instance static get set async block in operator \
    virtual non-virtual thunk to";
const TRAILING_WORDS: &str = "const volatile & && (library) [inlined] (inlined)";
const CODE_FILE_ENDINGS: &str = "c cc cpp cxx h hh hpp rs go py pyx js mjs cjs jsx ts tsx wasm rb lua php java kt \
    scala clj cs fs ex exs erl jl pl ml hs swift zig dart R dll exe so";

/// With `is_symbol`, a compiler wrote the name, and only a path in it is suspect.
pub fn rebuilt(name: &str, is_symbol: bool) -> String {
    let name = without_folders_of_unnamed_types(name.trim());
    let is_part_of_name = |at| is_slash_of_name(&name, at, is_symbol);
    if is_symbol && name.match_indices(SEPARATORS).all(|(at, _)| is_part_of_name(at)) {
        return name;
    }
    // V8 labels a compiled regular expression with its text.
    if name.starts_with("RegExp:") || name.starts_with("RegExp.>") {
        return format!("RegExp {CUT}");
    }
    let function = leading_function(&name[..end_of_code(&name, is_part_of_name)]);
    let rest = &name[function.len()..];
    match file_at_end(rest, name.contains(' ')) {
        _ if rest.is_empty() => name.clone(),
        Some(file) if function.is_empty() || function.ends_with(':') => format!("{function}{file}"),
        Some(file) if rest.ends_with(')') => format!("{function} ({file})"),
        Some(file) => format!("{function} {file}"),
        None => format!("{function} {CUT}").trim_start().into(),
    }
}

/// clang names a type that has no name by its place: `(lambda at src/a.cpp:3:4)`.
fn without_folders_of_unnamed_types(name: &str) -> String {
    let mut parts = name.split(" at ");
    let mut kept = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let is_type = ["(lambda", "(unnamed", "(anonymous"].iter().any(|start| kept.contains(start));
        // A folder's name may hold anything, but only the place ends in a column and a bracket.
        let ends = part.match_indices(')').map(|(at, _)| at);
        let end = ends.into_iter().find(|&at| is_place(&part[..at])).filter(|_| is_type);
        kept += " at ";
        kept += &end.map_or(part.into(), |end| format!("{}{}", file_name(&part[..end]), &part[end..]));
    }
    kept
}

fn is_place(text: &str) -> bool {
    text.rsplit_once(':').is_some_and(|(_, number)| number.parse::<u32>().is_ok())
}

/// Whether the separator at `at` is C++'s operator, or lies in the package of a Go or Java name.
fn is_slash_of_name(name: &str, at: usize, is_symbol: bool) -> bool {
    let is_in_path = |c: char| c.is_alphanumeric() || "/\\_.-%$;~+".contains(c);
    let start = name[..at].trim_end_matches(is_in_path).len();
    let path = &name[start..name.len() - name[at..].trim_start_matches(is_in_path).len()];
    let is_alone = name[..start].is_empty() || !name[..start].ends_with(' ') || is_symbol;
    let last = file_name(path);
    let Some((owner, member)) = last.split_once('.').or(last.split_once(';')) else {
        return path == "operator/";
    };
    // `http.serve` could as well be a file. A type's name, or an ending that no file has, rules that out.
    let could_be_file = (1..=5).contains(&member.len())
        && member.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit())
        && !owner.starts_with(char::is_uppercase);
    is_alone
        && path.starts_with(char::is_alphanumeric)
        && !path.contains('\\')
        && !is_code_file(last)
        && (is_symbol || !could_be_file)
}

/// Where the text stops being made of what names are made of. No bracket is left open, and no path begun.
fn end_of_code(name: &str, is_slash_of_name: impl Fn(usize) -> bool) -> usize {
    let mut brackets = Brackets::default();
    for (at, c) in name.char_indices() {
        let is_code = match c {
            '/' | '\\' => is_slash_of_name(at),
            '=' => brackets.is_in_arguments() || name[..at].contains("operator") || at + 1 == name.len(),
            '\'' => brackets.is_in_arguments(),
            '@' => name[at..].starts_with("@plt") || name[at..].trim_start_matches('@').starts_with("GLIBC"),
            _ => c.is_alphanumeric() || PUNCTUATION.contains(c),
        };
        match brackets.outermost {
            _ if is_code => brackets.pass(name, at, c),
            Some((opened, _)) => return opened,
            None if SEPARATORS.contains(&c) => return start_of_path(name, at),
            None => return at,
        }
    }
    brackets.outermost.map_or(name.len(), |(opened, _)| opened)
}

/// A drive or a URL's scheme is part of the path, and the `main:` of `py::main:/app.py` is not.
fn start_of_path(name: &str, separator: usize) -> usize {
    let start = |text: &str| text.rfind([' ', ':']).map_or(0, |at| at + 1);
    match name[..separator].strip_suffix(':') {
        Some(before)
            if name[separator..].starts_with("//")
                || before.len() - start(before) == 1 && !before.contains(':') =>
        {
            start(before)
        }
        _ => start(&name[..separator]),
    }
}

/// The words of `code` that make up a function's name. Of a command line, that is the program alone.
fn leading_function(code: &str) -> &str {
    let mut brackets = Brackets::default();
    let mut ends = Vec::new();
    for (at, c) in code.trim_end().char_indices() {
        ends.extend((c == ' ' && brackets.outermost.is_none()).then_some(at));
        brackets.pass(code, at, c);
    }
    ends.push(code.trim_end().len());
    let word =
        |index: usize| code[index.checked_sub(1).map_or(0, |before| ends[before] + 1)..ends[index]].trim();
    // V8 writes `JS:~get length`.
    let leads = |index| {
        is_among(word(index).rsplit([':', '~', '*', '^', '+']).next().unwrap_or_default(), LEADING_WORDS)
    };
    let is_type = |index| leads(index) || word(index).starts_with('[') || word(index).contains(['.', ':']);
    let is_method =
        |index| word(index).contains("::") || word(index).contains('.') && word(index).contains('(');
    let is_option = |index| word(index).starts_with(['-', ':']);

    let mut after_types =
        (1..ends.len()).take_while(|&index| !is_option(index) && (index == 1 || is_type(index - 1)));
    let mut last = after_types.find(|&index| is_method(index) && !word(index).starts_with('(')).unwrap_or(0);
    while last + 1 < ends.len()
        && (leads(last) && word(last + 1).starts_with(char::is_alphabetic)
            || is_among(word(last + 1), TRAILING_WORDS))
    {
        last += 1;
    }
    &code[..ends[last]]
}

/// The file's name with what follows it, as in `app.js:12:3`. Among several words, only its ending shows it to be one.
fn file_at_end(rest: &str, has_words: bool) -> Option<&str> {
    let last = rest.trim_end_matches([')', ']']).rsplit(['/', '\\', ' ', '(']).next()?;
    let is_plain =
        last.chars().all(|c| c.is_alphanumeric() || "_-+.:!$<>".contains(c)) && !last.starts_with('-');
    let is_lone_path = !has_words && rest.contains(SEPARATORS) && !rest.contains("://") && !last.is_empty();
    (is_plain && (is_code_file(last) || is_lone_path)).then_some(last)
}

fn is_code_file(text: &str) -> bool {
    let file = text.split([':', '!', '+']).next().unwrap_or_default();
    file.contains(".so.")
        || file.rsplit_once('.').is_some_and(|(_, ending)| is_among(ending, CODE_FILE_ENDINGS))
}

fn is_among(word: &str, words: &str) -> bool {
    words.split(' ').any(|known| known == word)
}

/// Follows how deep in brackets a text is.
#[derive(Default)]
struct Brackets {
    depth: usize,
    /// Where the outermost that is still open stands, and which it is.
    outermost: Option<(usize, char)>,
}

impl Brackets {
    fn pass(&mut self, text: &str, at: usize, c: char) {
        let is_operator = || text[..at].trim_end_matches(['<', '>', '=']).ends_with("operator");
        match c {
            '<' | '>' if is_operator() || text[..at].ends_with('-') => {}
            '<' | '(' | '[' | '{' => {
                self.depth += 1;
                self.outermost.get_or_insert((at, c));
            }
            '>' | ')' | ']' | '}' if self.depth > 1 => self.depth -= 1,
            '>' | ')' | ']' | '}' => *self = Brackets::default(),
            _ => {}
        }
    }

    /// Of a template or a generic function.
    fn is_in_arguments(&self) -> bool {
        matches!(self.outermost, Some((_, '<')))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_names_of_functions_stay_whole() {
        for name in [
            "parse",
            "memcpy@plt",
            "[not yet started]",
            "libc.so.6 (library)",
            "std::vector<int, std::allocator<int> >::push_back(int const&) const",
            "void std::sort<int*>(int*, int*)",
            "std::string app::name",
            "(anonymous namespace)::run",
            "operator new(unsigned long)",
            "Ratio::operator/=",
            "Key<int>::operator<",
            "Ptr<Node>::operator->",
            "non-virtual thunk to Shape::area()",
            "<Map<I, F> as Iterator<Item = &'a u8>>::next::{{closure}}",
            "net/http.(*conn).serve",
            "encoding/json.Marshal",
            "java/lang/Thread.run",
            "Ljava/lang/String;::hashCode",
            "java.lang.String com.acme.Shop.name(int, java.lang.String)",
            "instance class System.String [Shop] Shop.Cart::Name(int32)[QuickJitted]",
            "libc.so.6`malloc",
            "f (a.py:3)",
            "JS:~get length a.js:1:2",
            "計算",
        ] {
            assert_eq!([rebuilt(name, false), rebuilt(name, true)], [name; 2]);
        }
        assert_eq!(rebuilt("compress/flate.load", true), "compress/flate.load");
    }

    #[test]
    fn of_other_text_only_the_function_and_the_file_stay() {
        for (name, expected) in [
            ("JS:*fib /home/ada/my work/app.js:1:2", "JS:*fib app.js:1:2"),
            ("JS:~run file:///home/ada/app.mjs:3:1", "JS:~run app.mjs:3:1"),
            ("JS:~run https://ada.example/app.js?key=ada:3:1", "JS:~run …"),
            ("py::main:/home/ada lovelace/app.py", "py::main:app.py"),
            ("py::f:/home/ada/app.py", "py::f:app.py"),
            ("f (ada/a.py:3)", "f (a.py:3)"),
            ("f (ada lovelace/x.notebook_cell:3)", "f …"),
            ("ada/a.py:f:3", "a.py:f:3"),
            ("block in each - /home/ada/a.rb:3", "block in each a.rb:3"),
            (r"f (C:\Users\ada\a.py:3)", "f (a.py:3)"),
            (r"C:\Users\ada lovelace\app.exe!main", "app.exe!main"),
            ("/home/ada/bin/app", "app"),
            ("ada/app.bin", "app.bin"),
            ("/home/ada lovelace/app --ada", "…"),
            ("python3 app.py --password=ada", "python3 …"),
            ("mysql ada -p", "mysql …"),
            ("curl ada.example:8080", "curl …"),
            ("https://ada.example", "…"),
            ("TOKEN=ada ./app", "TOKEN …"),
            (r#"process 7:"python ada.py --ada""#, "process …"),
            ("thread (7): ada", "thread …"),
            ("sshd: ada@pts/0", "sshd: …"),
            (r#"eval("ada")"#, "eval …"),
            ("RegExp:^ada$", "RegExp …"),
            ("RegExp.> src: 'ada' flags: ''", "RegExp …"),
            ("sort<(lambda at ada (old)/src/a.cpp:3:4)>", "sort<(lambda at a.cpp:3:4)>"),
        ] {
            assert_eq!(rebuilt(name, false), expected);
            assert_eq!(rebuilt(expected, false), expected);
        }
        let signature = "f((unnamed struct at /ada/a.c:1:2), (lambda at ../ada/b.cpp:3:4))";
        assert_eq!(rebuilt(signature, true), "f((unnamed struct at a.c:1:2), (lambda at b.cpp:3:4))");
        assert_eq!(rebuilt("call<{closure@ada/main.rs:3:4}>", true), "call …");
    }
}
