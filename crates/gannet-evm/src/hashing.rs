//! Keccak-256 with a memo. Mapping slots hash the same few inputs over and over.

use alloy_primitives::{U256, keccak256};
use gannet_jit::in_register;

use crate::table::spread;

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
        let limb = |index: usize| in_register(u64::from_ne_bytes(data.as_chunks().0[index]));
        let input: [u64; 8] = match data.len() {
            64 => std::array::from_fn(limb),
            32 => std::array::from_fn(|index| if index < 4 { limb(index) } else { 0 }),
            _ => {
                self.other = keccak256(data).into();
                return &self.other;
            }
        };
        let folded = input.iter().fold(0u64, |folded, limb| folded.rotate_left(23) ^ limb);
        let pair = &mut self.entries[spread(folded ^ folded >> 32, ENTRY_BITS - 1)];
        let matches = |entry: &Entry| {
            (0..8).fold(0, |differences, i| differences | entry.input[i] ^ input[i]) == 0
                && entry.size == data.len()
        };
        if matches(&pair[0]) {
            &pair[0].hash
        } else if matches(&pair[1]) {
            &pair[1].hash
        } else {
            Self::add(pair, data)
        }
    }

    #[cold]
    fn add<'a>(pair: &'a mut [Entry; 2], data: &[u8]) -> &'a U256 {
        let input =
            std::array::from_fn(|index| data.as_chunks().0.get(index).copied().map_or(0, u64::from_ne_bytes));
        *pair = [Entry { input, size: data.len(), hash: keccak256(data).into() }, pair[0]];
        &pair[0].hash
    }
}
