use tokio::signal::unix::{Signal, SignalKind, signal};

/// Ctrl-C and SIGTERM. While this exists, neither ends the process.
pub struct Interrupts([Signal; 2]);

impl Interrupts {
    pub fn catch() -> std::io::Result<Self> {
        Ok(Self([signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?]))
    }

    pub async fn next(&mut self) {
        let [interrupt, terminate] = &mut self.0;
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    }

    /// Fails if interrupted, so that what `work` has half made is cleared up.
    pub async fn abort<T>(&mut self, work: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
        tokio::select! {
            result = work => result,
            () = self.next() => anyhow::bail!("interrupted"),
        }
    }
}
