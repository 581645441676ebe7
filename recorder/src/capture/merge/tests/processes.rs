use super::*;

impl Script {
    /// What /proc shows from now on.
    fn has_thread(&self, tid: u32, name: &str, is_runnable: bool) {
        let thread = LiveThread { name: name.into(), parent: 1, is_runnable };
        self.machine.threads.borrow_mut().insert(tid, (PID, thread));
    }
}

#[test]
fn a_process_that_ran_before_is_looked_up_and_its_idle_threads_wait() {
    let mut script = Script::new();
    script.has_thread(PID, "server", true);
    script.has_thread(OTHER, "idler", false);
    script.machine.regions.replace(vec![generated(CODE)]);
    script.name(PID, 0, "serve");
    script.record(0, PID, RecordKind::Running);
    script.sample(5, PID, 0);
    let profile = script.finish(100);
    assert_eq!(running(&profile), ["server serve"]);
    assert_eq!(waiting(&profile), ["- 100"]);
    assert_eq!(Vec::from_iter(profile.threads.iter().map(|thread| &thread.name)), ["server", "idler"]);
}

#[test]
fn mappings_that_were_lost_are_found_again_after_a_gap() {
    let mut script = Script::new();
    script.exec(0, PID, "app");
    script.has_thread(PID, "app", true);
    script.machine.regions.replace(vec![generated(CODE)]);
    script.name(PID, 0, "plugin");
    script.sample(5, PID, 0);
    script.record(6, PID, RecordKind::Gap);
    script.sample(7, PID, 0);
    assert_eq!(running(&script.finish(10)), ["app -", "app plugin"]);
}

#[test]
fn a_child_has_its_parents_code_until_it_becomes_another_program() {
    let mut script = Script::with_program(&["work"]);
    script.fork(10, PID, OTHER);
    script.sample(11, OTHER, 0);
    script.exec(12, OTHER, "tool");
    script.sample(13, OTHER, 0);
    script.sample(14, PID, 0);
    assert_eq!(running(&script.finish(20)), ["app work", "tool -", "app work"]);
}

#[test]
fn an_id_that_is_used_again_at_once_is_another_process_which_lives_on() {
    let mut script = Script::with_program(&["work"]);
    script.fork(10, PID, OTHER);
    script.sample(11, OTHER, 0);
    script.task(20, OTHER, TaskChange::Exit);
    script.fork(20, PID, OTHER);
    script.sample(30, OTHER, 0);
    let profile = script.finish(40);
    assert_eq!(running(&profile), ["app work", "app work"]);
    assert_eq!(Vec::from_iter(profile.processes.iter().map(|process| process.pid)), [PID, OTHER, OTHER]);
}

#[test]
fn a_memfd_that_is_no_file_is_generated_code_and_a_lost_file_keeps_its_name() {
    let mut script = Script::with_program(&["generated"]);
    for (time, path) in [(10, "/absent/libgone.so (deleted)"), (20, "/memfd:code (deleted)")] {
        script.record(time, PID, RecordKind::Mapping(file(Path::new(path), FileKey::Inode(1)).into()));
        script.sample(time + 1, PID, 0);
    }
    assert_eq!(running(&script.finish(30)), ["app libgone.so+0x0", "app generated"]);
}

/// The start of a PE file, with the address of its header for the .NET runtime.
fn portable_executable(runtime_header: u32) -> Vec<u8> {
    let mut bytes = vec![0; 4096];
    let address = runtime_header.to_le_bytes();
    for (at, field) in
        [(0, &b"MZ"[..]), (0x3c, &[0x80]), (0x80, b"PE"), (0x98, &[0x0b, 2]), (0x178, &address)]
    {
        bytes[at..at + field.len()].copy_from_slice(field);
    }
    bytes
}

#[test]
fn precompiled_dotnet_code_is_generated_code_and_a_windows_library_keeps_its_name() {
    let mut script = Script::with_program(&["System.String::Concat"]);
    for (time, name, runtime_header) in [(10, "game.dll", 0), (20, "System.Runtime.dll", 0x2008)] {
        let path = script.machine.tmp.path().join(name);
        std::fs::write(&path, portable_executable(runtime_header)).unwrap();
        let inode = std::os::unix::fs::MetadataExt::ino(&path.metadata().unwrap());
        script.record(time, PID, RecordKind::Mapping(file(&path, FileKey::Inode(inode)).into()));
        script.sample(time + 1, PID, 0);
    }
    let profile = script.finish(30);
    assert_eq!(running(&profile), ["app game.dll+0x0", "app System.String::Concat"]);
    assert!(profile.modules.iter().all(|info| !info.module.path.contains("System.Runtime")));
}
