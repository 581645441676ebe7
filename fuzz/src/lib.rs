//! What each fuzz target does with its input. None may panic, hang or ask for much memory.

mod codec;
mod files;
mod unwinding;

pub use codec::stack_codec;
pub use files::{jit_maps, perf_data, recording, unpack};
pub use unwinding::unwinder;

#[cfg(test)]
mod tests {
    /// Each file in `findings` once broke the target that begins its name.
    #[test]
    fn findings_stay_fixed() {
        let mut replayed = 0;
        for file in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/findings")).unwrap() {
            let file = file.unwrap();
            let target = match file.file_name().to_str().unwrap().split('-').next().unwrap() {
                "recording" => super::recording,
                "perf_data" => super::perf_data,
                "stack_codec" => super::stack_codec,
                "unwinder" => super::unwinder,
                "jit_maps" => super::jit_maps,
                other => panic!("no target is called {other}"),
            };
            target(&std::fs::read(file.path()).unwrap());
            replayed += 1;
        }
        assert!(replayed > 0);
    }
}
