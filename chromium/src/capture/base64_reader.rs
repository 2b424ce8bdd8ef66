//! Decodes base64 that is too large to hold in memory.

use std::io::{self, Cursor, Read};

/// This is a multiple of four, so that each piece decodes by itself.
const PIECE: u64 = 256 << 10;

pub(super) struct Base64Reader<R> {
    encoded: R,
    decoded: Cursor<Vec<u8>>,
}

impl<R: Read> Base64Reader<R> {
    pub(super) fn new(encoded: R) -> Self {
        Self {
            encoded,
            decoded: Cursor::default(),
        }
    }

    fn decode_piece(&mut self) -> io::Result<()> {
        let mut piece = std::mem::take(&mut self.decoded).into_inner();
        piece.clear();
        self.encoded.by_ref().take(PIECE).read_to_end(&mut piece)?;
        let len = base64_simd::STANDARD
            .decode_inplace(&mut piece)
            .map_err(io::Error::other)?
            .len();
        piece.truncate(len);
        self.decoded = Cursor::new(piece);
        Ok(())
    }
}

impl<R: Read> Read for Base64Reader<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.decoded.position() == self.decoded.get_ref().len() as u64 {
            self.decode_piece()?;
        }
        self.decoded.read(buffer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn decode(text: &str) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        Base64Reader::new(text.as_bytes()).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    #[test]
    fn bytes_survive_wherever_a_piece_ends() {
        let whole_piece = PIECE as usize / 4 * 3;
        for len in [0, 1, whole_piece - 1, whole_piece, whole_piece + 1, 2 * whole_piece + 2] {
            let bytes: Vec<u8> = (0..len).map(|at| (at % 251) as u8).collect();
            assert!(
                decode(&base64_simd::STANDARD.encode_to_string(&bytes)).unwrap() == bytes,
                "{len}"
            );
        }
        assert!(decode("AAAA?AAA").is_err());
        assert!(decode("AAAAA").is_err());
    }
}
