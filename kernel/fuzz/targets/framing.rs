#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| sigfleet_fuzz::framing(data));
