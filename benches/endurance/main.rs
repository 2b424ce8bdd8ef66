//! Bounded runs under load and faults: `cargo bench --bench endurance [-- NAME...]`. Linux only.
//! Each prints a line of what it measured, or ends the run with what went wrong.

mod audit;
mod crashes;
mod disk;
mod growth;
mod huge;
mod kills;
mod limits;
mod sessions;
mod soak;
#[path = "../support/mod.rs"]
mod support;

use std::time::Duration;

use anyhow::Context;
use futures::FutureExt;

const TIME_LIMIT: Duration = Duration::from_secs(20 * 60);

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let programs = [
        ("limits", limits::run().boxed_local()),
        ("crashes", crashes::run().boxed_local()),
        ("full-disk", disk::full().boxed_local()),
        ("cut-files", disk::cut().boxed_local()),
        ("huge", huge::run().boxed_local()),
        ("sessions", sessions::run().boxed_local()),
        ("growth", growth::run().boxed_local()),
        ("kills", kills::run().boxed_local()),
        ("soak", soak::run().boxed_local()),
    ];
    for (name, program) in programs.into_iter().filter(|(name, _)| support::is_wanted(name)) {
        let (time, result) = support::timed(tokio::time::timeout(TIME_LIMIT, program)).await;
        println!("{name} ({time:.0?}): {}", result.context(name)?.context(name)?);
    }
    Ok(())
}
