//! Finds request bodies in what the browser writes to its sockets, which is logged without saying whose it is.

use std::collections::HashMap;

use proto::model::Side;

use super::Step;

const HEAD_END: &[u8] = b"\r\n\r\n";
const HTTP2_PREFACE: usize = 24;
const FRAME_HEADER: usize = 9;
const DATA_FRAME: u8 = 0;
const END_STREAM: u8 = 0x1;
const PADDED: u8 = 0x8;
/// Stands for the one exchange at a time that an HTTP/1 socket carries.
const HTTP1_STREAM: u32 = 0;

/// All numbers but those of streams are NetLog's source ids.
#[derive(Default)]
pub(super) struct Uploads {
    /// An HTTP/1 head is written straight after it is logged, so only the last one can be next.
    announced: Option<Announced>,
    sockets: HashMap<u64, Socket>,
    /// The socket of each HTTP/2 session.
    sessions: HashMap<u64, u64>,
    /// The request that each stream job works for. An HTTP/2 stream names only its job.
    jobs: HashMap<u64, u64>,
    /// The request that is sending its body on each stream of a socket.
    senders: HashMap<(u64, u32), u64>,
}

struct Announced {
    request: u64,
    line: String,
    length: u64,
}

#[derive(Default)]
struct Socket {
    tls_layers: usize,
    next: Next,
}

/// What a socket's next bytes are.
#[derive(Default)]
enum Next {
    #[default]
    Unknown,
    Head {
        matched_of_end: usize,
        length: u64,
    },
    Body {
        left: u64,
    },
    FrameHeader(Vec<u8>),
    /// `stream` is absent unless it is body data.
    FramePayload {
        left: usize,
        stream: Option<u32>,
        is_last: bool,
    },
}

impl Uploads {
    /// A request has logged an HTTP/1 head that promises `length` bytes.
    pub(super) fn announced(&mut self, request: u64, line: String, length: u64) {
        self.announced = (length > 0).then_some(Announced { request, line, length });
    }

    pub(super) fn bound(&mut self, request: u64, job: u64) {
        self.forget(request);
        self.jobs.insert(job, request);
    }

    /// What is still written for this request belongs to an attempt that is over.
    pub(super) fn forget(&mut self, request: u64) {
        self.announced.take_if(|announced| announced.request == request);
        self.jobs.retain(|_, owner| *owner != request);
        self.senders.retain(|_, sender| *sender != request);
    }

    pub(super) fn tls_began(&mut self, socket: u64) {
        self.sockets.entry(socket).or_default().tls_layers += 1;
    }

    pub(super) fn session_began(&mut self, session: u64, socket: u64) {
        self.sessions.insert(session, socket);
        self.sockets.entry(socket).or_default().next = Next::FramePayload {
            left: HTTP2_PREFACE,
            stream: None,
            is_last: false,
        };
    }

    /// A stream with a body has been opened for a job, or for a request itself.
    pub(super) fn stream_began(&mut self, session: u64, stream: u32, owner: u64) {
        if let Some(&socket) = self.sessions.get(&session) {
            self.senders
                .insert((socket, stream), self.jobs.get(&owner).copied().unwrap_or(owner));
        }
    }

    /// A socket or a session has ended.
    pub(super) fn closed(&mut self, source: u64) {
        self.sockets.remove(&source);
        self.sessions.remove(&source);
    }

    /// Whether the bytes logged at that layer are plain text. TLS within TLS logs both of its layers alike.
    pub(super) fn is_plain(&self, socket: u64, inside_tls: bool) -> bool {
        self.sockets.get(&socket).map_or(0, |socket| socket.tls_layers) == usize::from(inside_tls)
    }

    /// Calls `found` with each request that these plain bytes move on.
    pub(super) fn written(&mut self, socket: u64, mut bytes: &[u8], mut found: impl FnMut(u64, Step)) {
        let opens = |head: &mut Announced| {
            bytes
                .iter()
                .zip(head.line.bytes())
                .all(|(&byte, wanted)| byte == wanted)
        };
        if let Some(Announced { request, length, .. }) = self.announced.take_if(opens) {
            self.sockets.entry(socket).or_default().next = Next::Head {
                matched_of_end: 0,
                length,
            };
            self.senders.insert((socket, HTTP1_STREAM), request);
        }
        let Some(Socket { next, .. }) = self.sockets.get_mut(&socket) else {
            return;
        };
        while let Some((stream, piece, is_last)) = next.body_piece(&mut bytes) {
            let Some(&request) = self.senders.get(&(socket, stream)) else {
                continue;
            };
            found(request, Step::Bytes(Side::Request, piece.to_vec()));
            if is_last {
                self.senders.remove(&(socket, stream));
                found(request, Step::Uploaded);
            }
        }
    }
}

impl Next {
    /// Consumes `bytes` up to the next piece of a body: its stream, its bytes, and whether it is the last.
    fn body_piece<'a>(&mut self, bytes: &mut &'a [u8]) -> Option<(u32, &'a [u8], bool)> {
        loop {
            let mut take = |most: u64| {
                bytes
                    .split_off(..most.min(bytes.len() as u64) as usize)
                    .unwrap_or_default()
            };
            match self {
                Self::Unknown => return None,
                Self::Head { matched_of_end, length } => {
                    let byte = *take(1).first()?;
                    *matched_of_end = if byte == HEAD_END[*matched_of_end] {
                        *matched_of_end + 1
                    } else {
                        0
                    };
                    if *matched_of_end == HEAD_END.len() {
                        *self = Self::Body { left: *length };
                    }
                }
                Self::Body { left } => {
                    let piece = Some(take(*left)).filter(|piece| !piece.is_empty())?;
                    *left -= piece.len() as u64;
                    let is_last = *left == 0;
                    if is_last {
                        *self = Self::Unknown;
                    }
                    return Some((HTTP1_STREAM, piece, is_last));
                }
                Self::FrameHeader(header) => {
                    header.extend(take((FRAME_HEADER - header.len()) as u64));
                    let [a, b, c, kind, flags, stream @ ..] = <[u8; FRAME_HEADER]>::try_from(&header[..]).ok()?;
                    // Chromium does not pad. If it came to, no body is better than a wrong one.
                    *self = match kind == DATA_FRAME && flags & PADDED != 0 {
                        true => Self::Unknown,
                        false => Self::FramePayload {
                            left: u32::from_be_bytes([0, a, b, c]) as usize,
                            stream: (kind == DATA_FRAME).then(|| u32::from_be_bytes(stream)),
                            is_last: flags & END_STREAM != 0,
                        },
                    };
                }
                Self::FramePayload { left, stream, is_last } => {
                    let piece = Some(take(*left as u64)).filter(|piece| !piece.is_empty() || *left == 0)?;
                    *left -= piece.len();
                    let found = stream.map(|stream| (stream, piece, *is_last && *left == 0));
                    if *left == 0 {
                        *self = Self::FrameHeader(Vec::new());
                    }
                    if found.is_some() {
                        return found;
                    }
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::prelude::*;

    use super::*;

    /// Each request's bytes, with a `.` once it has all.
    fn bodies(uploads: &mut Uploads, socket: u64, written: &[u8], chunk: usize) -> Vec<(u64, String)> {
        let mut bodies = BTreeMap::<u64, String>::new();
        for bytes in written.chunks(chunk) {
            uploads.written(socket, bytes, |request, step| {
                *bodies.entry(request).or_default() += match &step {
                    Step::Bytes(_, bytes) => str::from_utf8(bytes).unwrap(),
                    _ => ".",
                }
            });
        }
        bodies.into_iter().collect()
    }

    fn frame(kind: u8, flags: u8, stream: u8, payload: &str) -> Vec<u8> {
        [
            &[0, 0, payload.len() as u8, kind, flags, 0, 0, 0, stream],
            payload.as_bytes(),
        ]
        .concat()
    }

    proptest! {
        #![proptest_config(util::seeded())]

        #[test]
        fn an_http1_body_is_what_follows_the_head(chunk in 1..60usize) {
            let mut uploads = Uploads::default();
            uploads.announced(7, "POST /a HTTP/1.1\r\n".into(), 6);
            prop_assert_eq!(bodies(&mut uploads, 2, b"\x16\x03\x01", chunk), []);
            let written = b"POST /a HTTP/1.1\r\nHost: a\r\n\r\nx\r\n\r\nyGET /b HTTP/1.1\r\n\r\n";
            prop_assert_eq!(bodies(&mut uploads, 1, written, chunk), [(7, "x\r\n\r\ny.".into())]);
        }

        #[test]
        fn http2_streams_are_told_apart(chunk in 1..120usize) {
            let mut uploads = Uploads::default();
            uploads.session_began(2, 1);
            for (request, job, stream) in [(10, 20, 1), (11, 21, 3), (12, 22, 5)] {
                uploads.bound(request, job);
                uploads.stream_began(2, stream, job);
            }
            uploads.forget(12);
            let written = [
                vec![b'P'; HTTP2_PREFACE],
                frame(1, END_STREAM, 1, "headers"),
                frame(DATA_FRAME, 0, 1, "ab"),
                frame(DATA_FRAME, 0, 3, "xy"),
                frame(DATA_FRAME, END_STREAM, 5, "stale"),
                frame(DATA_FRAME, 0, 1, "cd"),
                frame(DATA_FRAME, END_STREAM, 1, ""),
            ];
            prop_assert_eq!(bodies(&mut uploads, 1, &written.concat(), chunk), [(10, "abcd.".into()), (11, "xy".into())]);
        }
    }

    #[test]
    fn only_the_innermost_of_at_most_one_tls_layer_is_plain() {
        let mut uploads = Uploads::default();
        let plain = |uploads: &Uploads| [uploads.is_plain(1, false), uploads.is_plain(1, true)];
        assert_eq!(plain(&uploads), [true, false]);
        uploads.tls_began(1);
        assert_eq!(plain(&uploads), [false, true]);
        uploads.tls_began(1);
        assert_eq!(plain(&uploads), [false, false]);
    }
}
