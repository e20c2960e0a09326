//! Probe sites: the instructions whose outcome is reported to the search.

use alloy_primitives::U256;
use revm::bytecode::opcode::*;
use revm::interpreter::instructions::i256::i256_cmp;

/// An instruction that decides something. Both tiers report it from the same operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Site {
    /// Offset of the instruction that consumes the operands.
    pub pc: u32,
    /// The question asked of the operands.
    pub test: Test,
    /// The conditional jump that this site alone decides, if there is one.
    pub jump: Option<Jump>,
}

/// A `JUMPI` that follows from a site's outcome.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Jump {
    /// Offset of the `JUMPI`.
    pub pc: u32,
    /// The outcome under which it jumps.
    pub taken_if: bool,
}

/// A question about two operands: `left` is the top of the stack and `right` the word below it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Test {
    /// `left == right`: an `EQ`, or a `SUB` or `XOR` that is only tested for zero.
    Equal,
    /// `left < right`, unsigned.
    Less,
    /// `left > right`, unsigned.
    Greater,
    /// `left < right`, signed.
    SignedLess,
    /// `left > right`, signed.
    SignedGreater,
    /// A `JUMPI` on a word that no nearby comparison made. `left` is the condition and `right` is zero.
    Zero,
    /// A source-level operation leaves the range of its type.
    Wraps(Arithmetic),
}

impl Test {
    /// The test that `opcode` makes. `SUB` and `XOR` are zero exactly when theirs holds.
    pub(crate) fn of_opcode(opcode: u8) -> Option<Self> {
        match opcode {
            EQ | SUB | XOR => Some(Self::Equal),
            LT => Some(Self::Less),
            GT => Some(Self::Greater),
            SLT => Some(Self::SignedLess),
            SGT => Some(Self::SignedGreater),
            _ => None,
        }
    }

    /// The outcome for these operands.
    #[inline]
    pub fn holds(self, left: &U256, right: &U256) -> bool {
        match self {
            Self::Equal | Self::Zero => left == right,
            Self::Less => left < right,
            Self::Greater => left > right,
            Self::SignedLess => i256_cmp(left, right).is_lt(),
            Self::SignedGreater => i256_cmp(left, right).is_gt(),
            Self::Wraps(arithmetic) => arithmetic.wraps(*left, *right),
        }
    }
}

/// An arithmetic instruction together with the integer type that the source gives it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Arithmetic {
    /// `ADD`, `SUB`, `MUL` or `EXP`.
    pub opcode: u8,
    /// Whether the type is signed.
    pub signed: bool,
    /// Width of the type, 8 to 256.
    pub bits: u16,
}

impl Arithmetic {
    /// Whether the exact result lies outside the type. Bits above the type's width are ignored in the
    /// operands, because solc cleans them lazily.
    pub fn wraps(self, left: U256, right: U256) -> bool {
        let (left_negative, left) = self.sign_and_magnitude(left);
        let (negative, magnitude) = if self.opcode == EXP {
            (left_negative && right.bit(0), left.checked_pow(right))
        } else {
            let (right_negative, right) = self.sign_and_magnitude(right);
            if self.opcode == MUL {
                (left_negative != right_negative, left.checked_mul(right))
            } else if (left_negative == right_negative) == (self.opcode == ADD) {
                (left_negative, left.checked_add(right))
            } else {
                (left_negative != (left < right), Some(left.abs_diff(right)))
            }
        };
        let largest = self.mask() >> usize::from(self.signed);
        let limit = match (negative, self.signed) {
            (false, _) => largest,
            (true, true) => largest + U256::ONE,
            (true, false) => U256::ZERO,
        };
        magnitude.is_none_or(|magnitude| magnitude > limit)
    }

    fn mask(self) -> U256 {
        U256::MAX >> (256 - usize::from(self.bits))
    }

    fn sign_and_magnitude(self, word: U256) -> (bool, U256) {
        let negative = self.signed && word.bit(usize::from(self.bits) - 1);
        (negative, if negative { word.wrapping_neg() } else { word } & self.mask())
    }
}

#[cfg(test)]
mod tests {
    use alloy_primitives::I256;

    use super::*;

    #[test]
    fn wraps_agrees_with_exact_arithmetic_on_every_pair_of_bytes() {
        let word = |value: i64| I256::try_from(value).unwrap().into_raw();
        for (signed, range) in [(false, 0..=255i64), (true, -128..=127)] {
            for left in range.clone() {
                for right in range.clone() {
                    let mut exact = vec![(ADD, Some(left + right)), (SUB, Some(left - right))];
                    exact.push((MUL, Some(left * right)));
                    exact.extend(u32::try_from(right).map(|power| (EXP, left.checked_pow(power))));
                    for (opcode, result) in exact {
                        let wraps = Arithmetic { opcode, signed, bits: 8 }.wraps(word(left), word(right));
                        let fits = result.is_some_and(|result| range.contains(&result));
                        assert_eq!(wraps, !fits, "{left} {opcode:#x} {right}");
                    }
                }
            }
        }
    }
}
