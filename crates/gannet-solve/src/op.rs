//! The operators and their values.

use alloy_primitives::{Keccak256, U256};

/// An operator on 256-bit words. Arithmetic wraps, and comparisons give 0 or 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// A leaf with a fixed value.
    Constant,
    /// A leaf that a model may change.
    Variable,
    /// `a + b`.
    Add,
    /// `a - b`.
    Sub,
    /// `a * b`.
    Mul,
    /// `a / b`, or 0 if `b` is 0.
    Div,
    /// `a % b`, or 0 if `b` is 0.
    Rem,
    /// `a & b`.
    And,
    /// `a | b`.
    Or,
    /// `a ^ b`.
    Xor,
    /// `a << b`.
    Shl,
    /// `a >> b`.
    Shr,
    /// `a == b`.
    Equal,
    /// `a < b`.
    Less,
    /// `b` if `a` is 1, and `c` if it is 0.
    Select,
    /// `a` to the power `b`.
    Exp,
    /// `(a + b) % c` without wrapping, or 0 if `c` is 0.
    AddMod,
    /// `(a * b) % c` without wrapping, or 0 if `c` is 0.
    MulMod,
    /// The Keccak-256 hash of this many bytes of the operands, which are big-endian and padded with zeros.
    Keccak(u16),
}

impl Op {
    /// The result for the operands that `operand` gives by position.
    #[inline]
    pub(crate) fn evaluate(self, operand: impl Fn(usize) -> U256) -> U256 {
        if let Self::Keccak(len) = self {
            return keccak(usize::from(len), &operand);
        }
        let (a, b) = (operand(0), operand(1));
        match self {
            Self::Add => a.wrapping_add(b),
            Self::Sub => a.wrapping_sub(b),
            Self::Mul => a.wrapping_mul(b),
            Self::Div => a.checked_div(b).unwrap_or_default(),
            Self::Rem => a.checked_rem(b).unwrap_or_default(),
            Self::And => a & b,
            Self::Or => a | b,
            Self::Xor => a ^ b,
            Self::Shl => a << shift_count(b),
            Self::Shr => a >> shift_count(b),
            Self::Equal => U256::from(a == b),
            Self::Less => U256::from(a < b),
            Self::Select if a.is_zero() => operand(2),
            Self::Select => b,
            Self::Exp => a.wrapping_pow(b),
            Self::AddMod => a.add_mod(b, operand(2)),
            Self::MulMod => a.mul_mod(b, operand(2)),
            Self::Constant | Self::Variable | Self::Keccak(_) => unreachable!("{self:?} has no operands"),
        }
    }

    pub(crate) fn is_commutative(self) -> bool {
        matches!(self, Self::Add | Self::Mul | Self::And | Self::Or | Self::Xor | Self::Equal)
    }

    /// Whether it has no circuit.
    pub(crate) fn is_opaque(self) -> bool {
        matches!(self, Self::Exp | Self::AddMod | Self::MulMod | Self::Keccak(_))
    }

    /// The time to evaluate it, in additions.
    pub(crate) fn cost(self) -> u64 {
        match self {
            Self::Div | Self::Rem => 3,
            Self::AddMod | Self::MulMod => 6,
            Self::Exp => 60,
            Self::Keccak(len) => 30 * (1 + u64::from(len) / 136),
            _ => 1,
        }
    }
}

fn keccak(len: usize, word: &dyn Fn(usize) -> U256) -> U256 {
    let mut hasher = Keccak256::new();
    for start in (0..len).step_by(32) {
        hasher.update(&word(start / 32).to_be_bytes::<32>()[..(len - start).min(32)]);
    }
    hasher.finalize().into()
}

pub(crate) const SIGN_BIT: U256 = U256::from_limbs([0, 0, 0, 1 << 63]);

/// The word whose lowest `bits` bits are set.
pub fn low_mask(bits: usize) -> U256 {
    !(U256::MAX << bits)
}

pub(crate) fn is_low_mask(word: U256) -> bool {
    (word & word.wrapping_add(U256::ONE)).is_zero()
}

pub(crate) fn shift_count(word: U256) -> usize {
    word.saturating_to::<usize>().min(256)
}
