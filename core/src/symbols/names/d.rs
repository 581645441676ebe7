//! D's symbols, by the grammar in the language's ABI.
//!
//! The arguments of templates are read but never shown: they run to pages, and may hold any string.

use crate::binary::MAX_NAME;

/// Back references can form circles, so one symbol gets this many steps, nested at most this deep.
const MAX_STEPS: u32 = 20_000;
const MAX_DEPTH: u32 = 200;

/// The types that are mangled as the letters `a` to `w`.
const BASIC_TYPES: &str = "char bool creal double real float byte ubyte int ireal uint long ulong typeof(null) \
    ifloat idouble cfloat cdouble short ushort wchar void dchar";
const MODIFIERS: [(&str, &str); 4] = [("x", "const"), ("y", "immutable"), ("O", "shared"), ("Ng", "inout")];
const STORAGE_CLASSES: [(&str, &str); 6] =
    [("M", ""), ("Nk", ""), ("I", "in "), ("J", "out "), ("K", "ref "), ("L", "lazy ")];
const CALLING_CONVENTIONS: [char; 5] = ['F', 'U', 'W', 'R', 'Y'];

pub fn is_mangled(symbol: &str) -> bool {
    let rest = symbol.strip_prefix("_DThn").or(symbol.strip_prefix("_DTi")).or(symbol.strip_prefix("_D"));
    rest.is_some_and(|rest| rest.starts_with(is_digit))
}

/// The qualified name, and the same with its parameters.
pub fn demangle(symbol: &str) -> Option<(String, Option<String>)> {
    let text = symbol.split('.').next()?;
    if text == "_Dmain" {
        return Some(("D main".into(), None));
    }
    // A call through an interface passes one of these, as ldc and gdc spell them.
    if let Some(thunk) = text.strip_prefix("_DThn").or(text.strip_prefix("_DTi")) {
        let target = thunk.trim_start_matches(is_digit).strip_prefix('_')?;
        let target =
            Some(target.strip_prefix('D').unwrap_or(target)).filter(|it| it.starts_with(is_digit))?;
        return Some((format!("thunk to {}", demangle(&format!("_D{target}"))?.0), None));
    }
    let mut parser = is_mangled(text).then_some(Parser { text, at: 0, steps: 0, depth: 0, skips: true })?;
    let (name, end_of_name) = parser.mangled_name()?;
    if parser.at < text.len() {
        return None;
    }
    let parameters = Parser { at: end_of_name, steps: 0, skips: false, ..parser }.method();
    let signature = parameters.map(|parameters| format!("{name}{parameters}"));
    Some((name, signature))
}

struct Parser<'a> {
    text: &'a str,
    at: usize,
    steps: u32,
    depth: u32,
    /// Types need only be passed over, so references to them are not followed.
    skips: bool,
}

impl<'a> Parser<'a> {
    /// Also says where its type begins.
    fn mangled_name(&mut self) -> Option<(String, usize)> {
        self.expect("_D")?;
        let (name, end) = (self.qualified_name()?, self.at);
        // A few names in D's own library are mangled by hand, without a type.
        if !self.rest().is_empty() && !self.eat("Z") {
            self.eat("M");
            self.data_type()?;
        }
        Some((name, end))
    }

    fn qualified_name(&mut self) -> Option<String> {
        let mut name = String::new();
        loop {
            let part = self.step(Self::symbol_name)?;
            // These only number the scopes within a function.
            if !part.is_empty() && !part.starts_with("__S") {
                name.extend([if name.is_empty() { "" } else { "." }, &part]);
            }
            // A function's parameters are part of the name only if something is nested in it.
            let end = self.at;
            if !self.is_at_name() && (self.skipping(Self::method).is_none() || !self.is_at_name()) {
                self.at = end;
                return Some(name);
            }
            if name.len() > MAX_NAME {
                return None;
            }
        }
    }

    fn symbol_name(&mut self) -> Option<String> {
        if !self.eat("__T") && !self.eat("__U") {
            return self.identifier().map(str::to_owned);
        }
        let name = self.identifier()?.to_owned();
        while !self.eat("Z") {
            self.skipping(Self::template_argument)?;
        }
        // Most templates hold one function or type, of their own name.
        let (end, member) = (self.at, self.identifier());
        if member != Some(&name) {
            self.at = end;
        }
        Some(name)
    }

    fn identifier(&mut self) -> Option<&'a str> {
        if self.rest().starts_with('Q') {
            let at = self.reference()?;
            return Parser { at, ..*self }.counted();
        }
        if self.eat("0") { Some("") } else { self.counted() }
    }

    fn template_argument(&mut self) -> Option<String> {
        self.eat("H");
        match self.next()? {
            'T' => self.data_type(),
            'V' => {
                let is_map = self.target().trim_start_matches(['x', 'y', 'O']).starts_with('H');
                self.data_type()?;
                self.value(is_map)
            }
            'S' if self.rest().starts_with("_D") => self.mangled_name().map(|(name, _)| name),
            'S' => self.qualified_name(),
            'X' => self.counted().map(str::to_owned),
            _ => None,
        }
    }

    fn value(&mut self, is_map: bool) -> Option<String> {
        match self.next()? {
            'n' | 'v' => {}
            'i' | 'N' => _ = self.take_while(is_digit),
            'e' => self.real()?,
            'c' => self.real().and(self.expect("c")).and(self.real())?,
            'a' | 'w' | 'd' => {
                let length = self.number()?.checked_mul(2)?;
                self.expect("_").and(self.take(length))?;
            }
            'A' | 'S' => {
                for _ in 0..self.number()?.checked_mul(if is_map { 2 } else { 1 })? {
                    self.step(|parser| parser.value(false))?;
                }
            }
            'f' => _ = self.mangled_name()?,
            _ => return None,
        }
        Some(String::new())
    }

    fn real(&mut self) -> Option<()> {
        if !["NAN", "INF", "NINF"].iter().any(|special| self.eat(special)) {
            self.take_while(|c| c == 'N' || c.is_ascii_hexdigit());
            self.expect("P")?;
            self.eat("N");
            self.number()?;
        }
        Some(())
    }

    /// The parameters of a function that may have a `this`, and then what qualifies that.
    fn method(&mut self) -> Option<String> {
        self.eat("M");
        let mut qualifiers = String::new();
        while let Some(modifier) = self.one_of(&MODIFIERS) {
            qualifiers.extend([" ", modifier]);
        }
        let is_referred_to = !self.skips && self.rest().starts_with('Q');
        Some(if is_referred_to { self.referred(Self::parameters) } else { self.parameters() }? + &qualifiers)
    }

    fn parameters(&mut self) -> Option<String> {
        self.next().filter(|convention| CALLING_CONVENTIONS.contains(convention))?;
        while self.rest().strip_prefix('N').is_some_and(|it| it.starts_with(|c| "abcdefijlm".contains(c))) {
            self.at += 2;
        }
        self.list()
    }

    fn list(&mut self) -> Option<String> {
        let mut list = String::new();
        while list.len() <= MAX_NAME {
            if let Some(close) = self.one_of(&[("Z", ""), ("X", "..."), ("Y", ", ...")]) {
                return Some(format!("({}{close})", list.trim_start_matches(", ")));
            }
            list += ", ";
            list.extend(std::iter::from_fn(|| self.one_of(&STORAGE_CLASSES)));
            list += &self.data_type()?;
        }
        None
    }

    fn data_type(&mut self) -> Option<String> {
        self.step(|parser| {
            if let Some(modifier) = parser.one_of(&MODIFIERS).or(parser.eat("Nh").then_some("__vector")) {
                return Some(format!("{modifier}({})", parser.data_type()?));
            }
            if let Some(name) = parser.one_of(&[("Nn", "noreturn"), ("zi", "cent"), ("zk", "ucent")]) {
                return Some(name.into());
            }
            if parser.rest().starts_with('Q') {
                return parser.referred(Self::data_type);
            }
            if parser.rest().starts_with(CALLING_CONVENTIONS) {
                let parameters = parser.parameters()?;
                return Some(parser.data_type()? + &parameters);
            }
            Some(match parser.next()? {
                'A' => parser.data_type()? + "[]",
                'P' => parser.data_type()? + "*",
                'D' => parser.data_type()? + " delegate",
                'G' => format!("{1}[{0}]", parser.take_while(is_digit), parser.data_type()?),
                'H' => format!("{1}[{0}]", parser.data_type()?, parser.data_type()?),
                'C' | 'S' | 'E' | 'T' | 'I' => parser.qualified_name()?,
                'B' => parser.list()?,
                letter => BASIC_TYPES.split(' ').nth((letter as usize).checked_sub('a' as usize)?)?.into(),
            })
        })
    }

    fn step(&mut self, parse: impl FnOnce(&mut Self) -> Option<String>) -> Option<String> {
        if self.steps >= MAX_STEPS || self.depth >= MAX_DEPTH {
            return None;
        }
        (self.steps, self.depth) = (self.steps + 1, self.depth + 1);
        let text = parse(self);
        self.depth -= 1;
        text.filter(|text| text.len() <= MAX_NAME)
    }

    fn skipping(&mut self, parse: fn(&mut Self) -> Option<String>) -> Option<String> {
        let skipped = std::mem::replace(&mut self.skips, true);
        let text = self.step(parse);
        self.skips = skipped;
        text
    }

    fn referred(&mut self, parse: fn(&mut Self) -> Option<String>) -> Option<String> {
        let target = self.reference()?;
        let after = std::mem::replace(&mut self.at, target);
        let text = if self.skips { Some(String::new()) } else { parse(self) };
        self.at = after;
        text
    }

    /// Reads `Q` and a distance in base 26, whose last digit is in lower case. Returns where that leads.
    fn reference(&mut self) -> Option<usize> {
        let start = self.at;
        self.expect("Q")?;
        let high = self.take_while(|c| c.is_ascii_uppercase()).chars();
        let distance = high.chain([self.next()?]).try_fold(0usize, |sum, letter| {
            sum.checked_mul(26)?.checked_add(letter.to_digit(36)?.checked_sub(10)? as usize)
        });
        start.checked_sub(distance?)
    }

    /// What follows, or what that refers to.
    fn target(&self) -> &'a str {
        Parser { ..*self }.reference().and_then(|at| self.text.get(at..)).unwrap_or(self.rest())
    }

    fn is_at_name(&self) -> bool {
        self.target().starts_with(is_digit)
            || self.rest().starts_with("__T")
            || self.rest().starts_with("__U")
    }

    fn counted(&mut self) -> Option<&'a str> {
        self.number().and_then(|length| self.take(length))
    }

    fn number(&mut self) -> Option<usize> {
        self.take_while(is_digit).parse().ok()
    }

    fn one_of(&mut self, codes: &[(&str, &'static str)]) -> Option<&'static str> {
        codes.iter().find(|(code, _)| self.eat(code)).map(|(_, meaning)| *meaning)
    }

    fn expect(&mut self, code: &str) -> Option<()> {
        self.rest().starts_with(code).then(|| self.at += code.len())
    }

    fn eat(&mut self, code: &str) -> bool {
        self.expect(code).is_some()
    }

    fn next(&mut self) -> Option<char> {
        self.take(1)?.chars().next()
    }

    fn take_while(&mut self, is_wanted: fn(char) -> bool) -> &'a str {
        self.take(self.rest().find(|c| !is_wanted(c)).unwrap_or(self.rest().len())).unwrap_or_default()
    }

    fn take(&mut self, length: usize) -> Option<&'a str> {
        self.rest().get(..length).inspect(|_| self.at += length)
    }

    fn rest(&self) -> &'a str {
        self.text.get(self.at..).unwrap_or_default()
    }
}

fn is_digit(c: char) -> bool {
    c.is_ascii_digit()
}
