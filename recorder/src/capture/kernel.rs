//! The kernel's code and its names. Offsets count from the start of each image, so a recording
//! does not tell where the kernel lies in memory.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::ops::{ControlFlow, Range};

use unspool_core::address::{ElfAddr, FileOffset};
use unspool_core::events::{Identity, Module, ModuleKind, Symbol};

/// More than any kernel's text. What lies beyond belongs to modules and BPF programs.
const LARGEST_KERNEL: u64 = 128 << 20;

/// The kernel itself, or a loadable module.
#[derive(Clone)]
pub struct KernelImage {
    name: String,
    pub addresses: Range<u64>,
}

/// The functions in /proc/kallsyms.
#[derive(Default)]
pub struct KernelNames {
    /// In address order, with the place of each name in `text`.
    functions: Vec<(u64, Range<u32>)>,
    text: String,
}

/// Empty where kernel.kptr_restrict hides the addresses.
pub fn images() -> Vec<KernelImage> {
    let text = each_function(|address, name| match name {
        "_text" | "_stext" => ControlFlow::Break(address),
        _ => ControlFlow::Continue(()),
    });
    let image = |name: &str, start: u64, size: u64| {
        (start != 0)
            .then(|| KernelImage { name: format!("[{name}]"), addresses: start..start.saturating_add(size) })
    };
    let modules = fs::read_to_string("/proc/modules").unwrap_or_default();
    let loadable = modules.lines().filter_map(|line| {
        let [name, size, _, _, _, start, ..] = line.split(' ').collect::<Vec<_>>()[..] else { return None };
        image(name, u64::from_str_radix(start.strip_prefix("0x")?, 16).ok()?, size.parse().ok()?)
    });
    let mut images: Vec<_> =
        text.and_then(|start| image("kernel", start, LARGEST_KERNEL)).into_iter().chain(loadable).collect();
    // A module's size includes data that lies elsewhere, so each image must override the one below it.
    images.sort_by_key(|image| image.addresses.start);
    images
}

impl KernelImage {
    pub fn module(&self) -> Module {
        Module {
            kind: ModuleKind::Kernel,
            path: self.name.clone(),
            identity: Identity::Unknown,
            segments: Vec::new(),
        }
    }
}

impl KernelNames {
    pub fn read() -> KernelNames {
        let mut names = KernelNames::default();
        each_function(|address, name| {
            // These name the padding before each function.
            if !name.starts_with("__pfx_") && !name.starts_with("__cfi_") {
                let start = names.text.len() as u32;
                names.text.push_str(name);
                names.functions.push((address, start..names.text.len() as u32));
            }
            ControlFlow::<()>::Continue(())
        });
        names.functions.sort_by_key(|(address, _)| *address);
        names
    }

    /// The functions around `offsets`, and around the byte before each.
    pub fn symbols(&self, image: &KernelImage, offsets: &[FileOffset]) -> Vec<Symbol> {
        let base = image.addresses.start;
        let addresses =
            offsets.iter().flat_map(|offset| [base + offset.0.saturating_sub(1), base + offset.0]);
        let mut found: Vec<_> =
            addresses.map(|address| self.functions.partition_point(|it| it.0 <= address)).collect();
        found.sort_unstable();
        found.dedup();
        let symbol = |next: usize| {
            let (start, name) = self.functions.get(next.checked_sub(1)?)?;
            let end = self.functions.get(next).map_or(u64::MAX, |it| it.0).min(image.addresses.end);
            let name = self.text[name.start as usize..name.end as usize].to_owned();
            Some(Symbol { start: ElfAddr(start.checked_sub(base)?), end: ElfAddr(end - base), name })
        };
        found.into_iter().filter_map(symbol).collect()
    }
}

fn each_function<T>(mut visit: impl FnMut(u64, &str) -> ControlFlow<T>) -> Option<T> {
    let (mut lines, mut line) = (BufReader::new(File::open("/proc/kallsyms").ok()?), String::new());
    while lines.read_line(&mut line).ok()? > 0 {
        let mut fields = line.split_ascii_whitespace();
        if let (Some(address), Some("t" | "T" | "w" | "W"), Some(name)) =
            (fields.next(), fields.next(), fields.next())
            && let ControlFlow::Break(result) = visit(u64::from_str_radix(address, 16).ok()?, name)
        {
            return Some(result);
        }
        line.clear();
    }
    None
}
