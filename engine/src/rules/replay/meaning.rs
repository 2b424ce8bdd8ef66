//! What a request means, however it is spelled.

use std::hash::{Hash, Hasher};

use chromium::intercept::{LARGEST_BODY, ShownBody};
use proto::model::body::State;
use proto::model::{Header, Side};
use storage::{Entry, Store};
use url::{Position, Url};
use util::pattern::Patterns;

use super::body::{self, Format};
use super::value::{Value, quick_hash};

/// A sketch has this many hashes at most, which bounds both the index and the search for the nearest request.
const LARGEST_SKETCH: usize = 256;

/// These name the operation where the method, URL and body do not.
const OPERATION_HEADERS: [&str; 4] = ["x-http-method-override", "soapaction", "x-amz-target", "next-action"];
/// These choose among the forms of one resource, such as a page, its fragment and its JSON.
const VARIANT_HEADERS: [&str; 7] = [
    "accept",
    "x-requested-with",
    "hx-request",
    "x-inertia",
    "x-pjax",
    "turbo-frame",
    "rsc",
];

/// Tells which form of a resource a request asks for. It is no part of the meaning, since browsers spell
/// Accept differently. `None` if the headers lack Accept, as those of a cached entry do.
pub(super) fn variant(headers: &[Header]) -> Option<u64> {
    Header::find(headers, "accept")?;
    Some(quick_hash(VARIANT_HEADERS.map(|name| Header::find(headers, name))))
}

/// The names that need not match.
pub(super) struct Ignored {
    pub params: Patterns,
    pub fields: Patterns,
}

/// A request, as it was sent or recorded.
pub(super) struct Sent<'a> {
    pub method: &'a str,
    pub url: &'a str,
    pub headers: &'a [Header],
    pub body: ShownBody,
}

#[derive(Clone, Debug, Hash)]
pub(super) struct Meaning {
    pub method: String,
    /// The URL up to its query.
    pub address: String,
    pub query: Value,
    pub range: Option<String>,
    /// The headers that name the operation.
    pub operation: Value,
    pub format: Format,
    pub body: Value,
}

impl Meaning {
    pub(super) fn of(sent: &Sent, ignored: &Ignored) -> Self {
        // A HAR may spell a URL otherwise than the browser does, such as with its default port.
        let parsed = Url::parse(sent.url);
        let (address, query) = match &parsed {
            Ok(url) => (&url[..Position::AfterPath], url.query().unwrap_or_default()),
            Err(_) => sent.url.split_once('?').unwrap_or((sent.url, "")),
        };
        let content_type = Header::find(sent.headers, "content-type").unwrap_or_default();
        let (format, body) = body::read(content_type, &sent.body);
        let operation = OPERATION_HEADERS.into_iter().filter_map(|name| {
            let value = Header::find(sent.headers, name)?;
            Some((name.into(), Value::Text(value.into())))
        });
        Self {
            operation: Value::of_pairs(operation),
            method: sent.method.to_ascii_uppercase(),
            address: address.to_owned(),
            query: Value::of_urlencoded(query.as_bytes()).without(&ignored.params),
            range: Header::find(sent.headers, "range").map(|range| range.replace([' ', '\t'], "").to_ascii_lowercase()),
            format,
            body: body.without(&ignored.fields),
        }
    }

    /// All that a preflight tells of the request that is to follow.
    pub(super) fn of_target(method: &str, url: &str, ignored: &Ignored) -> Self {
        Self::of(
            &Sent {
                method,
                url,
                headers: &[],
                body: ShownBody::default(),
            },
            ignored,
        )
    }

    /// The entry's details must be loaded.
    pub(super) fn of_recorded(source: &Store, entry: &Entry, ignored: &Ignored) -> storage::Result<Self> {
        let exchange = entry
            .exchange()
            .ok_or_else(|| storage::Error::Damaged("an exchange is missing".into()))?;
        let body = match exchange.body(Side::Request) {
            None => ShownBody::default(),
            Some(body) if body.size > LARGEST_BODY => ShownBody {
                has_gaps: true,
                ..ShownBody::default()
            },
            Some(body) => ShownBody {
                bytes: source.body(entry, Side::Request)?.read_range(0, body.size)?.into(),
                has_gaps: !matches!(body.state(), State::Complete | State::Transcoded),
            },
        };
        let headers = exchange.header_entries(Side::Request);
        Ok(Self::of(
            &Sent {
                method: exchange.method(),
                url: exchange.url(),
                headers,
                body,
            },
            ignored,
        ))
    }

    pub(super) fn with_plain_body(&self, body: &ShownBody) -> Self {
        Self {
            format: Format::Plain,
            body: body::plain(body),
            ..self.clone()
        }
    }

    /// Equal for equal meanings. A request with an unseen body has none, since it equals no other.
    pub(super) fn key(&self) -> Option<blake3::Hash> {
        self.body.is_fully_seen().then(|| digest(self))
    }

    /// Equal for requests with the same method and URL.
    pub(super) fn target_key(&self) -> u64 {
        quick_hash((&self.method, &self.address, &self.query))
    }

    /// The sorted hashes of its parameters and fields. Similar requests share most of them.
    pub(super) fn sketch(&self) -> Box<[u32]> {
        let mut hashes = vec![quick_hash(&self.range)];
        self.operation.hash_leaves(quick_hash("operation"), &mut hashes);
        self.query.hash_leaves(quick_hash("query"), &mut hashes);
        self.body.hash_leaves(quick_hash("body"), &mut hashes);
        let mut short: Vec<u32> = hashes.into_iter().map(|hash| hash as u32).collect();
        short.sort_unstable();
        short.truncate(LARGEST_SKETCH);
        short.into()
    }
}

/// A hash that is strong enough to stand for the value.
fn digest(value: impl Hash) -> blake3::Hash {
    /// Collects what would be hashed.
    struct Spelling(Vec<u8>);

    impl Hasher for Spelling {
        fn write(&mut self, bytes: &[u8]) {
            self.0.extend_from_slice(bytes);
        }

        fn finish(&self) -> u64 {
            quick_hash(&self.0)
        }
    }

    let mut spelling = Spelling(Vec::new());
    value.hash(&mut spelling);
    blake3::hash(&spelling.0)
}
