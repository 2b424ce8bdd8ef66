//! Records what a stock Chromium sends and receives.

mod address;
pub mod api;
pub mod browser;
pub mod capture;
pub mod cdp;
pub mod cli;
pub mod curl;
pub mod daemon;
pub mod drive;
pub mod filter;
pub mod flow;
pub mod har;
pub mod inspector;
pub mod json;
pub mod mcp;
pub mod mirror;
pub mod pattern;
pub mod proxy;
pub mod redact;
pub mod rules;
pub mod sample;
pub mod session;
mod sync;
pub mod tree;

pub use wiremirror_storage as storage;
pub use wiremirror_storage::model;

/// Makes a property test give the same cases in every run.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
