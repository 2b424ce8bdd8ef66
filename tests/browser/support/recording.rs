//! A stored session, beside the origin that it was recorded from.

use storage::{BodyReader, Store};
use wiremirror::model::{Exchange, Message, Side};

use super::ledger::Row;
use super::origin::Origin;
use super::recorder::Recorder;
use super::reply::Reply;
use super::sandbox::Sandbox;

/// Records a browser that opens `/`, and presses Ctrl-C once a page has called `done()`.
pub async fn record(routes: impl IntoIterator<Item = (&str, Reply)>) -> Recording {
    record_with(&[], routes).await
}

pub async fn record_with(options: &[&str], routes: impl IntoIterator<Item = (&str, Reply)>) -> Recording {
    let (sandbox, origin) = (Sandbox::new().await, Origin::serve(routes).await);
    let mut recorder = Recorder::start(&sandbox, &[&[origin.url("/").as_str()], options].concat());
    recorder.armed().await;
    origin.done().await;
    recorder.interrupt().await.assert_success();
    Recording::latest(sandbox, origin)
}

pub struct Recording {
    /// All but the browser's own, by id.
    pub exchanges: Vec<Exchange>,
    pub store: Store,
    pub origin: Origin,
    pub sandbox: Sandbox,
}

impl Recording {
    pub fn latest(sandbox: Sandbox, origin: Origin) -> Self {
        let catalog = sandbox.catalog();
        let store = catalog.open(&catalog.resolve("").unwrap()).unwrap();
        let exchanges = store.exchanges(0).map(|entry| entry.unwrap().into_exchange().unwrap());
        Self {
            exchanges: exchanges.filter(|x| !x.browser_internal).collect(),
            store,
            origin,
            sandbox,
        }
    }

    /// The exchanges for a URL as `Origin::url` takes it.
    pub fn all(&self, target: &str) -> Vec<&Exchange> {
        let url = self.origin.url(target);
        self.exchanges.iter().filter(|exchange| exchange.url() == url).collect()
    }

    #[track_caller]
    pub fn exactly<const N: usize>(&self, target: &str) -> [&Exchange; N] {
        match self.all(target).try_into() {
            Ok(exchanges) => exchanges,
            Err(_) => panic!("expected {N} of {target} among:\n{}", self.listing()),
        }
    }

    #[track_caller]
    pub fn one(&self, target: &str) -> &Exchange {
        self.exactly::<1>(target)[0]
    }

    /// What the origin saw of a URL.
    pub fn rows(&self, target: &str) -> Vec<Row> {
        let url = self.origin.url(target);
        self.origin.rows().into_iter().filter(|row| row.url == url).collect()
    }

    pub fn body(&self, exchange: &Exchange, side: Side) -> Vec<u8> {
        let reader = self.body_reader(exchange, side);
        reader.read_range(0, reader.size()).unwrap()
    }

    /// Each with its payload, wherever that is kept.
    pub fn messages(&self, exchange: &Exchange) -> Vec<(Message, Vec<u8>)> {
        let entries = self.store.messages(exchange.id, 0).map(Result::unwrap);
        entries
            .map(|mut entry| {
                entry.load_details().unwrap();
                let message = entry.message().unwrap().clone();
                let mut payload = [message.text.as_bytes(), &message.binary[..]].concat();
                for reader in Side::BOTH.map(|side| self.store.body(&entry, side).unwrap()) {
                    payload.extend(reader.read_range(0, reader.size()).unwrap());
                }
                (message, payload)
            })
            .collect()
    }

    pub(super) fn body_reader(&self, exchange: &Exchange, side: Side) -> BodyReader {
        self.store
            .body(&self.store.exchange(exchange.id).unwrap(), side)
            .unwrap()
    }

    pub(super) fn listing(&self) -> String {
        let line = |x: &Exchange| {
            let (id, method, url, status, kind) = (x.id, x.method(), x.url(), x.status(), &x.resource_type);
            format!("  {id} {method} {url} {status} {kind} {:?} {}\n", x.source(), x.error)
        };
        self.exchanges.iter().map(line).collect()
    }
}
