//! Cuts the pipe's bytes into messages, and keeps huge bodies out of memory on the way.

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;

use bytes::{Buf, Bytes, BytesMut};

use super::cbor::{ENVELOPE, ENVELOPE_HEAD};
use super::{Error, Incoming};

/// A reply above this size is moved to a file if it is a body.
const SPILL_FROM: usize = 16 << 20;
/// How a reply that is a body starts its result: a key, and the head of a string with a 32-bit length.
const BODY_FIELDS: [&[u8]; 3] = [
    b"\xbf\x64body\x7a",
    b"\xbf\x68postData\x7a",
    b"\xbf\x6cbufferedData\xd6\x5a",
];
/// Covers a reply's id and one of `BODY_FIELDS`.
const REPLY_HEAD: usize = 64;
const READ_SIZE: usize = 256 << 10;

pub struct Framer {
    buffer: BytesMut,
    spill_folder: PathBuf,
    spill: Option<Spill>,
}

struct Spill {
    /// The message up to the body, rewritten as if that were empty.
    head: BytesMut,
    left: usize,
    file: std::io::Result<File>,
}

impl Framer {
    pub fn new(spill_folder: PathBuf) -> Self {
        Self {
            buffer: BytesMut::new(),
            spill_folder,
            spill: None,
        }
    }

    /// Where to read more bytes to.
    pub fn buffer(&mut self) -> &mut BytesMut {
        if self.buffer.capacity() - self.buffer.len() < READ_SIZE / 4 {
            self.buffer.reserve(READ_SIZE);
        }
        &mut self.buffer
    }

    pub fn is_between_messages(&self) -> bool {
        self.buffer.is_empty() && self.spill.is_none()
    }

    /// The next whole message. An error means that the framing is lost for good.
    pub fn next_message(&mut self) -> Result<Option<Incoming>, Error> {
        if let Some(spill) = &mut self.spill {
            let chunk = self.buffer.split_to(spill.left.min(self.buffer.len()));
            spill.left -= chunk.len();
            if let Ok(Err(error)) = spill.file.as_mut().map(|file| file.write_all(&chunk)) {
                spill.file = Err(error);
            }
            let tail = message_len(&spill.head)?.unwrap_or_default() - spill.head.len();
            let Some(Spill { mut head, file, .. }) = self.spill.take_if(|s| s.left == 0 && self.buffer.len() >= tail)
            else {
                return Ok(None);
            };
            head.extend_from_slice(&self.buffer.split_to(tail));
            let failure = file
                .as_ref()
                .err()
                .map(|error| Error::Refused(format!("it could not be buffered: {error}")));
            return Ok(Some(match (Incoming::from_cbor(&head.freeze(), file.ok())?, failure) {
                (Incoming::Reply(id, _), Some(failure)) => Incoming::Reply(id, Err(failure)),
                (reply, _) => reply,
            }));
        }
        let Some(len) = message_len(&self.buffer)? else {
            return Ok(None);
        };
        if len > SPILL_FROM && self.buffer.len() < REPLY_HEAD {
            return Ok(None);
        }
        if len > SPILL_FROM && self.start_spill(len) {
            return self.next_message();
        }
        if self.buffer.len() < len {
            self.buffer.reserve(len - self.buffer.len());
            return Ok(None);
        }
        let frame: Bytes = self.buffer.split_to(len).freeze();
        Incoming::from_cbor(&frame, None).map(Some)
    }

    fn start_spill(&mut self, message_len: usize) -> bool {
        let start = &self.buffer[..REPLY_HEAD];
        let Some(result) = memchr::memmem::find(start, b"\x66result\xd8\x18\x5a").map(|at| at + 10) else {
            return false;
        };
        let contents = start.get(result + 4..).unwrap_or_default();
        let Some(field) = BODY_FIELDS.iter().find(|field| contents.starts_with(field)) else {
            return false;
        };
        let string = result + 4 + field.len();
        let Some(left) = start.get(string..string + 4).map(|mut len| len.get_u32()) else {
            return false;
        };
        if string + 4 + left as usize > message_len {
            return false;
        }
        let mut head = BytesMut::from(&start[..string + 4]);
        self.buffer.advance(head.len());
        for at in [ENVELOPE.len(), result, string] {
            let shorter = (&head[at..]).get_u32().saturating_sub(left);
            head[at..at + 4].copy_from_slice(&shorter.to_be_bytes());
        }
        self.spill = Some(Spill {
            head,
            left: left as usize,
            file: tempfile::tempfile_in(&self.spill_folder),
        });
        true
    }
}

fn message_len(buffer: &[u8]) -> Result<Option<usize>, Error> {
    match buffer.get(..ENVELOPE_HEAD).map(|head| head.strip_prefix(&ENVELOPE)) {
        None => Ok(None),
        Some(Some(mut len)) => Ok(Some(ENVELOPE_HEAD + len.get_u32() as usize)),
        Some(None) => Err(Error::Malformed("a message has no CBOR envelope".into())),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn messages(wire: &[u8], chunk: usize) -> Vec<Incoming> {
        let mut framer = Framer::new(std::env::temp_dir());
        let mut messages = Vec::new();
        for bytes in wire.chunks(chunk) {
            framer.buffer().extend_from_slice(bytes);
            messages.extend(std::iter::from_fn(|| framer.next_message().unwrap()));
        }
        messages
    }

    #[test]
    fn a_huge_body_goes_to_a_file_and_the_next_message_follows() {
        let mut wire = Vec::new();
        crate::cdp::cbor::encode(
            &json!({"id": 7, "result": {"body": "x".repeat(SPILL_FROM), "z": true}}),
            &mut wire,
        );
        crate::cdp::cbor::encode(&json!({"method": "A.b", "params": {}}), &mut wire);
        for chunk in [4099, wire.len()] {
            let [Incoming::Reply(_, Ok(reply)), Incoming::Event(event)] = &messages(&wire, chunk)[..] else {
                panic!("expected a reply and an event");
            };
            assert_eq!(reply.parse::<Value>().unwrap(), json!({"body": "", "z": true}));
            assert_eq!(
                reply.spilled.as_ref().unwrap().metadata().unwrap().len(),
                SPILL_FROM as u64
            );
            assert_eq!(event.method, "A.b");
        }
    }
}
