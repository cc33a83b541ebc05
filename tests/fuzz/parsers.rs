//! libFuzzer's way into `src/fuzzing`, which `cargo test` runs too.
#![no_main]

libfuzzer_sys::fuzz_target!(
    init: errand::fuzzing::write_seeds(concat!(env!("CARGO_MANIFEST_DIR"), "/corpus/parsers").as_ref()),
    |input: &[u8]| errand::fuzzing::run(input)
);
