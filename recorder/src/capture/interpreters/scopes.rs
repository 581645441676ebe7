//! Qualifies a function's name from its source, since before 3.11 a code object has only the last part.

use std::ops::RangeInclusive;

/// The classes and functions of a file, each with its lines, in the order in which they begin.
#[derive(Default)]
pub struct Scopes(Vec<Scope>);

struct Scope {
    name: String,
    is_class: bool,
    indent: usize,
    lines: RangeInclusive<u32>,
}

impl Scopes {
    pub fn of(source: &str) -> Scopes {
        let (mut scopes, mut open, mut lexer) = (Vec::<Scope>::new(), Vec::<usize>::new(), Lexer::default());
        for (line, number) in source.lines().zip(1..) {
            let code = line.trim_start();
            let begins_statement =
                lexer.is_between_statements() && !code.is_empty() && !code.starts_with('#');
            lexer.pass(code);
            if !begins_statement {
                continue;
            }
            let indent = line.len() - code.len();
            while let Some(ended) = open.pop_if(|&mut index| scopes[index].indent >= indent) {
                scopes[ended].lines = *scopes[ended].lines.start()..=number - 1;
            }
            let words = code.split(|c: char| c.is_whitespace() || "(:".contains(c));
            let mut words = words.filter(|word| !word.is_empty()).skip_while(|&word| word == "async");
            if let (Some(keyword @ ("def" | "class")), Some(name)) = (words.next(), words.next()) {
                open.push(scopes.len());
                let (name, is_class) = (name.into(), keyword == "class");
                scopes.push(Scope { name, is_class, indent, lines: number..=u32::MAX });
            }
        }
        Scopes(scopes)
    }

    /// As `__qualname__` would be.
    pub fn qualify(&self, name: &str, first_line: u32) -> String {
        let is_itself = |scope: &Scope| *scope.lines.start() == first_line && scope.name == name;
        let around =
            |scope: &&Scope| scope.lines.contains(&first_line) && !is_itself(scope) && name != "<module>";
        let parts = self
            .0
            .iter()
            .filter(around)
            .flat_map(|it| [&*it.name, if it.is_class { "." } else { ".<locals>." }]);
        parts.chain([name]).collect()
    }
}

/// Follows strings and brackets, inside which indentation means nothing.
#[derive(Default)]
struct Lexer {
    quote: Option<&'static str>,
    brackets: usize,
    is_continued: bool,
}

impl Lexer {
    fn is_between_statements(&self) -> bool {
        self.quote.is_none() && self.brackets == 0 && !self.is_continued
    }

    fn pass(&mut self, line: &str) {
        let mut rest = line.as_bytes();
        self.is_continued = false;
        while let Some(&first) = rest.first() {
            let starts = |quote: &&str| rest.starts_with(quote.as_bytes());
            let mut length = 1;
            match (self.quote, first) {
                (_, b'\\') => (length, self.is_continued) = (2, rest.len() == 1),
                (Some(quote), _) if starts(&quote) => (length, self.quote) = (quote.len(), None),
                (Some(_), _) => {}
                (None, b'#') => return,
                (None, b'(' | b'[' | b'{') => self.brackets += 1,
                (None, b')' | b']' | b'}') => self.brackets = self.brackets.saturating_sub(1),
                (None, _) => {
                    self.quote = ["\"\"\"", "'''", "\"", "'"].into_iter().find(starts);
                    length = self.quote.map_or(1, str::len);
                }
            }
            rest = rest.get(length..).unwrap_or_default();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_those_that_python_gives() {
        let scopes = Scopes::of(
            r#"class Shop(Base):
    """It's a text with
def nothing(): (
    """
# A comment's quote
    @cached
    async def run(self,
a="\")"):
        def step(): return [x for x in a]
    def stop(self): pass
if True:
    def run(): pass
"#,
        );
        for (name, line, expected) in [
            ("<module>", 1, "<module>"),
            ("Shop", 1, "Shop"),
            ("run", 6, "Shop.run"),
            ("step", 9, "Shop.run.<locals>.step"),
            ("<listcomp>", 9, "Shop.run.<locals>.step.<locals>.<listcomp>"),
            ("stop", 10, "Shop.stop"),
            ("run", 12, "run"),
        ] {
            assert_eq!(scopes.qualify(name, line), expected);
        }
    }
}
