//! Body contents, which can be larger than a test wants to hold.

use bytes::Bytes;

const BLOCK: usize = 256 << 10;

#[derive(Clone)]
pub enum Payload {
    Literal(Bytes),
    /// This many bytes, made as they are needed.
    Generated(u64),
}

impl Payload {
    pub fn size(&self) -> u64 {
        match self {
            Self::Literal(bytes) => bytes.len() as u64,
            Self::Generated(size) => *size,
        }
    }

    pub fn chunks(&self) -> Box<dyn Iterator<Item = Bytes> + Send> {
        match *self {
            Self::Literal(ref bytes) => Box::new(std::iter::once(bytes.clone())),
            Self::Generated(size) => {
                let pattern = noise(BLOCK);
                Box::new((0..size).step_by(BLOCK).map(move |offset| {
                    // Stamped with its place, so that a swapped or repeated block shows.
                    let mut block = pattern.clone();
                    block[..8].copy_from_slice(&offset.to_le_bytes());
                    block.truncate((size - offset).min(BLOCK as u64) as usize);
                    block.into()
                }))
            }
        }
    }
}

/// Bytes that are valid in no text encoding, and the same on every run.
pub fn noise(size: usize) -> Vec<u8> {
    let step = |state: &u32| Some(state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223));
    std::iter::successors(Some(0xff00_0000), step)
        .take(size)
        .map(|state| (state >> 24) as u8)
        .collect()
}
