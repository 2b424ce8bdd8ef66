//! The fields of CDP's network events that capture reads. Every one may be missing, and enums
//! stay strings, so that a newer or older browser still gets recorded.

use proto::model::Header;
use serde::{Deserialize, de};

use crate::cdp::Binary;

/// Seconds on the browser's monotonic clock, which NetLog shares.
pub type Ticks = f64;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct RequestWillBeSent {
    pub request_id: String,
    pub loader_id: String,
    pub frame_id: String,
    pub request: Request,
    pub timestamp: Ticks,
    pub wall_time: f64,
    pub initiator: Initiator,
    pub r#type: String,
    /// The response to the previous hop.
    pub redirect_response: Option<Response>,
    pub redirect_has_extra_info: bool,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Request {
    pub url: String,
    pub method: String,
    pub headers: HeaderMap,
    pub has_post_data: bool,
    pub post_data_entries: Vec<PostDataEntry>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct PostDataEntry {
    /// Absent for a file or a blob.
    pub bytes: Option<Binary>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Initiator {
    pub r#type: String,
    pub url: String,
    pub line_number: Option<f64>,
    pub stack: Stack,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Stack {
    pub call_frames: Vec<CallFrame>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct CallFrame {
    pub function_name: String,
    pub url: String,
    pub line_number: f64,
    pub column_number: f64,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ResponseReceived {
    pub request_id: String,
    pub timestamp: Ticks,
    pub r#type: String,
    pub response: Response,
    pub has_extra_info: bool,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Response {
    pub url: String,
    pub status: u32,
    pub status_text: String,
    pub headers: HeaderMap,
    pub mime_type: String,
    pub charset: String,
    pub connection_reused: bool,
    pub connection_id: f64,
    #[serde(rename = "remoteIPAddress")]
    pub remote_ip_address: String,
    pub remote_port: u32,
    pub from_disk_cache: bool,
    pub from_service_worker: bool,
    pub from_prefetch_cache: bool,
    pub service_worker_response_source: String,
    /// Not in the event: whether one of our rules gave it.
    #[serde(skip)]
    pub from_rule: bool,
    /// Not in the event: whether one of our rules gave it in place of the server's.
    #[serde(skip)]
    pub replaced_by_rule: bool,
    pub encoded_data_length: f64,
    pub timing: Option<Timing>,
    pub protocol: String,
    pub security_details: Option<SecurityDetails>,
}

/// Milliseconds from `request_time`, or -1 for a phase that did not happen.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Timing {
    pub request_time: Ticks,
    pub dns_start: f64,
    pub dns_end: f64,
    pub connect_start: f64,
    pub connect_end: f64,
    pub ssl_start: f64,
    pub ssl_end: f64,
    pub send_start: f64,
    pub send_end: f64,
    pub receive_headers_end: f64,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SecurityDetails {
    pub protocol: String,
    pub key_exchange: String,
    pub key_exchange_group: String,
    pub cipher: String,
    pub subject_name: String,
    pub san_list: Vec<String>,
    pub issuer: String,
    pub valid_from: f64,
    pub valid_to: f64,
}

/// The network service's view of a request or a response.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ExtraInfo {
    pub request_id: String,
    pub headers: HeaderMap,
    /// Only the event for a request has this.
    pub connect_timing: Option<Timing>,
    /// Only the event for a response has this.
    pub status_code: u32,
    pub headers_text: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct DataReceived {
    pub request_id: String,
    pub data_length: u64,
    /// Present while the body is being streamed.
    pub data: Option<Binary>,
}

/// `loadingFinished` and `loadingFailed`.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct LoadingEnded {
    pub request_id: String,
    pub timestamp: Ticks,
    pub encoded_data_length: f64,
    pub error_text: String,
    pub blocked_reason: String,
    pub cors_error_status: Option<CorsErrorStatus>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct CorsErrorStatus {
    pub cors_error: String,
}

/// Every `webSocket…` event, and `eventSourceMessageReceived`.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SocketEvent {
    pub request_id: String,
    pub timestamp: Ticks,
    pub wall_time: f64,
    pub url: String,
    pub initiator: Initiator,
    pub request: Request,
    pub response: SocketResponse,
    pub error_message: String,
    pub event_name: String,
    pub event_id: String,
    pub data: String,
}

/// A handshake's response, or a frame.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SocketResponse {
    pub status: u32,
    pub status_text: String,
    pub headers: HeaderMap,
    pub headers_text: String,
    pub opcode: f64,
    pub payload_data: String,
}

/// `downloadWillBegin` and `downloadProgress`.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Download {
    pub guid: String,
    pub frame_id: String,
    pub url: String,
    pub state: String,
    pub file_path: Option<std::path::PathBuf>,
    /// Not in the event: when it was heard.
    #[serde(skip)]
    pub wall_time: f64,
}

/// CDP's header object as a list. It joins repeated headers with line feeds.
#[derive(Clone, Debug, Default)]
pub struct HeaderMap(pub Vec<Header>);

impl<'de> Deserialize<'de> for HeaderMap {
    fn deserialize<D: de::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visitor;
        impl<'de> de::Visitor<'de> for Visitor {
            type Value = HeaderMap;

            fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
                formatter.write_str("headers")
            }

            fn visit_map<M: de::MapAccess<'de>>(self, mut map: M) -> Result<HeaderMap, M::Error> {
                let mut headers = Vec::with_capacity(16);
                while let Some((name, value)) = map.next_entry::<String, String>()? {
                    if value.contains('\n') {
                        headers.extend(value.split('\n').map(|value| Header::new(&name, value)));
                    } else {
                        headers.push(Header { name, value });
                    }
                }
                Ok(HeaderMap(headers))
            }
        }
        deserializer.deserialize_map(Visitor)
    }
}
