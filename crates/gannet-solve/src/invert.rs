//! The value that one operand needs for an operator to give a wanted result.

use alloy_primitives::U256;
use rand::Rng;

use crate::interval::Interval;
use crate::op::{Op, low_mask, shift_count};

/// The length of one run of trial divisions.
pub(crate) const TRIAL_DIVISORS: u32 = 256;

/// A wish for a part's value.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Wish {
    pub(crate) value: U256,
    /// The bits of `value` that matter.
    pub(crate) care: U256,
    /// Whether a value nearby may do as well.
    pub(crate) is_loose: bool,
}

impl Wish {
    pub(crate) fn exactly(value: U256) -> Self {
        Self { value, care: U256::MAX, is_loose: false }
    }

    fn about(value: U256) -> Self {
        Self { is_loose: true, ..Self::exactly(value) }
    }

    /// `word` with the wanted bits put in.
    pub(crate) fn over(self, word: U256) -> U256 {
        self.value & self.care | word & !self.care
    }

    /// The same wish with its free bits chosen so that it lies in `interval`, if that is easy.
    pub(crate) fn within(self, interval: Interval, current: U256) -> Option<Self> {
        let value = self.over(current);
        if interval.contains(value) {
            return Some(Self { value, ..self });
        }
        let above_start = interval.start.wrapping_add(U256::ONE << self.care.bit_len());
        let mut values =
            [U256::ZERO, interval.start, interval.end(), above_start].into_iter().map(|word| self.over(word));
        values.find(|&value| interval.contains(value)).map(|value| Self { value, care: U256::MAX, ..self })
    }
}

/// One operand of a binary operator, to be solved for.
#[derive(Clone, Copy)]
pub(crate) struct Unknown {
    pub(crate) op: Op,
    /// Its position among the operands.
    pub(crate) side: usize,
    pub(crate) current: U256,
    pub(crate) interval: Interval,
    /// The other operand's value.
    pub(crate) other: U256,
}

impl Unknown {
    /// What it must be for the operator to grant `wish`, whose free bits are filled in.
    pub(crate) fn solve(self, wish: Wish, rng: &mut impl Rng) -> Option<Wish> {
        let (wanted, other) = (wish.value, self.other);
        let low = Wish { care: low_mask(wish.care.bit_len()), ..wish };
        let count = shift_count(other);
        let needed = match (self.op, self.side) {
            (Op::Add, _) => Wish { value: wanted.wrapping_sub(other), ..low },
            (Op::Sub, 0) => Wish { value: wanted.wrapping_add(other), ..low },
            (Op::Sub, _) => Wish { value: other.wrapping_sub(wanted), ..low },
            (Op::Xor, _) => Wish { value: wanted ^ other, ..wish },
            (Op::Mul, _) => self.factor(low, rng)?,
            (Op::Div, 0) => self.dividend(wanted, rng)?,
            (Op::Div, _) => Wish::about(other.checked_div(wanted).or(other.checked_add(U256::ONE))?),
            (Op::Rem, 0) => self.with_remainder(wanted, rng)?,
            (Op::Rem, _) if other == wanted => Wish::about(other.checked_add(U256::ONE)?),
            (Op::Rem, _) => Wish::exactly(other.checked_sub(wanted).filter(|&divisor| divisor > wanted)?),
            (Op::Shl, 0) if wish.is_loose => {
                let value = (wanted >> count)
                    .wrapping_add(U256::from(wanted.trailing_zeros() < count && rng.random()));
                Wish { value, care: if rng.random() { wish.care >> count } else { wish.care }, ..wish }
            }
            (Op::Shl, 0) if (wanted & wish.care).trailing_zeros() < count => return None,
            (Op::Shl, 0) => Wish { value: wanted >> count, care: wish.care >> count, ..wish },
            (Op::Shl, _) if wish.is_loose => {
                Wish::about(U256::from(wanted.bit_len().checked_sub(other.bit_len())?))
            }
            (Op::Shl, _) => {
                Wish::exactly(U256::from(wanted.trailing_zeros().checked_sub(other.trailing_zeros())?))
            }
            (Op::Shr, 0) if (wanted & wish.care).leading_zeros() < count => return None,
            (Op::Shr, 0) => Wish { value: wanted << count, care: wish.care << count, is_loose: true },
            (Op::Shr, _) => Wish::exactly(U256::from(other.bit_len().checked_sub(wanted.bit_len())?)),
            (Op::Equal, _) if wanted.bit(0) => Wish::exactly(other),
            (Op::Equal, _) if rng.random() => Wish::about(other.wrapping_add(U256::ONE)),
            (Op::Equal, _) => Wish::about(Some(self.interval.sample(rng)).filter(|&value| value != other)?),
            (Op::Less, _) => self.compared(wanted.bit(0), rng)?,
            _ => return None,
        };
        needed.within(self.interval, self.current)
    }

    fn factor(self, wish: Wish, rng: &mut impl Rng) -> Option<Wish> {
        let (product, other) = (wish.value & wish.care, self.other & wish.care);
        let magnitude = |word: U256| if word.bit(255) { word.wrapping_neg() } else { word };
        let is_signed = (product | other).bit(255) && rng.random();
        let (dividend, divisor) =
            if is_signed { (magnitude(product), magnitude(other)) } else { (product, other) };
        let (quotient, remainder) = (!divisor.is_zero()).then(|| dividend.div_rem(divisor))?;
        if (remainder.is_zero() || wish.is_loose) && rng.random_ratio(3, 4) {
            let value = quotient + U256::from(!remainder.is_zero() && rng.random());
            let is_negative = is_signed && (product ^ other).bit(255);
            return Some(Wish { value: if is_negative { value.wrapping_neg() } else { value }, ..wish });
        }
        let twos = other.trailing_zeros();
        if product.trailing_zeros() < twos && !wish.is_loose {
            return None;
        }
        let value = (product >> twos).wrapping_mul((other >> twos).inv_ring()?);
        Some(Wish { value, care: wish.care >> twos, is_loose: false })
    }

    fn dividend(self, quotient: U256, rng: &mut impl Rng) -> Option<Wish> {
        let kept = self.current.checked_rem(self.other)?;
        let remainder = if rng.random() { kept } else { Interval::up_to(self.other - U256::ONE).sample(rng) };
        Some(Wish::about(quotient.checked_mul(self.other)?.saturating_add(remainder)))
    }

    fn with_remainder(self, remainder: U256, rng: &mut impl Rng) -> Option<Wish> {
        let divisor = Some(self.other).filter(|&divisor| remainder < divisor)?;
        let near = if rng.random() { self.interval.clamp(self.current) } else { self.interval.sample(rng) };
        let value = (near - near % divisor).checked_add(remainder)?;
        let values = [Some(value), value.checked_add(divisor), value.checked_sub(divisor)];
        values.into_iter().flatten().find(|&value| self.interval.contains(value)).map(Wish::exactly)
    }

    fn compared(self, holds: bool, rng: &mut impl Rng) -> Option<Wish> {
        let allowed = Interval::comparing(self.side, holds, Interval::point(self.other))?;
        let allowed = allowed.intersect(self.interval)?;
        let boundary = if (self.side == 0) == holds { allowed.end() } else { allowed.start };
        Some(Wish::about(if rng.random_ratio(1, 3) { boundary } else { allowed.sample(rng) }))
    }
}

/// A divisor of `product` from a random run of numbers low in `interval`, or else any member.
pub(crate) fn small_divisor(product: U256, interval: Interval, rng: &mut impl Rng) -> U256 {
    let runs = 1 << rng.random_range(0..6);
    let first = rng.random_range(0..runs) * TRIAL_DIVISORS;
    let mut trials =
        (first..first + TRIAL_DIVISORS).map(|offset| interval.min().saturating_add(U256::from(offset)));
    let divides = |&trial: &U256| interval.contains(trial) && product.checked_rem(trial) == Some(U256::ZERO);
    trials.find(divides).unwrap_or_else(|| interval.sample(rng))
}

/// A word whose square has the wanted low bits. Odd squares are the words that are 1 modulo 8.
pub(crate) fn square_root(wish: Wish, rng: &mut impl Rng) -> Option<Wish> {
    let bits = wish.care.bit_len();
    let care = low_mask(bits);
    let square = if wish.is_loose { wish.value & !U256::from(7) | U256::ONE } else { wish.value } & care;
    let twos = square.trailing_zeros().min(bits);
    let odd = square >> twos;
    if twos < bits && (twos % 2 == 1 || odd.byte(0) % 8 != 1) {
        return None;
    }
    let mut root = U256::ONE;
    for bit in 3..bits - twos {
        root.set_bit(bit - 1, (root.wrapping_mul(root) ^ odd).bit(bit));
    }
    let root = root << twos.div_ceil(2);
    let root = if rng.random() { root } else { root.wrapping_neg() };
    Some(Wish { value: root ^ U256::from(rng.random::<bool>()) << (bits - 1), care, is_loose: false })
}

/// The least `x` with `factor * x = product` modulo `modulus`, and the distance between solutions.
pub(crate) fn divide_modulo(product: U256, factor: U256, modulus: U256) -> Option<(U256, U256)> {
    let common = factor.gcd(modulus);
    if modulus.is_zero() || !(product % common).is_zero() {
        return None;
    }
    let period = modulus / common;
    let inverse = (factor / common).inv_mod(period).unwrap_or_default();
    Some(((product / common).mul_mod(inverse, period), period))
}

/// `(a - b) % modulus`, never negative.
pub(crate) fn subtract_modulo(a: U256, b: U256, modulus: U256) -> U256 {
    a.add_mod(modulus - b.reduce_mod(modulus), modulus)
}
