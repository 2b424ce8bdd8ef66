//! The running mirrors of one page.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use proto::v1::{DomBatch, MirrorAnswer};
use tokio::sync::{mpsc, oneshot};
use util::sync::Lock;

use super::documents::{Documents, Op};
use super::subscription::{Command, Options, Subscription};
use crate::Error;

/// It holds each mirror's queue of commands under the mirror's id.
#[derive(Clone, Default)]
pub(crate) struct Mirrors(Arc<Mutex<HashMap<String, mpsc::Sender<Command>>>>);

impl Mirrors {
    /// The mirror runs until the receiver is dropped or the page closes.
    pub(crate) fn start(&self, page: Arc<dyn Documents>, options: Options) -> mpsc::Receiver<DomBatch> {
        let (out, batches) = mpsc::channel(1);
        let (commands, queue) = mpsc::channel(16);
        let id = format!("{:016x}", rand::random::<u64>());
        self.0.locked().insert(id.clone(), commands);
        let subscription = Subscription::new(page.clone(), id.clone(), options);
        let mirrors = self.clone();
        tokio::spawn(async move {
            tokio::select! {
                () = subscription.run(queue, &out) => {}
                () = out.closed() => {}
                () = page.closed() => {}
            }
            mirrors.0.locked().remove(&id);
        });
        batches
    }

    pub(crate) fn has(&self, mirror_id: &str) -> bool {
        self.0.locked().contains_key(mirror_id)
    }

    pub(crate) async fn command(&self, mirror_id: &str, op: Op) -> Result<MirrorAnswer, Error> {
        let gone = || Error::NoMirror(mirror_id.to_owned());
        let commands = self.0.locked().get(mirror_id).cloned().ok_or_else(gone)?;
        let (answerer, answer) = oneshot::channel();
        commands.send((op, answerer)).await.map_err(|_| gone())?;
        answer.await.map_err(|_| gone())
    }
}
