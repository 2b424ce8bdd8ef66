//! What the origin answers, written compactly.
//!
//! In pages, scripts and header values, `$A`, `$B` and `$C` stand for three sites, `$TLS` for one on
//! HTTP/2, `$WS` for site A's WebSocket scheme and `$REFUSING` for a port where nothing listens.

use bytes::Bytes;

use super::payload::Payload;

const PRELUDE: &str = include_str!("prelude.js");

#[derive(Clone, Default)]
pub struct Reply {
    pub(super) status: u16,
    pub(super) headers: Vec<(String, String)>,
    pub(super) steps: Vec<Step>,
    pub(super) ending: Ending,
    pub(super) held_until: Option<String>,
    pub(super) decoded: Option<Bytes>,
    pub(super) body_may_be_withheld: bool,
    pub(super) request_body_may_be_withheld: bool,
    pub(super) alternative: Option<(String, Box<Reply>)>,
}

#[derive(Clone)]
pub(super) enum Step {
    /// Text in which the sites are yet to be filled in.
    Template(String),
    Send(Payload),
    AwaitRequest(String),
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Ending {
    #[default]
    Whole,
    Endless,
    Cut,
    HangUp,
}

/// A document that runs `source` as the body of an async function, with the helpers of `prelude.js`.
pub fn page(source: &str) -> Reply {
    page_with("", source)
}

pub fn page_with(html: &str, source: &str) -> Reply {
    // The inline icon keeps the browser from asking for one at a time of its own choosing.
    let head = "<!doctype html><link rel=icon href=data:,>";
    let document = format!("{head}<body>{html}<script>{PRELUDE}(async () => {{\n{source}\n}})()</script>");
    template("text/html; charset=utf-8", document)
}

/// A document with nothing added, in which sites are filled in.
pub fn html(markup: &str) -> Reply {
    template("text/html; charset=utf-8", markup.to_owned())
}

/// A worker's script, with the helpers of `prelude.js`.
pub fn script(source: &str) -> Reply {
    template("text/javascript", format!("{PRELUDE}{source}"))
}

pub fn text(body: &str) -> Reply {
    typed("text/plain; charset=utf-8", body)
}

pub fn bytes(body: impl AsRef<[u8]>) -> Reply {
    typed("application/octet-stream", body)
}

pub fn typed(content_type: &str, body: impl AsRef<[u8]>) -> Reply {
    status(200).header("Content-Type", content_type).then(body)
}

/// A binary body that is never held in memory.
pub fn generated(size: u64) -> Reply {
    status(200)
        .header("Content-Type", "application/octet-stream")
        .step(Step::Send(Payload::Generated(size)))
}

pub fn redirect(code: u16, location: &str) -> Reply {
    status(code).header("Location", location)
}

/// A reply without a body.
pub fn status(code: u16) -> Reply {
    Reply {
        status: code,
        ..Reply::default()
    }
}

fn template(content_type: &str, body: String) -> Reply {
    status(200)
        .header("Content-Type", content_type)
        .step(Step::Template(body))
}

impl Reply {
    /// Closes the connection instead of answering.
    pub fn hang_up() -> Self {
        Self {
            ending: Ending::HangUp,
            ..Self::default()
        }
    }

    pub fn status(self, status: u16) -> Self {
        Self { status, ..self }
    }

    /// Replies are `no-store` unless given a `Cache-Control`.
    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.to_owned(), value.to_owned()));
        self
    }

    /// Marks the body as coded, and says what a recorder should make of it.
    pub fn coded(self, coding: &str, decoded: &str) -> Self {
        Self {
            decoded: Some(decoded.to_owned().into()),
            ..self
        }
        .header("Content-Encoding", coding)
    }

    /// Sends nothing until `path` has been requested.
    pub fn held_until(self, path: &str) -> Self {
        Self {
            held_until: Some(path.to_owned()),
            ..self
        }
    }

    /// Adds a piece to the body.
    pub fn then(self, piece: impl AsRef<[u8]>) -> Self {
        self.step(Step::Send(Payload::Literal(Bytes::copy_from_slice(piece.as_ref()))))
    }

    /// Pauses the body until `path` has been requested.
    pub fn pause_until(self, path: &str) -> Self {
        self.step(Step::AwaitRequest(path.to_owned()))
    }

    /// Leaves the body open for good.
    pub fn endless(self) -> Self {
        Self {
            ending: Ending::Endless,
            ..self
        }
    }

    /// Drops the connection before the body has ended.
    pub fn cut(self) -> Self {
        Self {
            ending: Ending::Cut,
            ..self
        }
    }

    /// Answers with `other` if the request carries `header`.
    pub fn or_if_sent(self, header: &str, other: Self) -> Self {
        Self {
            alternative: Some((header.to_owned(), Box::new(other))),
            ..self
        }
    }

    /// For a body that the browser shows to nobody: it must be exact, or declared not to be.
    pub fn body_may_be_withheld(self) -> Self {
        Self {
            body_may_be_withheld: true,
            ..self
        }
    }

    /// The same for the body of the request that this answers.
    pub fn request_body_may_be_withheld(self) -> Self {
        Self {
            request_body_may_be_withheld: true,
            ..self
        }
    }

    fn step(mut self, step: Step) -> Self {
        self.steps.push(step);
        self
    }
}
