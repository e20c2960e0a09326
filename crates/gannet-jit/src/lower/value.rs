//! An EVM word while it is being compiled: four limbs, and the range that it lies in.

use alloy_primitives::U256;
use cranelift_codegen::ir::Value;

/// A truth value. One that is not known is an 8-bit 0 or 1, which a branch can fuse with its comparison.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Flag {
    Known(bool),
    Computed { value: Value, negated: bool },
}

impl From<Value> for Flag {
    fn from(value: Value) -> Self {
        Self::Computed { value, negated: false }
    }
}

impl std::ops::Not for Flag {
    type Output = Self;
    fn not(self) -> Self {
        match self {
            Self::Known(holds) => Self::Known(!holds),
            Self::Computed { value, negated } => Self::Computed { value, negated: !negated },
        }
    }
}

/// 64 bits of a word. Limbs that are equal have equal values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Limb {
    Constant(u64),
    Value(Value),
    /// Never a known flag.
    Flag(Flag),
    /// Memory that does not change while the unit runs. Each use loads it again, which beats a spill.
    Stored {
        base: Value,
        offset: i32,
        big_endian: bool,
    },
}

pub(super) const ZERO: Limb = Limb::Constant(0);

impl From<Value> for Limb {
    fn from(value: Value) -> Self {
        Self::Value(value)
    }
}

impl From<Flag> for Limb {
    fn from(flag: Flag) -> Self {
        match flag {
            Flag::Known(holds) => Self::Constant(holds.into()),
            computed => Self::Flag(computed),
        }
    }
}

/// Least significant first.
pub(super) type Limbs = [Limb; 4];

/// The limbs of a word as it lies in memory at `base + offset`, in Rust's or the EVM's byte order.
pub(super) fn stored(base: Value, offset: usize, big_endian: bool) -> Limbs {
    std::array::from_fn(|index| {
        let position = if big_endian { 3 - index } else { index };
        Limb::Stored { base, offset: (offset + 8 * position) as i32, big_endian }
    })
}

/// The number whose low `bits` bits are set.
pub(super) fn ones(bits: usize) -> U256 {
    !(U256::MAX << bits)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Word {
    pub limbs: Limbs,
    pub min: U256,
    pub max: U256,
}

impl Word {
    pub(super) const ZERO: Self = Self { limbs: [ZERO; 4], min: U256::ZERO, max: U256::ZERO };

    /// Tightens the range by the limbs, and the limbs by the range. An empty range can only come from a
    /// path that is never taken, so any word will do for it.
    pub(super) fn new(mut limbs: Limbs, min: U256, max: U256) -> Self {
        limbs[max.bit_len().div_ceil(64)..].fill(ZERO);
        let bounds = limbs.map(|limb| match limb {
            Limb::Constant(value) => (value, value),
            Limb::Flag(_) => (0, 1),
            _ => (0, u64::MAX),
        });
        let min = min.max(U256::from_limbs(bounds.map(|(min, _)| min)));
        let max = max.min(U256::from_limbs(bounds.map(|(_, max)| max)));
        if min >= max { Self::constant(min) } else { Self { limbs, min, max } }
    }

    pub(super) fn constant(value: U256) -> Self {
        Self { limbs: value.into_limbs().map(Limb::Constant), min: value, max: value }
    }

    pub(super) fn number(value: usize) -> Self {
        Self::constant(U256::from(value))
    }

    pub(super) fn up_to(limbs: Limbs, max: U256) -> Self {
        Self::new(limbs, U256::ZERO, max)
    }

    pub(super) fn any(limbs: Limbs) -> Self {
        Self::up_to(limbs, U256::MAX)
    }

    /// A word of at most `bits` bits, up to 64.
    pub(super) fn narrow(limb: impl Into<Limb>, bits: usize) -> Self {
        Self::up_to([limb.into(), ZERO, ZERO, ZERO], ones(bits))
    }

    pub(super) fn within(self, min: U256, max: U256) -> Self {
        Self::new(self.limbs, self.min.max(min), self.max.min(max))
    }

    pub(super) fn as_constant(&self) -> Option<U256> {
        (self.min == self.max).then_some(self.min)
    }

    pub(super) fn as_usize(&self) -> Option<usize> {
        self.as_constant()?.try_into().ok()
    }

    /// How many limbs can be other than zero.
    pub(super) fn width(&self) -> usize {
        self.max.bit_len().div_ceil(64)
    }
}

impl From<Flag> for Word {
    fn from(flag: Flag) -> Self {
        Self::narrow(flag, 1)
    }
}
