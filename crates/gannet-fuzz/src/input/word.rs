//! The typed 32-byte words that calldata and return data are made of.

use alloy_primitives::U256;

/// Which values a word may hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    /// An unsigned integer of this many bits.
    Uint(u16),
    /// A signed integer of this many bits.
    Int(u16),
    Address,
    Bool,
    /// A `bytesN` of this many bytes.
    Fixed(u8),
    /// This many bytes of a `bytes`, a `string` or untyped data.
    Chunk(u8),
    /// The length of the nth dynamic value. Changing it moves other words.
    Length(u16),
}

impl Kind {
    /// How many bits can vary.
    #[inline]
    pub(crate) fn bits(self) -> usize {
        match self {
            Self::Uint(bits) | Self::Int(bits) => bits.into(),
            Self::Address => 160,
            Self::Bool => 1,
            Self::Fixed(bytes) | Self::Chunk(bytes) => 8 * usize::from(bytes),
            Self::Length(_) => 16,
        }
    }

    /// The lowest bit that can vary: bytes sit at the top of their word.
    #[inline]
    pub(crate) fn lowest_bit(self) -> usize {
        if self.is_bytes() { 256 - self.bits() } else { 0 }
    }

    #[inline]
    pub(crate) fn is_bytes(self) -> bool {
        matches!(self, Self::Fixed(_) | Self::Chunk(_))
    }

    /// Wraps a word into the kind's range, as a conversion in Solidity would.
    #[inline]
    pub(crate) fn fit(self, word: U256) -> U256 {
        match self {
            Self::Uint(256) | Self::Int(256) => word,
            Self::Fixed(_) | Self::Chunk(_) => word & !low_bits(self.lowest_bit()),
            Self::Int(bits) if word.bit(usize::from(bits) - 1) => word | !low_bits(bits.into()),
            _ => word & low_bits(self.bits()),
        }
    }
}

/// A word whose lowest `count` bits are set.
#[inline]
pub(crate) fn low_bits(count: usize) -> U256 {
    // A table, because a 256-bit shift costs as much as the rest of drawing a value.
    static MASKS: [U256; 257] = {
        let mut masks = [U256::ZERO; 257];
        let mut count = 1;
        while count <= 256 {
            let mut limbs = *masks[count - 1].as_limbs();
            limbs[(count - 1) / 64] |= 1 << ((count - 1) % 64);
            masks[count] = U256::from_limbs(limbs);
            count += 1;
        }
        masks
    };
    MASKS[count]
}

/// A word of some data, and its type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Word {
    pub(crate) offset: usize,
    pub(crate) kind: Kind,
}

/// The word at `offset`. Like `CALLDATALOAD`, it reads zeros past the end.
#[inline]
pub(crate) fn read(data: &[u8], offset: usize) -> U256 {
    let rest = data.get(offset..).unwrap_or_default();
    rest.first_chunk().map(|bytes| U256::from_be_bytes::<32>(*bytes)).unwrap_or_else(|| {
        let mut bytes = [0; 32];
        bytes[..rest.len()].copy_from_slice(rest);
        U256::from_be_bytes(bytes)
    })
}

/// Writes as much of the word as fits.
#[inline]
pub(crate) fn write(data: &mut [u8], offset: usize, word: U256) {
    let bytes = word.to_be_bytes::<32>();
    let rest = data.get_mut(offset..).unwrap_or_default();
    match rest.first_chunk_mut() {
        Some(whole) => *whole = bytes,
        None => rest.copy_from_slice(&bytes[..rest.len()]),
    }
}
