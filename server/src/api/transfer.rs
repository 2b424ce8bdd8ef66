//! Exports and imports: streams on one side, blocking readers and writers on the other.

use std::cell::Cell;
use std::io::{self, BufWriter, Write};

use futures::{StreamExt, TryStreamExt};
use proto::json;
use storage::{Catalog, Manifest, Store};
use tokio::sync::mpsc;
use tokio_util::io::{StreamReader, SyncIoBridge};
use tonic::{Status, Streaming};
use traffic::filter::Filter;
use traffic::har;
use util::sync::blocking;

use super::error::status;
use super::v1::export_request::Format;
use super::v1::{self};
use super::{Reason, Stream};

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
        let chunk = v1::ExportChunk {
            data,
            done: self.done.get().min(self.total),
            total: self.total,
        };
        self.chunks
            .blocking_send(Ok(chunk))
            .map(|()| len)
            .map_err(|_| io::ErrorKind::BrokenPipe.into())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub fn export(store: Store, filter: Filter, request: v1::ExportRequest) -> Stream<v1::ExportChunk> {
    let (chunks, receiver) = mpsc::channel(2);
    // A thread of its own, since a client that stalls would keep one of the shared ones for good.
    std::thread::spawn(move || {
        if let Err(har::Error::Store(error)) = write(&store, &filter, &request, &chunks) {
            drop(chunks.blocking_send(Err(status(error))));
        }
    });
    Box::pin(tokio_stream::wrappers::ReceiverStream::new(receiver))
}

fn write(
    store: &Store,
    filter: &Filter,
    request: &v1::ExportRequest,
    chunks: &mpsc::Sender<Result<v1::ExportChunk, Status>>,
) -> Result<(), har::Error> {
    let entries = filter.select(store.exchanges(0).take_while(|_| !chunks.is_closed()), store);
    let mut selection = har::Selection::new(store, entries, request.redact, || chunks.is_closed())?;
    let done = Cell::new(0);
    let count_entry = || done.set(done.get() + 1);
    let mut out = BufWriter::with_capacity(
        CHUNK,
        ChunkWriter {
            chunks,
            done: &done,
            total: selection.count(),
        },
    );
    match request.format() {
        Format::Har => har::write(selection, count_entry, &mut out)?,
        Format::JsonLines => {
            for entry in selection.entries() {
                writeln!(out, "{}", json::to_string(&selection.exchange(entry?)?))?;
                count_entry();
            }
        }
    }
    Ok(out.flush()?)
}

pub async fn import(catalog: Catalog, mut chunks: Streaming<v1::ImportChunk>) -> Result<Manifest, Status> {
    let first = chunks.message().await?.unwrap_or_default();
    let label = super::sessions::label(&first.label);
    let data = futures::stream::iter([Ok(first)])
        .chain(chunks)
        .map_ok(|chunk| chunk.data)
        .map_err(io::Error::other);
    let input = SyncIoBridge::new(StreamReader::new(data));
    blocking(move || {
        let mut writer = catalog.create(&label).map_err(status)?;
        let id = writer.store().manifest().id;
        let imported = har::read(input, &mut writer).map_err(|error| match error {
            har::ImportError::Store(error) => status(error),
            error => Reason::BadHar.with(error),
        });
        let finished = imported.and_then(|_| Ok(writer.finish("imported").map_err(status)?.manifest()));
        finished.inspect_err(|_| drop(catalog.delete(&id)))
    })
    .await
}
