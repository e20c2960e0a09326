//! The parts of a transaction that a flip may change.

use alloy_primitives::{Address, U256};

/// A variable of one transaction. Offsets count from the start of its calldata, selector included.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Input {
    /// A calldata word with an unsigned integer, an address (160 bits) or a boolean (1 bit).
    Unsigned {
        /// Where the word starts.
        offset: usize,
        /// Width of the type.
        bits: u16,
    },
    /// A calldata word with a signed integer.
    Signed {
        /// Where the word starts.
        offset: usize,
        /// Width of the type.
        bits: u16,
    },
    /// Raw calldata: a `bytesN`, or a piece of a `bytes` or a `string`. Its value is left-aligned.
    Bytes {
        /// Where the bytes start.
        offset: usize,
        /// From 1 to 32.
        len: usize,
    },
    /// The calldata word with the length of an array, a `bytes` or a `string`. To apply a change to it,
    /// resize the value and encode the call again.
    Length {
        /// Where the word starts.
        offset: usize,
        /// The greatest length allowed.
        max: u32,
    },
    /// The wei sent along.
    Value {
        /// The most that the sender can pay.
        max: U256,
    },
    /// The seconds that pass before the transaction. Later transactions move with it.
    Seconds {
        /// The seconds that pass in the traced run.
        current: u64,
        /// The most that may pass.
        max: u64,
    },
    /// The blocks that pass before the transaction. Later transactions move with it.
    Blocks {
        /// The blocks that pass in the traced run.
        current: u64,
        /// The most that may pass.
        max: u64,
    },
    /// The caller.
    Sender {
        /// The accounts that may call.
        among: Vec<Address>,
    },
}

impl Input {
    /// Where it lies in calldata, if it does.
    pub(crate) fn range(&self) -> Option<std::ops::Range<usize>> {
        match *self {
            Self::Unsigned { offset, .. } | Self::Signed { offset, .. } | Self::Length { offset, .. } => {
                Some(offset..offset + 32)
            }
            Self::Bytes { offset, len } => Some(offset..offset + len),
            _ => None,
        }
    }
}

/// A new value for one input.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    /// Which of the traced transactions, counting from 0.
    pub tx: usize,
    /// The input, as it was declared.
    pub input: Input,
    /// Its new value, as the ABI would encode it in a word.
    pub value: U256,
}

impl Change {
    /// Writes the value into the transaction's calldata, if the input lies there.
    pub fn patch(&self, calldata: &mut [u8]) {
        if let Some(bytes) = self.input.range().and_then(|range| calldata.get_mut(range)) {
            bytes.copy_from_slice(&self.value.to_be_bytes::<32>()[..bytes.len()]);
        }
    }
}
