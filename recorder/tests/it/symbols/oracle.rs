//! Inline frames and lines beside llvm-symbolizer's, on large optimized builds.

use std::path::{Component, Path, PathBuf};

use serde_json::Value;
use unspool_core::binary::ModuleFiles;
use unspool_core::events::ModuleId;
use unspool_core::profile::FileId;
use unspool_core::symbols::{function_name, machine_code};
use unspool_recorder::files::DiskFinder;

use super::{Subject, built, name_of};
use crate::support::repository;

const ADDRESSES: usize = 10_000;

#[test]
fn cpp_equals_llvm_symbolizer() {
    check(&format!("g++ -O2 -g -o app '{}'", repository("workloads/templates.cpp").display()));
}

#[test]
fn rust_equals_llvm_symbolizer() {
    check(&format!("rustc -O -g -o app '{}'", repository("workloads/generics.rs").display()));
}

fn check(build: &str) {
    let scratch = built(build);
    let mut subject = Subject::of(&scratch, "app");
    let all = std::mem::take(&mut subject.addresses);
    assert!(all.len() > 5 * ADDRESSES);
    subject.addresses = (0..ADDRESSES).map(|index| all[index * all.len() / ADDRESSES]).collect();
    scratch.write("addresses", subject.addresses.iter().map(|a| format!("{:#x}\n", a.0)).collect::<String>());
    let theirs = scratch.shell("llvm-symbolizer --output-style=JSON --no-demangle --obj=app < addresses");
    let theirs: Vec<Value> = theirs.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(theirs.len(), ADDRESSES);

    let finder = DiskFinder::offline();
    let ours = subject.resolve(&finder);
    let (mut padding, mut inlined) = (0, 0);
    for (index, theirs) in theirs.iter().enumerate() {
        let (frames, theirs) = (ours.frames(index), theirs["Symbol"].as_array().unwrap());
        // The one difference: between functions, llvm-symbolizer repeats the line before, without a name.
        if frames.is_empty() && theirs[0]["FunctionName"] == "" {
            padding += 1;
            continue;
        }
        assert_eq!(frames.len(), theirs.len(), "{theirs:?}");
        inlined += usize::from(frames.len() > 1);
        for (depth, (frame, theirs)) in frames.iter().zip(theirs).enumerate() {
            assert_eq!(frame.line, theirs["Line"], "{theirs}");
            if frame.line != 0 {
                let path = &ours.files[frame.file.unwrap() as usize].path;
                assert_eq!(Path::new(path), resolved(theirs["FileName"].as_str().unwrap()));
            }
            // The outermost frame may have aliases, and a name that is not mangled lacks its scopes.
            let name = theirs["FunctionName"].as_str().unwrap();
            let own = &ours.functions[frame.function as usize];
            assert!(!name_of(own).starts_with("_Z") && !name_of(own).starts_with("_R"), "{own:?}");
            if depth + 1 < frames.len() && name.starts_with("_Z") | name.starts_with("_R") {
                assert_eq!(*own, function_name(name));
            } else if depth + 1 < frames.len() {
                assert!(name_of(own).contains(name.split(['<', ' ']).next().unwrap()), "{own:?} for {name}");
            }
        }
    }
    println!("{inlined} addresses in inlined code, {padding} between functions");
    assert!(inlined > ADDRESSES / 2 && padding < ADDRESSES / 20);

    // The assembly view must show the same lines.
    let files = ModuleFiles::find(&subject.module, &finder);
    let mut file_id =
        |path: &str| ours.files.iter().position(|file| file.path == path).map(|id| FileId(id as u32));
    let code = machine_code(ModuleId(0), &subject.module, &files, &finder, &subject.addresses, &mut file_id);
    for (index, &address) in subject.addresses.iter().enumerate() {
        if let Some(frame) = ours.frames(index).first().filter(|frame| frame.line != 0) {
            let function = &code[code.partition_point(|function| function.start <= address) - 1];
            assert!(address.0 - function.start.0 < function.bytes.len() as u64);
            let row = function.lines.iter().rfind(|row| row.address <= address).unwrap();
            assert_eq!((row.file, row.line), (frame.file.map(FileId), frame.line), "{address:x?}");
            let call = |id: Option<u32>| id.map(|id| function.calls[id as usize]);
            let calls = std::iter::successors(call(row.call), |inner| call(inner.caller));
            let callers = ours.frames(index)[1..].iter().map(|frame| (frame.file.map(FileId), frame.line));
            assert_eq!(
                Vec::from_iter(calls.map(|it| (it.file, it.line))),
                Vec::from_iter(callers),
                "{address:x?}"
            );
        }
    }
}

fn resolved(path: &str) -> PathBuf {
    Path::new(path).components().fold(PathBuf::new(), |path, part| match part {
        Component::ParentDir => path.parent().unwrap().to_owned(),
        Component::CurDir => path,
        part => path.join(part),
    })
}
