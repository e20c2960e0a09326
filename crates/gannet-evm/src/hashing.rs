//! Keccak-256 with a memo. Mapping slots hash the same few inputs over and over.

use alloy_primitives::{U256, keccak256};

const ENTRY_BITS: u32 = 13;

#[derive(Clone, Copy, Debug, Default)]
struct Entry {
    input: [u64; 8],
    /// Zero while the entry is unused.
    size: usize,
    hash: U256,
}

#[derive(Debug)]
pub(crate) struct HashMemo {
    /// Pairs, the more recently added entry first.
    entries: Box<[[Entry; 2]; 1 << (ENTRY_BITS - 1)]>,
    other: U256,
}

impl HashMemo {
    pub(crate) fn new() -> Self {
        let entries = vec![[Entry::default(); 2]; 1 << (ENTRY_BITS - 1)];
        Self { entries: entries.try_into().expect("the length matches"), other: U256::ZERO }
    }

    #[inline(always)]
    pub(crate) fn hash(&mut self, data: &[u8]) -> &U256 {
        let limb = |index: usize| u64::from_ne_bytes(data[8 * index..][..8].try_into().expect("8 bytes"));
        let input: [u64; 8] = match data.len() {
            64 => std::array::from_fn(limb),
            32 => std::array::from_fn(|index| if index < 4 { limb(index) } else { 0 }),
            _ => {
                self.other = keccak256(data).into();
                return &self.other;
            }
        };
        let folded = input.iter().fold(0u64, |folded, limb| folded.rotate_left(23) ^ limb);
        let mixed = (folded ^ (folded >> 32)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let pair = &mut self.entries[(mixed >> (65 - ENTRY_BITS)) as usize];
        let matches = |entry: &Entry| (0..8).all(|i| entry.input[i] == input[i]) && entry.size == data.len();
        match pair.iter().position(matches) {
            Some(index) => &pair[index].hash,
            None => Self::add(pair, input, data),
        }
    }

    #[cold]
    fn add<'a>(pair: &'a mut [Entry; 2], input: [u64; 8], data: &[u8]) -> &'a U256 {
        *pair = [Entry { input, size: data.len(), hash: keccak256(data).into() }, pair[0]];
        &pair[0].hash
    }
}
