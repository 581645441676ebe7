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
    virtual non-virtual thunk to rescue ensure";
const TRAILING_WORDS: &str = "const volatile & && (library) [inlined] (inlined)";
const CODE_FILE_ENDINGS: &str = "c cc cpp cxx h hh hpp rs go py pyx js mjs cjs jsx ts tsx wasm rb lua php java kt \
    scala clj cs fs ex exs erl jl pl ml hs swift zig dart R dll exe so";

/// Where the packages of Java and of Go's standard library begin. Other Go packages begin with a domain.
const PACKAGE_ROOTS: &str = "java javax jdk sun com org io net scala kotlin archive compress container crypto \
    database encoding go hash html image internal log math mime os path regexp runtime sync text unicode";
/// No function has more slashes than this, and each costs a pass over its name.
const MOST_SLASHES: usize = 256;

/// With `is_symbol`, a compiler wrote the name, and only a path in it is suspect.
pub fn rebuilt(name: &str, is_symbol: bool) -> String {
    if name.matches(SEPARATORS).count() + name.matches(" at ").count() > MOST_SLASHES {
        return CUT.into();
    }
    // A D symbol that could not be demangled spells out the strings among its template arguments.
    if let Some((start, _)) = name.split_once("__T").filter(|(_, arguments)| arguments.contains("VAy")) {
        return rebuilt(start, is_symbol) + CUT;
    }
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

/// Python code that is made at run time can have any text for its file's name, such as its own source.
pub fn is_python_file(path: &str) -> bool {
    let is_plain = |name: &str| name.chars().all(|c| c.is_alphanumeric() || "_-.".contains(c));
    match path.strip_prefix("<frozen ").and_then(|rest| rest.strip_suffix('>')) {
        Some(module) => is_plain(module),
        None => is_among(path, "<string> <stdin>") || is_plain(file_name(path)) && path.ends_with(".py"),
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

/// Whether the separator at `at` belongs to a function's name, and to no path.
fn is_slash_of_name(name: &str, at: usize, is_symbol: bool) -> bool {
    let is_in_path = |c: char| c.is_alphanumeric() || "/\\_.-%$;~+".contains(c);
    let (before, after) =
        (name[..at].trim_end_matches(is_in_path), name[at..].trim_start_matches(is_in_path));
    let path = &name[before.len()..name.len() - after.len()];
    let (first, last) = (path.split(SEPARATORS).next().unwrap_or_default(), file_name(path));
    if path.contains('\\') {
        // PHP's `App\Http\Kernel::handle`.
        return after.starts_with("::") && path.split('\\').all(|part| part.starts_with(char::is_uppercase));
    }
    // Erlang's and Elixir's `map/2`.
    let is_arity = !first.is_empty() && after.is_empty() && path[first.len() + 1..].parse::<u8>().is_ok();
    // OCaml's `Ratio.+/` and `Path.//`.
    let is_operator = |(module, signs): (&str, &str)| {
        !module.contains('/')
            && signs.chars().all(|c| c.is_ascii_punctuation())
            && !after.contains(char::is_alphanumeric)
    };
    if path == "operator/" || is_arity || is_symbol && path.rsplit_once('.').is_some_and(is_operator) {
        return true;
    }
    let Some((_, member)) = last.split_once(['.', ';']) else { return false };
    let is_package = is_symbol
        || first.contains('.')
        || is_among(first.trim_start_matches('L'), PACKAGE_ROOTS)
        || member.starts_with(char::is_uppercase)
        || member.is_empty() && after.starts_with('(');
    is_package && path.starts_with(char::is_alphanumeric) && !is_code_file(last)
}

/// Where the text stops being made of what names are made of. No bracket is left open, and no path begun.
fn end_of_code(name: &str, is_slash_of_name: impl Fn(usize) -> bool) -> usize {
    let mut brackets = Brackets::default();
    for (at, c) in name.char_indices() {
        let is_code = match c {
            '/' | '\\' => is_slash_of_name(at),
            '=' => brackets.is_in_arguments() || is_in_operator(name, at) || at + 1 == name.len(),
            '\'' => brackets.is_in_arguments(),
            '"' => name[at..].starts_with("\"C\"") || name[..at].ends_with("\"C"),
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
    let words = words(code.trim_end());
    let word = |index: usize| words[index].trim();
    // A method may follow its return type, and in .NET that takes several words.
    let may_follow_types =
        |&index: &usize| !is_option(word(index)) && (index == 1 || is_type(word(index - 1)));
    let mut last = (1..words.len()).take_while(may_follow_types).find(|&it| is_method(word(it))).unwrap_or(0);
    while last + 1 < words.len() && belong_together(word(last), word(last + 1)) {
        last += 1;
    }
    if last == 0 && (is_remark(word(0)) || is_host(word(0))) {
        return "";
    }
    &code[..words[..=last].iter().map(|word| word.len()).sum()]
}

/// Split before each space outside brackets. There is at least one.
fn words(code: &str) -> Vec<&str> {
    let (mut words, mut start, mut brackets) = (Vec::new(), 0, Brackets::default());
    for (at, c) in code.char_indices() {
        if c == ' ' && brackets.outermost.is_none() {
            words.push(&code[start..at]);
            start = at;
        }
        brackets.pass(code, at, c);
    }
    words.push(&code[start..]);
    words
}

fn belong_together(word: &str, next: &str) -> bool {
    // Ruby writes `block (2 levels) in run`.
    let is_nesting = |word: &str| word.ends_with(" levels)");
    (leads(word) || is_nesting(word)) && (next.starts_with(char::is_alphabetic) || is_nesting(next))
        || is_among(next, TRAILING_WORDS)
}

/// V8 writes `JS:~get length`.
fn leads(word: &str) -> bool {
    is_among(word.rsplit([':', '~', '*', '^', '+']).next().unwrap_or_default(), LEADING_WORDS)
}

fn is_type(word: &str) -> bool {
    leads(word) || word.starts_with('[') || word.contains(['.', ':'])
}

fn is_method(word: &str) -> bool {
    !word.starts_with('(') && (word.contains("::") || word.contains('('))
}

fn is_option(word: &str) -> bool {
    word.starts_with(['-', ':'])
}

/// Words in brackets, unless they are as few and as plain as those of `[other code]`.
fn is_remark(word: &str) -> bool {
    let Some(inner) = word.strip_prefix(['[', '(']).and_then(|rest| rest.strip_suffix([']', ')'])) else {
        return false;
    };
    let is_plain = inner.split(' ').count() <= 4 && inner.chars().all(|c| c.is_ascii_lowercase() || c == ' ');
    inner.contains(' ') && !inner.contains(")::") && !is_plain
}

/// `db.example.com:5432`, where `main.work:12` is a function and a line.
fn is_host(word: &str) -> bool {
    is_place(word)
        && word.matches('.').count() > 1
        && !word.contains(char::is_uppercase)
        && !is_code_file(word)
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

/// Whether the sign at `at` is part of a name such as `operator<<=`.
fn is_in_operator(name: &str, at: usize) -> bool {
    let before = &name[name.floor_char_boundary(at.saturating_sub("operator<<".len()))..at];
    before.trim_end_matches(|c: char| "<>=!+-*/%^&|".contains(c)).ends_with("operator")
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
        match c {
            '<' | '>' if is_in_operator(text, at) || text[..at].ends_with('-') => {}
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
    fn a_string_in_a_mangled_d_template_is_cut() {
        assert_eq!(rebuilt("work.__T3sayVAyaa4_2f616461Z.say", true), "work.…");
    }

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
            "github.com/acme/shop/cart.parse",
            "compress/flate.load",
            "void com.acme.App$$Lambda$1/0x0000000800c03000.run()",
            "com/acme/App$$Lambda$12/0x0000000800c03000.run",
            "Elixir.Enum.map/2",
            "lists:map/2",
            "Shape make<int>(int)",
            "block (2 levels) in run",
            r#"<extern "C" fn() as Call>::call"#,
            r"App\Http\Kernel::handle",
            "Flags::operator|=",
        ] {
            assert_eq!([rebuilt(name, false), rebuilt(name, true)], [name; 2]);
        }
        for symbol in
            ["shop/cart.load", "Work.+!", "Ratio.+/", "Path.//", "D main", "a.f(ref int[a.K]*) const"]
        {
            assert_eq!(rebuilt(symbol, true), symbol);
        }
        assert!(!rebuilt("Work.anon_fn[ada/work.ml:3,4--20]", true).contains("ada"));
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
            ("Users/ada/Report.pdf", "Report.pdf"),
            ("home/ada/job.groovy:run:3", "job.groovy:run:3"),
            ("f(home/ada/Main.java)", "f (Main.java)"),
            ("[sh -c curl ada]", "…"),
            ("db.ada.example:5432", "…"),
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
