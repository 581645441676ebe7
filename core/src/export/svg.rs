//! A flame graph as one SVG file. It shows as it is, and its script adds zooming and searching.

use std::fmt::{self, Display};
use std::io::{self, Write};

use super::frames::{title, visible};
use super::scale::Scale;
use super::tree::{NameTree, Node};
use crate::analysis::{count_of, counted};
use crate::events::{ModuleKind, Unit};
use crate::import::folded::WAITING;
use crate::profile::Profile;

/// The width for viewers that run no script; in a browser the graph fills the window.
const WIDTH: f64 = 1200.0;
const ROW: u32 = 17;
const HEADER: u32 = 56;
const CHARACTER_WIDTH: f64 = 7.3;
/// Frames narrower than this share of the whole are left out, so that the file stays small.
const SMALLEST_SHARE: f64 = 1.0 / 20_000.0;

const STYLE: &str = "text{font:12px ui-monospace,Menlo,Consolas,monospace;fill:#1c1917}\
    #title{font:600 15px system-ui,sans-serif}.button{cursor:pointer;fill:#1d4ed8}\
    #frames g{cursor:pointer}#frames rect{height:16px;stroke:#fff;stroke-width:.4}\
    #frames text{pointer-events:none}#frames g:hover rect{stroke:#000;stroke-width:1}\
    #frames .match rect{fill:#e879f9}.outer{opacity:.55}.hidden{display:none}";

pub fn write(profile: &Profile, out: &mut impl Write) -> io::Result<()> {
    let scale = Scale::first(profile);
    let tree = NameTree::new(profile);
    let samples = profile.samples.iter().filter(|sample| sample.metric == scale.metric);
    let total = samples.map(|sample| sample.weight).fold(0, u64::saturating_add);
    let share = |weight: u64| weight as f64 / total.max(1) as f64;
    let shown = lay_out(tree.nodes(scale.metric), |weight| share(weight) >= SMALLEST_SHARE);
    let height = HEADER + ROW * (shown.iter().map(|bar| bar.depth + 1).max().unwrap_or(0) + 2);
    let event = profile.metrics.get(usize::from(scale.metric)).map_or("samples", |metric| &metric.event);
    let amount = |weight: u64| match scale.unit {
        Unit::Count => count_of(weight, event),
        Unit::Nanoseconds if scale.is_even => {
            format!("{}, {:.1} ms", counted(weight / scale.period, "sample"), weight as f64 / 1e6)
        }
        Unit::Nanoseconds => format!("{:.1} ms", weight as f64 / 1e6),
    };

    let heading = title(profile);
    writeln!(
        out,
        r##"<?xml version="1.0" encoding="UTF-8"?>
<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}">
<title>{name}</title><style>{STYLE}</style><rect width="100%" height="100%" fill="#fff"/>
<text id="title" x="8" y="22">{name}</text><text id="details" x="8" y="44"/>
<text id="search" class="button hidden" x="99.3%" y="22" text-anchor="end">Search (/)</text>
<g id="frames">"##,
        name = Xml(&shortened(&heading, 110)),
    )?;
    let mut frame = |name: &str, colour: &str, row: u32, start: u64, weight: u64| {
        let (x, y, width) = (share(start) * 100.0, HEADER + row * ROW, share(weight) * 100.0);
        let label = shortened(name, ((share(weight) * WIDTH - 6.0) / CHARACTER_WIDTH) as usize);
        write!(out, "<g><title>{} ({}, {width:.2}%)</title>", Xml(name), Xml(&amount(weight)))?;
        write!(out, r#"<rect x="{x:.5}%" y="{y}" width="{width:.5}%" height="16" fill="{colour}"/>"#)?;
        writeln!(out, r#"<text x="{x:.5}%" y="{}" dx="3">{}</text></g>"#, y + 12, Xml(&label))
    };
    frame("all", "#d6d3d1", 0, 0, total)?;
    for Bar { name, depth, start, total } in shown {
        frame(&tree.names[name], &colour(profile, &tree, name), depth + 1, start, total)?;
    }
    writeln!(out, "</g>\n<script><![CDATA[\n{}]]></script>\n</svg>", include_str!("svg.js"))
}

struct Bar {
    name: usize,
    depth: u32,
    /// The weight of all that lies to its left.
    start: u64,
    total: u64,
}

/// The nodes whose total `is_shown`, in the same order.
fn lay_out(nodes: impl Iterator<Item = Node>, is_shown: impl Fn(u64) -> bool) -> Vec<Bar> {
    let mut bars: Vec<Bar> = Vec::new();
    // The bars from the root to the last one, whose totals still grow.
    let mut open: Vec<usize> = Vec::new();
    let mut start = 0;
    for node in nodes.map(Some).chain([None]) {
        let depth = node.as_ref().map_or(0, |node| node.depth);
        while let Some(index) = open.pop_if(|index| bars[*index].depth >= depth) {
            let total = bars[index].total;
            start = bars[index].start.saturating_add(total);
            if let Some(&caller) = open.last() {
                bars[caller].total = bars[caller].total.saturating_add(total);
            }
            if !is_shown(total) {
                bars.truncate(index);
            }
        }
        if let Some(Node { name, own, .. }) = node {
            open.push(bars.len());
            bars.push(Bar { name: name as usize, depth, start, total: own.unwrap_or(0) });
        }
    }
    bars
}

/// Warm by module for user code, green for the kernel, blue for waiting.
fn colour(profile: &Profile, tree: &NameTree<'_>, name: usize) -> String {
    let shade = (crc32fast::hash(tree.names[name].as_bytes()) % 24) as u8;
    let [red, green, blue] = match tree.functions[name].map(|id| &profile[profile[id].module].module) {
        None if tree.names[name] == WAITING => [147, 197, 253],
        None => [214, 211, 209],
        Some(module) if module.kind == ModuleKind::Kernel => [140 + shade, 205 + shade, 160 + shade],
        Some(module) => {
            let hue = (crc32fast::hash(module.base_name().as_bytes()) % 5) as u8;
            [250, 140 + 18 * hue + shade, 95 + shade]
        }
    };
    format!("#{red:02x}{green:02x}{blue:02x}")
}

fn shortened(text: &str, room: usize) -> String {
    match text.chars().nth(room) {
        None => text.to_owned(),
        Some(_) if room < 3 => String::new(),
        Some(_) => text.chars().take(room - 1).chain(['…']).collect(),
    }
}

/// Text that stays text inside an XML element.
struct Xml<'a>(&'a str);

impl Display for Xml<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|c| match c {
            '<' => out.write_str("&lt;"),
            '>' => out.write_str("&gt;"),
            '&' => out.write_str("&amp;"),
            '"' | '\'' | '\n' | '\r' | '\t' => write!(out, "&#{};", u32::from(c)),
            _ => out.write_str(&visible(c.encode_utf8(&mut [0; 4]))),
        })
    }
}
