//! Responses of which the renderer's account is not the network's.

use crate::capture::protocol::Response;

/// How a response reached the renderer.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Handover {
    /// The renderer gets the server's bytes, and reports their end.
    Faithful,
    /// The renderer gets the server's bytes, but may report the end after the first part of them.
    EndsEarly,
    /// The bytes and the end that the renderer reports are those of a viewer's page, as for a PDF.
    Replaced,
    /// The renderer shows a player, which drops the response at once and requests the URL again.
    Dropped,
}

impl Handover {
    pub(super) fn of(resource_type: &str, response: &Response) -> Self {
        match (resource_type, response.mime_type.as_str()) {
            ("image", "multipart/x-mixed-replace") => Self::EndsEarly,
            ("document", mime_type) if is_media(mime_type) => Self::Dropped,
            ("document", mime_type) if !is_parsed_by_renderer(mime_type) => Self::Replaced,
            _ => Self::Faithful,
        }
    }
}

fn is_media(mime_type: &str) -> bool {
    mime_type.starts_with("audio/") || mime_type.starts_with("video/") || mime_type == "application/ogg"
}

/// An extension can bring a viewer for any type, so this lists the types that need none.
fn is_parsed_by_renderer(mime_type: &str) -> bool {
    let is_text = mime_type.starts_with("text/") && mime_type != "text/pdf";
    let is_code = ["xml", "json", "script"]
        .iter()
        .any(|ending| mime_type.ends_with(ending));
    is_text || is_code || mime_type.starts_with("image/") || matches!(mime_type, "" | "multipart/x-mixed-replace")
}
