//! A request or response that the browser has paused.

use bytes::Bytes;
use proto::model::Header;
use serde::Deserialize;

use crate::capture::protocol;

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Paused {
    /// The session in which it was paused.
    #[serde(skip)]
    pub(super) session: crate::cdp::SessionId,
    pub(super) request_id: String,
    pub(super) request: protocol::Request,
    pub(super) frame_id: String,
    pub resource_type: String,
    /// The `Accept-Language` that the browser will add if the request has none, once that is known.
    #[serde(skip)]
    pub default_language: Option<std::sync::Arc<str>>,
    /// The id under which capture knows it, if it does.
    pub(super) network_id: String,
    pub(super) response_status_code: Option<u32>,
    pub(super) response_error_reason: Option<String>,
    pub(super) response_headers: Vec<PausedHeader>,
}

#[derive(Debug, Deserialize)]
pub(super) struct PausedHeader {
    pub name: String,
    /// This is as the server sent it, so it need not be UTF-8.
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
    /// A request that no browser holds, for trying rules out. `resource_type` is as in `Document` or `XHR`.
    pub fn example(method: &str, url: &str, resource_type: &str, headers: Vec<Header>, body: &[u8]) -> Self {
        let entry = protocol::PostDataEntry {
            bytes: Some(crate::cdp::Binary(body.to_vec())),
        };
        let request = protocol::Request {
            method: method.to_owned(),
            url: url.to_owned(),
            headers: protocol::HeaderMap(headers),
            has_post_data: !body.is_empty(),
            post_data_entries: vec![entry],
        };
        Self {
            request,
            resource_type: resource_type.to_owned(),
            ..Self::default()
        }
    }

    pub fn method(&self) -> &str {
        &self.request.method
    }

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
        let shown: Vec<&[u8]> = entries
            .iter()
            .filter_map(|entry| Some(&entry.bytes.as_ref()?.0[..]))
            .collect();
        let has_gaps = shown.len() < entries.len() || self.request.has_post_data && entries.is_empty();
        ShownBody {
            bytes: shown.concat().into(),
            has_gaps,
        }
    }

    /// In these values, each character stands for one byte.
    pub(super) fn response_headers(&self) -> Vec<Header> {
        let value = |header: &PausedHeader| header.value.iter().copied().map(char::from).collect::<String>();
        self.response_headers
            .iter()
            .map(|header| Header::new(&header.name, value(header)))
            .collect()
    }

    pub(super) fn is_response(&self) -> bool {
        self.response_status_code.is_some() || self.response_error_reason.is_some()
    }

    /// If this is a preflight, the method that it asks about.
    pub fn preflighted_method(&self) -> Option<&str> {
        self.header("access-control-request-method")
            .filter(|_| self.request.method == "OPTIONS")
    }

    /// An id that is the same for all hops of a request, whose ids differ after the last dot
    /// (content/browser/devtools/devtools_url_loader_interceptor.cc).
    pub(super) fn chain_id(&self) -> &str {
        // A web font's second try is a new job, but keeps its other id.
        if self.resource_type == "Font" && !self.network_id.is_empty() {
            return &self.network_id;
        }
        self.request_id
            .rsplit_once('.')
            .map_or(&self.request_id, |(job, _)| job)
    }

    pub fn origin(&self) -> &str {
        let url = self.url();
        url.match_indices('/').nth(2).map_or(url, |(end, _)| &url[..end])
    }
}
