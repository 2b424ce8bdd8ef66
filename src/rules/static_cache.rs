//! Responses that all sessions share, as files in the data directory.
//!
//! It is filled from captured exchanges rather than from paused responses: only those have the
//! wire's headers, which tell whether a response is private.

use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use prost::Message;

use super::{Action, Answer, Enforcer, without_framing};
use crate::model::{Exchange, Header, Side, Source, body::State, event::Kind};
use crate::redact;
use crate::session::Session;
use crate::storage::{Entry, Store};
use crate::sync::blocking;

const FOLDER: &str = "static";
const LARGEST_BODY: u64 = 32 << 20;
/// Of one URL. A response that varies more than this is not static.
const MOST_VARIANTS: usize = 16;

#[derive(Clone)]
pub struct StaticCache {
    folder: PathBuf,
    max_age: Duration,
}

#[derive(Message)]
struct Cached {
    #[prost(message, repeated, tag = "1")]
    headers: Vec<Header>,
    #[prost(bytes = "bytes", tag = "2")]
    body: Bytes,
}

pub fn clear(data_dir: &Path) -> io::Result<()> {
    fs::remove_dir_all(data_dir.join(FOLDER))
        .or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
}

impl StaticCache {
    pub(super) fn new(data_dir: &Path, max_age: Duration) -> Self {
        Self { folder: data_dir.join(FOLDER), max_age }
    }

    pub(super) fn answer(&self, method: &str, url: &str, request: &[Header]) -> Option<Answer> {
        if !is_shareable_request(method, request) {
            return None;
        }
        fs::read_dir(self.folder_of(url)).ok()?.flatten().find_map(|file| {
            file.metadata().ok()?.modified().ok()?.elapsed().ok().filter(|age| *age < self.max_age)?;
            let Cached { headers, body } = Cached::decode(Bytes::from(fs::read(file.path()).ok()?)).ok()?;
            (file.file_name() == *variant(&headers, request)?).then_some(Answer::Respond { status: 200, headers, body })
        })
    }

    fn keep(&self, store: &Store, entry: Entry) -> Result<(), Box<dyn std::error::Error>> {
        let (body, exchange) = (store.body(&entry, Side::Response)?, entry.into_exchange()?);
        let (folder, headers) = (self.folder_of(exchange.url()), exchange.header_entries(Side::Response));
        let Some(name) = variant(headers, exchange.header_entries(Side::Request)).filter(|_| is_shareable(&exchange))
        else {
            return Ok(());
        };
        fs::DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
        if fs::read_dir(&folder)?.count() < MOST_VARIANTS || folder.join(&name).exists() {
            let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
            file.write_all(
                &Cached { headers: without_framing(headers), body: body.read_range(0, body.size())?.into() }
                    .encode_to_vec(),
            )?;
            file.persist(folder.join(name))?;
        }
        Ok(())
    }

    fn folder_of(&self, url: &str) -> PathBuf {
        self.folder.join(blake3::hash(url.as_bytes()).to_string())
    }
}

/// Follows a session's log, and keeps what its `cache` rules match.
pub(super) async fn fill(session: Session, enforcer: Arc<Enforcer>) {
    let (store, mut status) = (session.store().clone(), session.status());
    let Ok(mut cursor) = store.cursor_after(store.progress().last_sequence) else { return };
    while status.changed().await.is_ok() {
        while let Ok(Some(entry)) = store.next_event(&mut cursor) {
            let Some(Kind::Completed(exchange)) = &entry.event().kind else { continue };
            let current = enforcer.current();
            let mut matching =
                current.rules.iter().filter(|rule| rule.matcher.matches_target(exchange.method(), exchange.url()));
            let Some(cache) = matching
                .find_map(|rule| if let Action::Cache(cache) = &rule.action { Some(cache.clone()) } else { None })
            else {
                continue;
            };
            let store = store.clone();
            blocking(move || {
                cache.keep(&store, entry).unwrap_or_else(|error| tracing::warn!(%error, "cannot fill the static cache"))
            })
            .await;
        }
    }
}

fn directives<'a>(headers: &'a [Header], name: &'a str) -> impl Iterator<Item = String> + 'a {
    let values = headers.iter().filter(move |header| header.is(name)).flat_map(|header| header.value.split(','));
    values.map(|value| value.split('=').next().unwrap_or_default().trim().to_ascii_lowercase())
}

/// Names the request's values of the headers that a response varies by; `None` if it cannot be shared.
fn variant(response: &[Header], request: &[Header]) -> Option<String> {
    let mut hasher = blake3::Hasher::new();
    // The body is kept decoded.
    for name in directives(response, "vary").filter(|name| name != "accept-encoding") {
        if name == "*" || redact::is_credential_header(&name) {
            return None;
        }
        hasher.update(format!("{name}: {:?}\n", Header::find(request, &name)).as_bytes());
    }
    Some(hasher.finalize().to_string())
}

/// Cookies go with every request to their site, static or not, so they alone do not make one private.
fn is_shareable_request(method: &str, headers: &[Header]) -> bool {
    method == "GET"
        && !headers
            .iter()
            .any(|header| header.is("range") || !header.is("cookie") && redact::is_credential_header(&header.name))
}

fn is_shareable(exchange: &Exchange) -> bool {
    let response = exchange.header_entries(Side::Response);
    exchange.source() == Source::Network
        && exchange.status() == 200
        && !exchange.lacks_wire_headers()
        && exchange
            .body(Side::Response)
            .is_some_and(|body| body.state() == State::Complete && body.size <= LARGEST_BODY)
        && is_shareable_request(exchange.method(), exchange.header_entries(Side::Request))
        && Header::find(response, "set-cookie").is_none()
        && !directives(response, "cache-control").any(|directive| directive == "private" || directive == "no-store")
}
