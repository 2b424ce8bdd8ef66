//! Small parts that several crates need, and that know nothing of browsers or recordings.

pub mod address;
pub mod file_name;
pub mod locator;
pub mod pattern;
pub mod recent;
pub mod sync;

/// Makes a property test give the same cases in every run.
#[cfg(any(test, feature = "testing"))]
pub fn seeded() -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    }
}
