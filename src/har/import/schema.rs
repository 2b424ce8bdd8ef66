//! The fields of a HAR that the import reads. A `Value` is one whose type differs between tools.

use serde::Deserialize;
use serde_json::Value;

use super::lenient::{Amount, DateTime, List, Nullable, Text};

/// Without its entries.
#[derive(Default)]
pub struct Log {
    pub pages: List<Page>,
    pub browser: Nullable<Browser>,
    pub own: Nullable<OwnLog>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "an object")]
pub struct Browser {
    pub name: Text,
    pub version: Text,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "an object")]
pub struct OwnLog {
    pub redacted: Nullable<bool>,
    pub losses: List<Loss>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "an object")]
pub struct Loss {
    pub time: DateTime,
    pub reason: Text,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "an object")]
pub struct Page {
    pub id: Text,
    pub title: Text,
    pub started_date_time: DateTime,
    pub page_timings: Nullable<PageTimings>,
    #[serde(rename = "_wiremirror")]
    pub own: Option<OwnPage>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "an object")]
pub struct PageTimings {
    pub on_content_load: Amount,
    pub on_load: Amount,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "an object")]
pub struct OwnPage {
    pub page: Text,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "an object")]
pub struct Entry {
    pub pageref: Text,
    pub started_date_time: DateTime,
    pub time: Amount,
    pub timings: Option<Timings>,
    pub request: Nullable<Request>,
    pub response: Nullable<Response>,
    #[serde(rename = "serverIPAddress")]
    pub server_ip: Text,
    pub connection: Value,
    #[serde(rename = "_serverPort")]
    pub server_port: Amount,
    #[serde(rename = "_fromCache")]
    pub from_cache: Value,
    #[serde(rename = "_resourceType")]
    pub resource_type: Text,
    #[serde(rename = "_initiator")]
    pub initiator: Value,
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
pub struct Timings {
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
pub struct Request {
    pub method: Text,
    pub url: Text,
    pub http_version: Text,
    pub headers: List<Pair>,
    #[serde(rename = "_headersState")]
    pub headers_state: Text,
    #[serde(rename = "_headersReason")]
    pub headers_reason: Text,
    pub body_size: Amount,
    pub post_data: Option<Content>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "an object")]
pub struct Response {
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
    pub content: Nullable<Content>,
    #[serde(rename = "_transferSize")]
    pub transfer_size: Amount,
    #[serde(rename = "_error")]
    pub error: Text,
    #[serde(rename = "_failureText")]
    pub failure_text: Text,
    #[serde(rename = "_fetchedViaServiceWorker")]
    pub via_service_worker: Nullable<bool>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "an object")]
pub struct Pair {
    pub name: Text,
    pub value: Text,
}

/// `content` or `postData`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "an object")]
pub struct Content {
    pub mime_type: Text,
    pub text: Option<Text>,
    #[serde(alias = "_encoding")]
    pub encoding: Text,
    pub params: List<Pair>,
    pub size: Amount,
    pub compression: Option<f64>,
    #[serde(rename = "_file")]
    pub file: Text,
    #[serde(rename = "_sha1")]
    pub sha1: Text,
    #[serde(rename = "_state")]
    pub state: Text,
    #[serde(rename = "_reason")]
    pub reason: Text,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "an object")]
pub struct Message {
    #[serde(rename = "type")]
    pub direction: Text,
    pub time: Amount,
    pub opcode: Amount,
    pub data: Text,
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
pub struct OwnEntry {
    pub id: Amount,
    pub next_hop: Amount,
    pub rules: Vec<String>,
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
pub struct Tls {
    pub protocol: Text,
    pub cipher: Text,
    pub key_exchange: Text,
    pub subject: Text,
    pub issuer: Text,
    pub alternative_names: List<String>,
    pub valid_from: DateTime,
    pub valid_to: DateTime,
}
