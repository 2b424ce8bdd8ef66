//! The daemon's figures, each as a ratio within one run: `cargo bench --bench daemon [-- NAME...]`.
//! Needs Chromium and jq.

mod filter;
mod ingest;
mod listing;
mod mirror;
mod range;
mod stand_in;
mod subscribers;
#[path = "../support/mod.rs"]
mod support;

use futures::FutureExt;

/// In the load that `ingest` and `subscribers` put on a page.
const REQUESTS: u64 = 3000;

fn main() -> anyhow::Result<()> {
    if let Some(recording) = std::env::var_os(stand_in::RECORDING) {
        return stand_in::run(recording.as_ref());
    }
    let benchmarks = [
        ("range", range::run().boxed_local()),
        ("listing", listing::run().boxed_local()),
        ("ingest", ingest::run().boxed_local()),
        ("subscribers", subscribers::run().boxed_local()),
        ("filter", filter::run().boxed_local()),
        ("mirror", mirror::run().boxed_local()),
    ];
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let mut wanted = benchmarks.into_iter().filter(|(name, _)| support::is_wanted(name));
    wanted.try_for_each(|(_, benchmark)| runtime.block_on(benchmark))
}
