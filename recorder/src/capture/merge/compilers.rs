//! The processes that generate code: which runtime each is, and how much of its code stayed nameless.

use std::path::PathBuf;

use unspool_core::analysis::{NamelessCode, Runtime};

use super::stream::Stream;
use crate::capture::jit_options;

#[derive(Clone)]
pub struct Compiler {
    pub pid: u32,
    pub runtime: Option<Runtime>,
    /// Whether its own arguments or variables ask for a file of names, which is then somebody's to keep.
    pub asked_for_names: bool,
    /// Where it was working when it began to generate code, unless it had ended before we looked.
    pub folder: Option<PathBuf>,
    pub nameless_samples: u64,
    /// The version of its address space that was last searched for a runtime.
    pub(super) searched: u64,
}

impl Compiler {
    pub(super) fn new(pid: u32) -> Compiler {
        let asked_for_names = jit_options::has_asked_for_names(pid);
        let folder = std::fs::read_link(format!("/proc/{pid}/cwd")).ok();
        Compiler { pid, runtime: None, asked_for_names, folder, nameless_samples: 0, searched: 0 }
    }

    pub fn nameless_code(all: &[Compiler]) -> NamelessCode {
        let samples = all.iter().map(|it| it.nameless_samples).sum();
        let most = all.iter().max_by_key(|it| it.nameless_samples);
        most.map(|most| NamelessCode { samples, pid: most.pid, runtime: most.runtime }).unwrap_or_default()
    }

    /// Python is the one runtime that loads the others, which then generate the code.
    pub(super) fn recognize(&mut self, stream: &Stream) {
        let space = stream.space(self.pid);
        if matches!(self.runtime, None | Some(Runtime::Python))
            && std::mem::replace(&mut self.searched, space.version()) != space.version()
        {
            let names = space.mappings().iter().map(|mapping| stream.module(mapping.module).base_name());
            self.runtime = names.filter_map(Runtime::named).min_by_key(|runtime| *runtime == Runtime::Python);
        }
    }
}
