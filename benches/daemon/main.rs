//! The daemon's figures, each as a ratio within one run: `cargo bench --bench daemon [-- NAME]`.
//! Needs Chromium and jq.

mod filter;
mod ingest;
mod mirror;
mod range;
mod stand_in;
mod subscribers;
mod support;

fn main() -> anyhow::Result<()> {
    if let Some(recording) = std::env::var_os(stand_in::RECORDING) {
        return stand_in::run(recording.as_ref());
    }
    let only: Vec<String> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let wanted = |name: &str| only.is_empty() || only.iter().any(|only| only == name);
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        if wanted("range") {
            range::run().await?;
        }
        if wanted("ingest") {
            ingest::run().await?;
        }
        if wanted("subscribers") {
            subscribers::run().await?;
        }
        if wanted("filter") {
            filter::run().await?;
        }
        if wanted("mirror") {
            mirror::run().await?;
        }
        Ok(())
    })
}
