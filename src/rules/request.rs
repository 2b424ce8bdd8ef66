//! A request or response that the browser has paused.

use bytes::Bytes;
use serde::Deserialize;

use crate::capture::protocol;
use proto::model::Header;

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Paused {
    /// The one that it was paused in.
    #[serde(skip)]
    pub session: crate::cdp::SessionId,
    pub request_id: String,
    pub request: protocol::Request,
    pub frame_id: String,
    pub resource_type: String,
    /// The id under which capture knows it, if it does.
    pub network_id: String,
    pub response_status_code: Option<u32>,
    pub response_error_reason: Option<String>,
    pub response_headers: Vec<PausedHeader>,
}

#[derive(Debug, Deserialize)]
pub struct PausedHeader {
    pub name: String,
    /// As the server sent it, which need not be UTF-8.
    pub value: bytes::Bytes,
}

/// As much of a request's body as can be seen.
#[derive(Clone, Debug, Default)]
pub struct ShownBody {
    pub bytes: Bytes,
    /// The browser leaves out a stream, and a form's files from disk.
    pub has_gaps: bool,
}

impl Paused {
    pub fn url(&self) -> &str {
        &self.request.url
    }

    pub fn headers(&self) -> &[Header] {
        &self.request.headers.0
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        Header::find(self.headers(), name)
    }

    pub fn body(&self) -> ShownBody {
        let entries = &self.request.post_data_entries;
        let shown: Vec<&[u8]> = entries.iter().filter_map(|entry| Some(&entry.bytes.as_ref()?.0[..])).collect();
        let has_gaps = shown.len() < entries.len() || self.request.has_post_data && entries.is_empty();
        ShownBody { bytes: shown.concat().into(), has_gaps }
    }

    /// With one character for each byte of a value.
    pub fn response_headers(&self) -> Vec<Header> {
        let value = |header: &PausedHeader| header.value.iter().copied().map(char::from).collect::<String>();
        self.response_headers.iter().map(|header| Header::new(&header.name, value(header))).collect()
    }

    pub fn is_response(&self) -> bool {
        self.response_status_code.is_some() || self.response_error_reason.is_some()
    }

    /// If this is a preflight, the method that it asks about.
    pub fn preflighted_method(&self) -> Option<&str> {
        self.header("access-control-request-method").filter(|_| self.request.method == "OPTIONS")
    }

    /// The same for all hops of a request, whose ids differ after the last dot.
    pub fn job(&self) -> &str {
        // A web font's second try is a new job, but keeps its other id.
        if self.resource_type == "Font" && !self.network_id.is_empty() {
            return &self.network_id;
        }
        self.request_id.rsplit_once('.').map_or(&self.request_id, |(job, _)| job)
    }

    pub fn origin(&self) -> &str {
        let url = self.url();
        url.match_indices('/').nth(2).map_or(url, |(end, _)| &url[..end])
    }
}
