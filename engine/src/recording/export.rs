//! Writing a session as a HAR or as JSON lines.

use std::cell::Cell;
use std::io::{self, BufWriter, Write};

use futures::Stream;
use proto::v1::export_request::Format;
use proto::{json, v1};
use storage::Store;
use tokio::sync::mpsc;
use traffic::filter::Filter;
use traffic::har;

use super::workers::{self, Turns};
use super::{Recording, RecordingError};
use crate::Error;

/// A stalled client holds several chunks, in the queues here and in those of its connection.
const CHUNK: usize = 128 << 10;

static EXPORTS: Turns = Turns::new();

type Chunks = mpsc::Sender<v1::ExportChunk>;

impl Recording {
    /// `filter` is the request's, parsed. The stream ends without an error only if the file is whole.
    pub fn export(
        &self,
        request: v1::ExportRequest,
        filter: Filter,
    ) -> impl Stream<Item = Result<v1::ExportChunk, Error>> + use<> {
        let store = self.store.clone();
        stream_from(move |chunks| match write(&store, &filter, &request, chunks) {
            Ok(()) => Ok(()),
            Err(har::Error::Store(error)) => Err(error.into()),
            Err(har::Error::Write(error)) => Err(RecordingError::TransferFailed(error.to_string()).into()),
        })
    }
}

fn stream_from(
    write: impl FnOnce(&Chunks) -> Result<(), Error> + Send + 'static,
) -> impl Stream<Item = Result<v1::ExportChunk, Error>> {
    async_stream::try_stream! {
        let (client, mut chunks) = mpsc::channel(1);
        // It is a task of its own, since nothing polls the stream of a client that has stalled.
        let exporting = tokio::spawn(run(write, client));
        while let Some(chunk) = chunks.recv().await {
            yield chunk;
        }
        exporting.await.map_err(|error| RecordingError::TransferFailed(error.to_string()))??;
    }
}

/// Passes on what `write` makes, until it ends or the client leaves or stalls.
async fn run(write: impl FnOnce(&Chunks) -> Result<(), Error> + Send + 'static, client: Chunks) -> Result<(), Error> {
    let mut turn = tokio::select! {
        turn = EXPORTS.take() => turn,
        () = client.closed() => return Ok(()),
    };
    let (sender, mut written) = mpsc::channel(2);
    let worker = workers::spawn(move || write(&sender));
    loop {
        let chunk = tokio::select! {
            chunk = written.recv() => chunk,
            () = client.closed() => None,
        };
        let Some(chunk) = chunk else { break };
        if turn.wait_for_client(client.send(chunk)).await?.is_err() {
            break;
        }
    }
    // This tells the worker to stop, if it has not finished.
    drop(written);
    worker.await
}

fn write(store: &Store, filter: &Filter, request: &v1::ExportRequest, chunks: &Chunks) -> Result<(), har::Error> {
    let entries = filter.select(store.exchanges(0).take_while(|_| !chunks.is_closed()), store);
    let mut selection = har::Selection::new(store, entries, request.redact, || chunks.is_closed())?;
    let done = Cell::new(0);
    let count_entry = || done.set(done.get() + 1);
    let writer = ChunkWriter {
        chunks,
        done: &done,
        total: selection.count(),
    };
    let mut out = BufWriter::with_capacity(CHUNK, writer);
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

struct ChunkWriter<'a> {
    chunks: &'a Chunks,
    done: &'a Cell<u64>,
    total: u64,
}

impl Write for ChunkWriter<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let len = bytes.len().min(CHUNK);
        let chunk = v1::ExportChunk {
            data: bytes::Bytes::copy_from_slice(&bytes[..len]),
            done: self.done.get().min(self.total),
            total: self.total,
        };
        match self.chunks.blocking_send(chunk) {
            Ok(()) => Ok(len),
            Err(_) => Err(io::ErrorKind::BrokenPipe.into()),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use futures::StreamExt;

    use super::*;

    #[tokio::test]
    async fn a_panic_ends_the_export_with_an_error() {
        let export = stream_from(|chunks| {
            chunks.blocking_send(v1::ExportChunk::default()).unwrap();
            panic!("a fault in the writer")
        });
        let items: Vec<_> = export.collect().await;
        assert!(matches!(
            items[..],
            [Ok(_), Err(Error::Recording(RecordingError::TransferFailed(_)))]
        ));
    }
}
