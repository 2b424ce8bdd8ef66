//! An imported body, with how far it can be trusted.

use proto::model::Body;
use proto::model::body::State;

pub(super) type Described = (Body, Vec<u8>);

/// The body that wiremirror's `_state` and `_reason` describe.
pub(super) fn stated(state: &str, reason: &str, size: u64) -> Body {
    let state = match state {
        "" => State::Complete,
        "partial" => State::Partial,
        "transcoded" => State::Transcoded,
        "redacted" if size > 0 => State::Transcoded,
        _ => return Body::cut(size, reason),
    };
    Body {
        state: state.into(),
        reason: reason.to_owned(),
        size,
    }
}

pub(super) fn transcoded(reason: &str, size: usize) -> Body {
    stated("transcoded", reason, size as u64)
}
