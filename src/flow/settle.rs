//! Waits until the page has finished answering the flow's actions, so that what is read is not from before them.

use std::time::{Duration, SystemTime};

use proto::v1;
use tonic::Code;

use super::Run;

/// A page that never comes to rest is read as it is after this long.
const LONGEST_WAIT: Duration = Duration::from_secs(10);
pub(super) const LOOK_AGAIN_AFTER: Duration = Duration::from_millis(100);
const UNANSWERED_REQUESTS: &str = "is:running type:fetch,xhr status:0";

impl Run<'_> {
    /// It returns at once if nothing has been done since the last time.
    pub(super) async fn settle(&mut self) -> anyhow::Result<()> {
        if std::mem::take(&mut self.is_unsettled) {
            self.await_rest(LONGEST_WAIT).await?;
        }
        Ok(())
    }

    /// Returns once the page is at rest, or after `limit` or the flow's timeout.
    pub(super) async fn await_rest(&self, limit: Duration) -> anyhow::Result<()> {
        let rest = async {
            loop {
                self.await_idle().await?;
                if !self.is_busy().await? {
                    return Ok(());
                }
                while self.is_busy().await? {
                    tokio::time::sleep(LOOK_AGAIN_AFTER).await;
                }
            }
        };
        let rested = tokio::time::timeout(limit.min(self.timeout()), rest).await;
        rested.unwrap_or(Ok(()))
    }

    async fn await_idle(&self) -> anyhow::Result<()> {
        let request = v1::WaitForIdleRequest {
            session_id: self.page.session_id.clone(),
            ..Default::default()
        };
        match self.page.client.pages().wait_for_idle(request).await {
            Err(status) if status.code() != Code::DeadlineExceeded => Err(status.into()),
            _ => Ok(()),
        }
    }

    /// A page can be idle and yet be waiting: after many pages of one table, its requests pass for polling.
    async fn is_busy(&self) -> anyhow::Result<bool> {
        let request = v1::ListExchangesRequest {
            session_id: self.page.session_id.clone(),
            filter: UNANSWERED_REQUESTS.into(),
            brief: true,
            ..Default::default()
        };
        let unanswered = self.page.client.exchanges().list_exchanges(request).await?;
        for exchange in unanswered.into_inner().exchanges {
            let start = exchange.start_time.and_then(|time| SystemTime::try_from(time).ok());
            if start.is_some_and(|start| start >= self.last_action) {
                return Ok(true);
            }
        }
        let busy = self.find("[aria-busy=true] >> visible=true", Default::default());
        Ok(!busy.await?.is_empty())
    }
}
