//! What the store's tests share.
#![allow(dead_code, reason = "each test binary uses a part")]

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use proto::model::event::Kind;
use proto::model::{Body, Exchange, Response, Side, body};
use wiremirror_storage::{Catalog, Extent, Extents, Store, Writer};

pub(crate) struct Session {
    pub catalog: Catalog,
    pub id: String,
    pub folder: PathBuf,
    _data: tempfile::TempDir,
}

impl Session {
    pub(crate) fn start() -> (Self, Writer) {
        let data = tempfile::tempdir().unwrap();
        let catalog = Catalog::new(data.path());
        let writer = catalog.create("test").unwrap();
        let id = writer.store().manifest().id;
        (
            Self {
                folder: data.path().join("sessions").join(&id),
                catalog,
                id,
                _data: data,
            },
            writer,
        )
    }

    pub(crate) fn open(&self) -> Store {
        self.catalog.open(&self.id).unwrap()
    }

    pub(crate) fn segment_bytes(&self) -> u64 {
        children(&self.folder.join("bodies"))
            .iter()
            .map(|path| fs::metadata(path).unwrap().len())
            .sum()
    }

    pub(crate) fn cut_off(&self, file: &str, bytes: u64) {
        let file = File::options().write(true).open(self.folder.join(file)).unwrap();
        file.set_len(file.metadata().unwrap().len() - bytes).unwrap();
    }
}

pub(crate) fn children(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder)
        .unwrap()
        .map(|child| child.unwrap().path())
        .collect()
}

pub(crate) fn exchange(id: u64, body: Body) -> Exchange {
    Exchange {
        id,
        response: Some(Response {
            body: Some(body),
            ..Default::default()
        }),
        ..Default::default()
    }
}

pub(crate) fn growing() -> Body {
    Body {
        state: body::State::Growing.into(),
        ..Default::default()
    }
}

pub(crate) fn begin(writer: &mut Writer, id: u64) {
    writer.append(
        Kind::Pending(Exchange {
            in_flight: true,
            ..exchange(id, growing())
        }),
        Extents::default(),
    );
    writer.commit().unwrap();
}

pub(crate) fn complete(writer: &mut Writer, id: u64, extent: Extent) {
    let extents = Extents {
        request: None,
        response: Some(extent),
    };
    writer.append(Kind::Completed(exchange(id, Body::complete(extent.len))), extents);
    writer.commit().unwrap();
}

pub(crate) fn record(writer: &mut Writer, id: u64, bytes: &[u8]) {
    let extent = writer.put(bytes).unwrap();
    complete(writer, id, extent);
}

/// The state and the bytes of a response body.
pub(crate) fn response(store: &Store, id: u64) -> (body::State, Vec<u8>) {
    let entry = store.exchange(id).unwrap();
    let bytes = store
        .body(&entry, Side::Response)
        .unwrap()
        .read_range(0, u64::MAX)
        .unwrap();
    (entry.exchange().unwrap().body(Side::Response).unwrap().state(), bytes)
}

pub(crate) fn pattern(len: usize) -> Vec<u8> {
    (0..len).map(|at| (at % 251) as u8).collect()
}
