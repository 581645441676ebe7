//! One process's code and its names, found as for samples but apart from any recording.

use std::rc::Rc;
use std::sync::Arc;

use unspool_core::address::FileOffset;
use unspool_core::binary::{Elf, ModuleFiles};
use unspool_core::events::{Module, ModuleId, ModuleKind, Run, Symbol};
use unspool_core::import::dump::MappedCode;
use unspool_core::spool::Embedder;

use super::host::ThisMachine;
use super::onlooker::Onlooker;
use super::processes::Processes;
use super::stream::Stream;
use crate::files::DiskFinder;

pub struct Survey {
    pid: u32,
    processes: Processes,
    stream: Stream,
}

impl Survey {
    pub fn of(pid: u32) -> Survey {
        let (mut processes, mut stream) =
            (Processes::new(Rc::new(ThisMachine), Onlooker::default()), Stream::new(&Run::default(), 0));
        processes.adopt(pid, None, &mut stream);
        Survey { pid, processes, stream }
    }

    pub fn code(&mut self) -> MappedCode {
        let mut code =
            MappedCode { modules: Vec::new(), mappings: self.stream.space(self.pid).mappings().to_vec() };
        for id in (0..self.stream.module_count()).map(ModuleId) {
            let module = self.stream.module(id);
            let files =
                |binary: Arc<Elf>| ModuleFiles::of_binary(&module.path, binary, &DiskFinder::offline());
            let is_file = matches!(module.kind, ModuleKind::File | ModuleKind::Vdso);
            let binary = is_file.then(|| self.processes.binaries.binary(id, module)).flatten();
            code.declare(module.clone(), binary.map(files));
        }
        code
    }

    pub fn names(
        &mut self,
        id: ModuleId,
        module: &Module,
        files: &ModuleFiles,
        offsets: &[FileOffset],
    ) -> Vec<Symbol> {
        if module.kind != ModuleKind::Jit {
            return Embedder::new(id, module, files.clone()).describe(offsets).symbols;
        }
        self.processes.jits.want(id, offsets);
        self.processes.jits.end(self.pid);
        self.processes.jits.names().into_iter().flat_map(|found| found.symbols).collect()
    }
}
