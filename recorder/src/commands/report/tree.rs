//! A call tree that fits on a screen: dull stretches are folded, and then small branches go.

use std::io;

use unspool_core::analysis::{Row, TreeSpec, flag, grouped};

use super::Report;
use crate::terminal::text::Align::{Left, Right};
use crate::terminal::text::{Cell, Text};

/// Tried in turn until the tree fits. The first two are for inverted trees, which fan out at once.
const MIN_PERCENTS: [f64; 12] = [0.2, 0.5, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 8.0, 10.0, 15.0, 25.0];

/// A tree up to this deep indents every call. A deeper one indents only where it branches.
const SHALLOW: usize = 12;

/// A stretch of calls is folded if at least this many lines go.
const WORTH_FOLDING: usize = 2;

#[derive(Clone, Copy, PartialEq)]
enum Folding {
    Nothing,
    /// Libraries' frames that only pass the time on, and recursion.
    Libraries,
    /// The user's too.
    Everything,
}

struct Line<'a> {
    row: &'a Row,
    /// The frames that it stands for, from `row` on, if they are folded.
    folded: Option<&'a [Row]>,
    /// Among lines, so folded frames do not count.
    depth: usize,
}

impl Report<'_> {
    /// Takes about `room` lines, unless the options say how much to show.
    pub fn call_tree(&self, text: &mut Text, title: &str, room: usize) -> io::Result<()> {
        let args = self.args;
        let levels: &[Folding] =
            if args.all_frames { &[Folding::Nothing] } else { &[Folding::Libraries, Folding::Everything] };
        let chosen = args.min_percent.or(args.all_frames.then_some(1.0));
        let percents =
            chosen.as_ref().map_or(&MIN_PERCENTS[if args.inverted { 0 } else { 2 }..], std::slice::from_ref);
        for (attempt, &min_percent) in percents.iter().enumerate() {
            let rows = self.outline(min_percent);
            for &folding in levels {
                let lines = self.fold(&rows, folding);
                let is_last_try = attempt + 1 == percents.len() && levels.last() == Some(&folding);
                if lines.len() <= room || chosen.is_some() || is_last_try {
                    return self.print_tree(text, title, min_percent, &lines);
                }
            }
        }
        Ok(())
    }

    fn print_tree(&self, text: &mut Text, title: &str, min_percent: f64, lines: &[Line]) -> io::Result<()> {
        let order = if self.args.inverted { "callers below callees" } else { "callees below callers" };
        text.heading(title, &format!("{order}, down to {min_percent}%"))?;
        let header = [("Total", Right), ("Self", Right), ("Function", Left), ("Module", Left)];
        text.table(header, lines.iter().zip(guides(lines)).map(|(line, guide)| self.cells(line, guide)))
    }

    pub fn outline(&self, min_percent: f64) -> Vec<Row> {
        let spec =
            TreeSpec { query: self.query.clone(), inverted: self.args.inverted, ..TreeSpec::default() };
        self.analysis.outline(&spec, min_percent / 100.0, self.args.depth.unwrap_or(u32::MAX))
    }

    fn fold<'a>(&self, rows: &'a [Row], folding: Folding) -> Vec<Line<'a>> {
        let children = child_counts(rows.iter().map(|row| row.depth as usize));
        let is_dull = |at: usize| {
            let row = &rows[at];
            // The first call of a branch says what the branch is, and the last where it leads.
            let Some(caller) = at.checked_sub(1).filter(|&caller| children[caller] == 1 && children[at] == 1)
            else {
                return false;
            };
            let recurses = rows[caller].function == row.function;
            let (function, callee) = (&row.function, &rows[at + 1].function);
            let is_landmark = function.name == "main"
                || rows[caller].function.own && !function.own && folding == Folding::Libraries
                || callee.kernel && !function.kernel;
            let passes_on = row.cost.own <= self.total.weight / 100 && !is_landmark;
            match folding {
                Folding::Nothing => false,
                Folding::Libraries => recurses || passes_on && !row.function.own,
                Folding::Everything => recurses || passes_on,
            }
        };
        let mut lines = Vec::new();
        // For each depth on the way to the current row, the depth of its line.
        let mut depths: Vec<usize> = Vec::new();
        let mut at = 0;
        while let Some(row) = rows.get(at) {
            let dull = (at..rows.len()).take_while(|&at| is_dull(at)).count();
            let taken = if dull > WORTH_FOLDING { dull } else { 1 };
            depths.truncate(row.depth as usize);
            let depth = depths.last().map_or(0, |caller| caller + 1);
            depths.extend(std::iter::repeat_n(depth, taken));
            lines.push(Line { row, folded: (taken > 1).then(|| &rows[at..at + taken]), depth });
            at += taken;
        }
        lines
    }

    fn cells(&self, line: &Line, guide: String) -> [Cell; 4] {
        let share = |weight| if weight == 0 { String::new() } else { self.share(weight) };
        let Some(folded) = line.folded else {
            let Row { cost, function, flags, .. } = line.row;
            let inlined = if flags & flag::INLINED != 0 { " (inlined)" } else { "" };
            let cause = if cost.own > 0 { self.cause_of(*flags) } else { "" };
            let name = self.name(function, &format!("{inlined}{cause}"));
            return [
                share(cost.total).into(),
                share(cost.own).into(),
                name.after(guide),
                Cell::dim(&function.module),
            ];
        };
        let first = &line.row.function;
        let count = grouped(folded.len() as u64);
        let summary = if folded.iter().all(|row| row.function == *first) {
            format!("⋮ {count} more calls of {}", first.short)
        } else {
            format!("⋮ {count} frames")
        };
        let own = folded.iter().map(|row| row.cost.own).fold(0, u64::saturating_add);
        [Cell::default(), Cell::dim(share(own)), Cell::dim(summary).after(guide), Cell::default()]
    }
}

/// For rows in depth-first order.
fn child_counts(depths: impl Iterator<Item = usize>) -> Vec<usize> {
    let (mut counts, mut path) = (Vec::new(), Vec::<usize>::new());
    for (at, depth) in depths.enumerate() {
        path.truncate(depth);
        if let Some(&parent) = path.last() {
            counts[parent] += 1;
        }
        counts.push(0);
        path.push(at);
    }
    counts
}

/// What stands before each line's name.
fn guides(lines: &[Line]) -> Vec<String> {
    let children = child_counts(lines.iter().map(|line| line.depth));
    let is_shallow = lines.iter().all(|line| line.depth < SHALLOW);
    let roots = lines.iter().filter(|line| line.depth == 0).count();
    // For each line on the way: what continues below it, its children, and how many are still to come.
    let mut path = vec![(String::new(), roots, roots)];
    let guide = |(line, children): (&Line, usize)| {
        path.truncate(line.depth + 1);
        let (above, siblings, remaining) = &mut path[line.depth];
        *remaining -= 1;
        let (own, below) = match *remaining {
            _ if is_shallow && line.depth == 0 || !is_shallow && *siblings == 1 => ("", ""),
            0 => ("└ ", "  "),
            _ => ("├ ", "│ "),
        };
        let (guide, below) = (format!("{above}{own}"), format!("{above}{below}"));
        path.push((below, children, children));
        guide
    };
    lines.iter().zip(children).map(guide).collect()
}
