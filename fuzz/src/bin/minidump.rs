#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    unspool_fuzz::minidump(input);
});
