//! What each fuzz target does with its input. None may panic, hang or ask for much memory.

mod codec;
mod files;
mod unwinding;

pub use codec::stack_codec;
pub use files::{jit_maps, perf_data, recording, unpack};
pub use unwinding::unwinder;

#[cfg(test)]
mod tests {
    use super::*;

    /// The targets hold their own assertions; this keeps them working between runs of the fuzzer.
    #[test]
    fn seeded_inputs_pass_every_target() {
        let mut random = fastrand::Rng::with_seed(1);
        for length in (0..600).step_by(3) {
            let input: Vec<u8> = (0..length).map(|_| random.u8(..)).collect();
            [recording, perf_data, stack_codec, unwinder, jit_maps].iter().for_each(|target| target(&input));
        }
    }
}
