//! A program in `tests/cases`, and the judging of its stacks. The README there has the rules.

use serde::Deserialize;
use serde_json::Value;

use crate::support::repository;

const CASES: &str = "recorder/tests/cases";

#[derive(Deserialize)]
pub struct Case {
    #[serde(skip)]
    pub name: String,
    pub run: Vec<String>,
    only: Option<String>,
    build: String,
    needs: Vec<String>,
    end: Option<String>,
    leaf: String,
    chain: Vec<String>,
    repeat: Option<Repeat>,
}

#[derive(Deserialize)]
struct Repeat {
    name: String,
    times: usize,
}

/// The start of a shell line that lets the tests share what Go compiles, since its runtime takes a while.
pub fn go_cache() -> String {
    format!("export GOCACHE='{}/go';", env!("CARGO_TARGET_TMPDIR"))
}

/// The start of a shell line in which `go` is 1.26 or later.
pub fn new_go() -> String {
    let (finder, target) = (repository("just/find-go"), concat!(env!("CARGO_TARGET_TMPDIR"), "/.."));
    format!("{} folder=$('{}' '{target}'); PATH=$folder:$PATH;", go_cache(), finder.display())
}

impl Case {
    pub fn named(name: &str) -> Case {
        let text = std::fs::read(repository(CASES).join(name).join("case.toml")).unwrap();
        Case { name: name.into(), ..toml::from_slice(&text).unwrap() }
    }

    pub fn all_for(architecture: &str) -> Vec<Case> {
        let entries = repository(CASES).read_dir().unwrap().map(Result::unwrap);
        let folders = entries.filter(|entry| entry.path().is_dir());
        let cases = folders.map(|folder| Case::named(folder.file_name().to_str().unwrap()));
        cases.filter(|case| case.only.as_ref().is_none_or(|only| only == architecture)).collect()
    }

    /// A shell line that copies the sources into the current folder and builds them.
    pub fn build_line(&self) -> String {
        let setup = if self.needs.iter().any(|need| need == "go") { new_go() } else { String::new() };
        format!("{setup} cp '{}'/* . && {}", repository(CASES).join(&self.name).display(), self.build)
    }

    pub fn judge_ends(&self, samples: &[Value], mode: &str) {
        let Some(end) = &self.end else { return };
        let count = samples.iter().filter(|sample| sample["end"] == **end).count();
        assert!(
            count * 100 >= samples.len() * 95,
            "{mode}: {count} of {} stacks end as {end}",
            samples.len()
        );
    }

    pub fn judge(&self, stacks: &[Vec<&str>], mode: &str) {
        let tail = |stack: &Vec<&str>| stack[stack.len().saturating_sub(10)..].join(" > ");
        let (in_leaf, elsewhere): (Vec<_>, Vec<_>) = stacks.iter().partition(|stack| self.is_in_leaf(stack));
        assert!(stacks.len() >= 50, "{mode}: only {} samples", stacks.len());
        assert!(
            in_leaf.len() * 100 >= stacks.len() * if self.is_open_ended() { 95 } else { 50 },
            "{mode}: {} of {} samples are in the leaf; another is {}",
            in_leaf.len(),
            stacks.len(),
            tail(elsewhere[elsewhere.len() / 2]),
        );
        let wrong: Vec<_> = in_leaf.iter().filter(|stack| !self.matches(stack)).collect();
        assert!(
            wrong.len() * 100 <= in_leaf.len(),
            "{mode}: {} of {} stacks differ, such as {}",
            wrong.len(),
            in_leaf.len(),
            tail(wrong[wrong.len() / 2]),
        );
    }

    pub fn is_in_leaf(&self, stack: &[&str]) -> bool {
        if self.is_open_ended() { stack.contains(&&*self.leaf) } else { stack.last() == Some(&&*self.leaf) }
    }

    fn is_open_ended(&self) -> bool {
        self.chain.last().unwrap() == "*"
    }

    fn matches(&self, stack: &[&str]) -> bool {
        let count = |name: &str| stack.iter().filter(|frame| **frame == name).count();
        if self.repeat.as_ref().is_some_and(|repeat| count(&repeat.name) != repeat.times) {
            return false;
        }
        // The last run of names ends the stack, and the others come before it in order.
        let mut runs = self.chain.split(|name| name == "*");
        let last = runs.next_back().unwrap();
        let Some((mut rest, end)) = stack.split_at_checked(stack.len().wrapping_sub(last.len())) else {
            return false;
        };
        end == last
            && runs.all(|run| {
                let start = rest.windows(run.len()).position(|frames| frames == run);
                start.map(|start| rest = &rest[start + run.len()..]).is_some()
            })
    }
}
