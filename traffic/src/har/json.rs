//! A JSON writer whose strings can be streamed, which serde's cannot without a pass over each byte.

use std::io::{self, Write};

use serde::Serialize;

use super::Error;

type Result<T = ()> = std::result::Result<T, Error>;

pub(super) struct Json<W> {
    out: W,
    needs_comma: bool,
    encoded: Vec<u8>,
}

impl<W: Write> Json<W> {
    pub(super) fn new(out: W) -> Self {
        Self {
            out,
            needs_comma: false,
            encoded: Vec::new(),
        }
    }

    pub(super) fn object(&mut self, fields: impl FnOnce(&mut Self) -> Result) -> Result {
        self.enclose(b"{", fields, b"}")
    }

    pub(super) fn array(&mut self, items: impl FnOnce(&mut Self) -> Result) -> Result {
        self.enclose(b"[", items, b"]")
    }

    /// A string, which `pieces` writes with `text` or `base64`.
    pub(super) fn string(&mut self, pieces: impl FnOnce(&mut Self) -> Result) -> Result {
        self.enclose(b"\"", pieces, b"\"")
    }

    pub(super) fn key(&mut self, name: &'static str) -> Result<&mut Self> {
        self.separate()?;
        [b"\"", name.as_bytes(), b"\":"]
            .into_iter()
            .try_for_each(|piece| self.out.write_all(piece))?;
        Ok(self)
    }

    pub(super) fn field(&mut self, name: &'static str, value: impl Serialize) -> Result {
        serde_json::to_writer(&mut self.key(name)?.out, &value).map_err(io::Error::from)?;
        self.needs_comma = true;
        Ok(())
    }

    /// Leaves the field out if there is no value.
    pub(super) fn optional(&mut self, name: &'static str, value: Option<impl Serialize>) -> Result {
        value.map_or(Ok(()), |value| self.field(name, value))
    }

    /// Leaves the field out if the value is empty, zero or false.
    pub(super) fn unless_default<T: Serialize + Default + PartialEq>(
        &mut self,
        name: &'static str,
        value: T,
    ) -> Result {
        self.optional(name, (value != T::default()).then_some(value))
    }

    pub(super) fn new_line(&mut self) -> Result<&mut Self> {
        self.separate()?;
        self.out.write_all(b"\n")?;
        Ok(self)
    }

    /// A piece of UTF-8 text, which may start or end inside a character.
    pub(super) fn text(&mut self, mut piece: &[u8]) -> Result {
        const HEX: &[u8; 16] = b"0123456789abcdef";
        self.encoded.clear();
        while let Some(at) = find_escaped(piece) {
            self.encoded.extend_from_slice(&piece[..at]);
            match piece[at] {
                b'\n' => self.encoded.extend(b"\\n"),
                b'\r' => self.encoded.extend(b"\\r"),
                b'\t' => self.encoded.extend(b"\\t"),
                byte @ (b'"' | b'\\') => self.encoded.extend([b'\\', byte]),
                byte => {
                    self.encoded.extend(b"\\u00");
                    self.encoded
                        .extend([byte >> 4, byte & 15].map(|digit| HEX[usize::from(digit)]));
                }
            }
            piece = &piece[at + 1..];
        }
        self.out.write_all(&self.encoded)?;
        Ok(self.out.write_all(piece)?)
    }

    /// A piece of binary data. Each but the last must be a multiple of 3 bytes long.
    pub(super) fn base64(&mut self, piece: &[u8]) -> Result {
        self.encoded.clear();
        base64_simd::STANDARD.encode_append(piece, &mut self.encoded);
        Ok(self.out.write_all(&self.encoded)?)
    }

    pub(super) fn finish(mut self) -> io::Result<()> {
        self.out.write_all(b"\n")?;
        self.out.flush()
    }

    fn enclose(&mut self, open: &[u8], inside: impl FnOnce(&mut Self) -> Result, close: &[u8]) -> Result {
        self.separate()?;
        self.out.write_all(open)?;
        inside(self)?;
        self.needs_comma = true;
        Ok(self.out.write_all(close)?)
    }

    fn separate(&mut self) -> io::Result<()> {
        if std::mem::take(&mut self.needs_comma) {
            self.out.write_all(b",")
        } else {
            Ok(())
        }
    }
}

/// The first byte that a JSON string cannot hold as it is, sought eight bytes at a time.
fn find_escaped(text: &[u8]) -> Option<usize> {
    let each = |byte: u8| u64::from_le_bytes([byte; 8]);
    // A borrow can flag a byte wrongly, but only after one that is flagged rightly.
    let below = |word: u64, limit: u8| word.wrapping_sub(each(limit)) & !word & each(0x80);
    let (words, rest) = text.as_chunks::<8>();
    for (index, word) in words.iter().enumerate() {
        let word = u64::from_le_bytes(*word);
        let flags = below(word, b' ') | below(word ^ each(b'"'), 1) | below(word ^ each(b'\\'), 1);
        if flags != 0 {
            return Some(index * 8 + flags.trailing_zeros() as usize / 8);
        }
    }
    rest.iter()
        .position(|byte| matches!(byte, ..b' ' | b'"' | b'\\'))
        .map(|at| words.len() * 8 + at)
}
