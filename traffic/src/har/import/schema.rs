//! The fields of a HAR that the import reads. A `Json` is one whose type differs between tools.

use serde::Deserialize;

use super::lenient::{Amount, DateTime, Json, JsonString, List, Nullable, Number, Text};

/// Without its entries.
#[derive(Default)]
pub(super) struct Log {
    pub pages: List<Page>,
    pub browser: Nullable<Browser>,
    pub own: Nullable<OwnLog>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "an object")]
pub(super) struct Browser {
    pub name: Text,
    pub version: Text,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "an object")]
pub(super) struct OwnLog {
    pub redacted: Nullable<bool>,
    pub losses: List<Loss>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "an object")]
pub(super) struct Loss {
    pub time: DateTime,
    pub reason: Text,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "an object")]
pub(super) struct Page {
    pub id: Text,
    pub title: Text,
    pub started_date_time: DateTime,
    pub page_timings: Nullable<PageTimings>,
    #[serde(rename = "_wiremirror")]
    pub own: Option<OwnPage>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "an object")]
pub(super) struct PageTimings {
    pub on_content_load: Amount,
    pub on_load: Amount,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "an object")]
pub(super) struct OwnPage {
    pub page: Text,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "an object")]
pub(super) struct Entry {
    pub pageref: Text,
    pub started_date_time: DateTime,
    pub time: Amount,
    pub timings: Option<Timings>,
    pub request: Nullable<Request>,
    pub response: Nullable<Response>,
    #[serde(rename = "serverIPAddress")]
    pub server_ip: Text,
    pub connection: Text,
    pub cache: Json,
    #[serde(rename = "_serverPort")]
    pub server_port: Amount,
    #[serde(rename = "_fromCache")]
    pub from_cache: Text,
    /// Safari's.
    #[serde(rename = "_fetchType")]
    pub fetch_type: Text,
    /// Only chrome-har writes it.
    #[serde(rename = "_requestId")]
    pub request_id: Json,
    #[serde(rename = "_resourceType")]
    pub resource_type: Text,
    #[serde(rename = "_initiator")]
    pub initiator: Json,
    /// chrome-har has only a URL in `_initiator`. This is the whole object, as a string of JSON.
    #[serde(rename = "_initiator_detail")]
    pub initiator_detail: Text,
    #[serde(rename = "_frameref")]
    pub frame: Text,
    #[serde(rename = "_webSocketMessages")]
    pub socket_messages: List<Message>,
    #[serde(rename = "_eventSourceMessages")]
    pub stream_events: List<Message>,
    #[serde(rename = "_wiremirror")]
    pub own: Option<OwnEntry>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "an object")]
pub(super) struct Timings {
    pub blocked: Amount,
    pub dns: Amount,
    pub connect: Amount,
    pub ssl: Amount,
    pub send: Amount,
    pub wait: Amount,
    pub receive: Amount,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "an object")]
pub(super) struct Request {
    pub method: Text,
    pub url: Text,
    pub http_version: Text,
    pub headers: List<Pair>,
    #[serde(rename = "_headersState")]
    pub headers_state: Text,
    #[serde(rename = "_headersReason")]
    pub headers_reason: Text,
    pub cookies: Json,
    pub query_string: Json,
    pub body_size: Amount,
    pub post_data: Option<Content>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "an object")]
pub(super) struct Response {
    pub status: Amount,
    pub status_text: Text,
    pub http_version: Text,
    pub headers: List<Pair>,
    #[serde(rename = "_headersState")]
    pub headers_state: Text,
    #[serde(rename = "_headersReason")]
    pub headers_reason: Text,
    #[serde(rename = "redirectURL")]
    pub redirect_url: Text,
    pub cookies: Json,
    pub body_size: Amount,
    pub content: Nullable<Content>,
    #[serde(rename = "_transferSize")]
    pub transfer_size: Amount,
    #[serde(rename = "_error")]
    pub error: Json,
    /// BrowserMob Proxy's.
    #[serde(rename = "_errorMessage")]
    pub error_message: Text,
    #[serde(rename = "_failureText")]
    pub failure_text: Text,
    #[serde(rename = "_fetchedViaServiceWorker")]
    pub via_service_worker: Json,
    // These three are chrome-har's.
    pub from_service_worker: Json,
    pub from_disk_cache: Json,
    pub from_prefetch_cache: Json,
    /// The 304 that crossed the wire, in our own export of a revalidated response.
    #[serde(rename = "_notModified")]
    pub not_modified: Option<Box<Response>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "an object")]
pub(super) struct Pair {
    pub name: JsonString,
    pub value: Json,
}

/// A field of a form.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "an object")]
pub(super) struct Param {
    pub name: Text,
    pub value: Json,
    pub file_name: Text,
    pub content_type: Text,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "an object")]
pub(super) struct Cookie {
    pub name: Text,
    pub value: Text,
    pub path: Text,
    pub domain: Text,
    pub expires: Text,
    pub same_site: Text,
    pub http_only: Json,
    pub secure: Json,
}

/// `content` or `postData`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "an object")]
pub(super) struct Content {
    pub mime_type: Text,
    pub text: Option<JsonString>,
    pub encoding: Text,
    #[serde(rename = "_encoding")]
    pub custom_encoding: Text,
    /// Polly.js 5 marks hexadecimal text with it.
    #[serde(rename = "_isBinary")]
    pub is_binary: Json,
    pub params: List<Param>,
    pub comment: Text,
    pub size: Amount,
    pub compression: Number,
    #[serde(rename = "_file")]
    pub file: Text,
    #[serde(rename = "_sha1")]
    pub sha1: Text,
    #[serde(rename = "_state")]
    pub state: Text,
    #[serde(rename = "_reason")]
    pub reason: Text,
}

impl Content {
    pub(super) fn text(&self) -> &str {
        self.text.as_ref().map_or("", |text| &text.string)
    }

    pub(super) fn has_text(&self) -> bool {
        !self.text().is_empty()
    }

    /// In lower case.
    pub(super) fn encoding(&self) -> String {
        let name = if self.encoding.is_empty() {
            &self.custom_encoding
        } else {
            &self.encoding
        };
        name.trim().to_ascii_lowercase()
    }

    /// The number of bytes that the text stands for.
    pub(super) fn decoded_len(&self) -> u64 {
        if self.encoding() != "base64" {
            return self.text().len() as u64;
        }
        let digits = self
            .text()
            .bytes()
            .filter(|byte| *byte != b'=' && !byte.is_ascii_whitespace())
            .count();
        digits as u64 * 3 / 4
    }

    pub(super) fn is_in_a_file(&self) -> bool {
        !self.file.is_empty() || !self.sha1.is_empty()
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "an object")]
pub(super) struct Message {
    #[serde(rename = "type")]
    pub direction: Text,
    pub time: Amount,
    pub opcode: Amount,
    pub data: JsonString,
    pub event_name: Text,
    pub event_id: Text,
    #[serde(rename = "_encoding")]
    pub encoding: Text,
    #[serde(rename = "_state")]
    pub state: Text,
    #[serde(rename = "_reason")]
    pub reason: Text,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "an object")]
pub(super) struct OwnEntry {
    pub id: Amount,
    pub next_hop: Amount,
    pub rules: Vec<String>,
    pub miss: Option<serde_json::Value>,
    pub source: Text,
    pub browser_internal: Nullable<bool>,
    pub request_wire_order: Nullable<bool>,
    pub response_wire_order: Nullable<bool>,
    pub page: Text,
    pub frame: Text,
    pub worker: Text,
    pub worker_type: Text,
    pub remote_port: Amount,
    pub connection_reused: Nullable<bool>,
    pub tls: Option<Tls>,
    pub closed: DateTime,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "an object")]
pub(super) struct Tls {
    pub protocol: Text,
    pub cipher: Text,
    pub key_exchange: Text,
    pub subject: Text,
    pub issuer: Text,
    pub alternative_names: List<String>,
    pub valid_from: DateTime,
    pub valid_to: DateTime,
}
