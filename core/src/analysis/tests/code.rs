//! Instructions and their lines, in code that is attached to the profile.

use super::*;
use crate::binary::NoFiles;
use crate::profile::{CodeLine, FileId, MachineCode};

#[test]
fn code_of_an_older_shared_file_takes_its_inlined_calls_from_the_stacks() {
    let mut profile = profile("f:10;*g:20;*h:30 4");
    let location = profile.locations.iter().find(|location| location.frames.len() == 3).unwrap();
    let (module, start) = (location.module, location.address.for_lookup(location.is_return));
    let lines = vec![CodeLine { address: start, file: Some(FileId(0)), line: 30, call: None }];
    profile.attachments.code.push(MachineCode { module, start, bytes: vec![0x90], lines, calls: Vec::new() });
    let analysis = Analysis::new(profile, None);
    let lines = |transforms| {
        let request = FunctionRequest { query: query(transforms), function: FunctionRef::pattern("f") };
        let assembly = analysis.assembly(&request, &NoFiles).unwrap();
        let nop = &assembly.instructions[0];
        Vec::from_iter([nop.line].into_iter().chain(assembly.inlined_at(nop).map(|call| call.line)))
    };
    assert_eq!((lines(""), lines("no-inline")), (vec![30, 20, 10], vec![10]));
}
