#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| _ = unspool_fuzz::minidump(input));
