//! Exports and imports: streams on one side, blocking readers and writers on the other.

use std::cell::Cell;
use std::io::{self, BufWriter, Write};

use futures::{StreamExt, TryStreamExt};
use tokio::sync::mpsc;
use tokio_util::io::{StreamReader, SyncIoBridge};
use tonic::{Status, Streaming};

use super::error::stored;
use super::v1::{self, export_request::Format};
use super::{Reason, Stream};
use crate::filter::Filter;
use crate::storage::{Catalog, Manifest, Store};
use crate::sync::blocking;
use crate::{har, json, redact};

const CHUNK: usize = 256 << 10;

struct ChunkWriter<'a> {
    chunks: &'a mpsc::Sender<Result<v1::ExportChunk, Status>>,
    done: &'a Cell<u64>,
    total: u64,
}

impl Write for ChunkWriter<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let data = bytes::Bytes::copy_from_slice(&bytes[..bytes.len().min(CHUNK)]);
        let len = data.len();
        let chunk = v1::ExportChunk { data, done: self.done.get().min(self.total), total: self.total };
        self.chunks.blocking_send(Ok(chunk)).map(|()| len).map_err(|_| io::ErrorKind::BrokenPipe.into())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub fn export(store: Store, filter: Filter, request: v1::ExportRequest) -> Stream<v1::ExportChunk> {
    let (chunks, receiver) = mpsc::channel(2);
    // A thread of its own, since a client that stalls would keep one of the shared ones for good.
    std::thread::spawn(move || {
        let (done, totals) = (Cell::new(0), store.progress().totals);
        let out = BufWriter::with_capacity(
            CHUNK,
            ChunkWriter { chunks: &chunks, done: &done, total: totals.exchanges + totals.in_flight },
        );
        let entries = store.exchanges(0).take_while(|_| !chunks.is_closed()).inspect(|_| done.set(done.get() + 1));
        if let Err(har::Error::Store(error)) = write(&store, filter.select(entries, &store), &request, out) {
            drop(chunks.blocking_send(Err(stored(error))));
        }
    });
    Box::pin(tokio_stream::wrappers::ReceiverStream::new(receiver))
}

fn write(
    store: &Store,
    entries: impl Iterator<Item = crate::storage::Result<crate::storage::Entry>>,
    request: &v1::ExportRequest,
    mut out: impl Write,
) -> Result<(), har::Error> {
    match request.format() {
        Format::Har => _ = har::write(store, entries, har::Options { redact: request.redact }, &mut out)?,
        Format::JsonLines => {
            for entry in entries {
                let mut exchange = entry?.into_exchange()?;
                if request.redact {
                    redact::exchange(&mut exchange);
                }
                writeln!(out, "{}", json::to_string(&exchange))?;
            }
        }
    }
    Ok(out.flush()?)
}

pub async fn import(catalog: Catalog, mut chunks: Streaming<v1::ImportChunk>) -> Result<Manifest, Status> {
    let first = chunks.message().await?.unwrap_or_default();
    let label = super::sessions::label(&first.label);
    let data = futures::stream::iter([Ok(first)]).chain(chunks).map_ok(|chunk| chunk.data).map_err(io::Error::other);
    let input = SyncIoBridge::new(StreamReader::new(data));
    blocking(move || {
        let mut writer = catalog.create(&label).map_err(stored)?;
        let id = writer.store().manifest().id;
        let imported = har::read(input, &mut writer).map_err(|error| match error {
            har::ImportError::Store(error) => stored(error),
            error => Reason::BadHar.with(error),
        });
        let finished = imported.and_then(|_| Ok(writer.finish("imported").map_err(stored)?.manifest()));
        finished.inspect_err(|_| drop(catalog.delete(&id)))
    })
    .await
}
