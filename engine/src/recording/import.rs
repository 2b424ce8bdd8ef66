//! Making a session from a HAR. An import that does not finish leaves no session.

use std::collections::HashMap;
use std::io::{self, Read};
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use futures::{Stream, StreamExt};
use storage::{Catalog, Store, Writer};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;
use traffic::har;
use util::sync::Lock;

use super::workers::{self, Turns};
use super::{RecordingError, clean_label};
use crate::Error;

static IMPORTS: Turns = Turns::new();

/// The imports that are under way, by the ids of their sessions.
#[derive(Clone, Default)]
pub(crate) struct Imports(Arc<Mutex<HashMap<String, Import>>>);

#[derive(Clone)]
struct Import {
    store: Store,
    stop: CancellationToken,
    ended: CancellationToken,
}

impl Imports {
    /// Dropping the future gives the import up.
    pub(crate) async fn run(
        &self,
        catalog: Catalog,
        label: &str,
        data: impl Stream<Item = io::Result<Bytes>>,
    ) -> Result<Store, Error> {
        let mut turn = IMPORTS.take().await;
        let (sender, chunks) = mpsc::channel(1);
        let stop = CancellationToken::new();
        let worker = workers::spawn({
            let imports = self.clone();
            let label = clean_label(label);
            let stop = stop.clone();
            move || {
                let writer = catalog.create(&label)?;
                let _registration = imports.register(catalog, writer.store(), stop);
                parse(ChunkReader::new(chunks), writer)
            }
        });
        let feed = async {
            let mut data = std::pin::pin!(data);
            loop {
                let chunk = turn.wait_for_client(data.next()).await?;
                let is_last = chunk.is_none();
                if sender.send(chunk.transpose()).await.is_err() || is_last {
                    return Ok::<_, RecordingError>(());
                }
            }
        };
        let mut worker = std::pin::pin!(worker);
        let fed = tokio::select! {
            imported = &mut worker => return imported,
            fed = feed => fed.map_err(Error::from),
            () = stop.cancelled() => Err(Error::EndedFirst),
        };
        // The worker fails if its input breaks off. The caller hears why once the session is gone.
        drop(sender);
        let imported = worker.await;
        imported.map_err(|error| fed.err().unwrap_or(error))
    }

    pub(crate) fn store(&self, id: &str) -> Option<Store> {
        self.0.locked().get(id).map(|import| import.store.clone())
    }

    pub(crate) fn ids(&self) -> Vec<String> {
        self.0.locked().keys().cloned().collect()
    }

    /// Gives up the import into this session and waits for its end. Returns whether there was one.
    pub(crate) async fn stop(&self, id: &str) -> bool {
        let import = self.0.locked().get(id).cloned();
        let Some(import) = import else { return false };
        import.stop.cancel();
        import.ended.cancelled().await;
        true
    }

    fn register(self, catalog: Catalog, store: &Store, stop: CancellationToken) -> Registration {
        let import = Import {
            store: store.clone(),
            stop,
            ended: CancellationToken::new(),
        };
        self.0.locked().insert(store.manifest().id, import.clone());
        Registration {
            imports: self,
            catalog,
            import,
        }
    }
}

/// Cleans up after an import, however its thread ends.
struct Registration {
    imports: Imports,
    catalog: Catalog,
    import: Import,
}

impl Drop for Registration {
    fn drop(&mut self) {
        let manifest = self.import.store.manifest();
        if !manifest.is_finished()
            && let Err(error) = self.catalog.discard(&self.import.store)
        {
            tracing::warn!(session = manifest.id, %error, "cannot delete an unfinished import");
        }
        self.imports.0.locked().remove(&manifest.id);
        self.import.ended.cancel();
    }
}

fn parse(input: ChunkReader, mut writer: Writer) -> Result<Store, Error> {
    match har::read(input, &mut writer) {
        Ok(_) => Ok(writer.finish("imported")?),
        Err(har::ImportError::Store(error)) => Err(error.into()),
        Err(error) => Err(RecordingError::BadHar(error).into()),
    }
}

/// Reads what the client sends. `None` marks the end of the file, so a channel that closes before that is an error.
struct ChunkReader {
    chunks: mpsc::Receiver<io::Result<Option<Bytes>>>,
    current: Option<Bytes>,
}

impl ChunkReader {
    fn new(chunks: mpsc::Receiver<io::Result<Option<Bytes>>>) -> Self {
        Self {
            chunks,
            current: Some(Bytes::new()),
        }
    }
}

impl Read for ChunkReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(current) = &mut self.current {
            if !current.is_empty() {
                let len = current.len().min(buffer.len());
                buffer[..len].copy_from_slice(&current.split_to(len));
                return Ok(len);
            }
            self.current = self.chunks.blocking_recv().ok_or(io::ErrorKind::ConnectionAborted)??;
        }
        Ok(0)
    }
}
