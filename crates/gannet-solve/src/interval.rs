//! Intervals of words that may wrap around zero, and what operators do to them.

use alloy_primitives::U256;
use rand::Rng;

use crate::op::{Op, is_low_mask, low_mask, shift_count};

/// The words from `start` to `start + span`, wrapping. That makes small signed numbers one interval.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Interval {
    pub(crate) start: U256,
    pub(crate) span: U256,
}

impl Interval {
    pub(crate) const FULL: Self = Self { start: U256::ZERO, span: U256::MAX };
    pub(crate) const TRUE: Self = Self::point(U256::ONE);
    pub(crate) const FALSE: Self = Self::point(U256::ZERO);

    pub(crate) const fn point(value: U256) -> Self {
        Self { start: value, span: U256::ZERO }
    }

    /// From `start` up to `end`, through zero if `end` is the smaller.
    pub(crate) fn between(start: U256, end: U256) -> Self {
        Self { start, span: end.wrapping_sub(start) }
    }

    pub(crate) fn up_to(max: U256) -> Self {
        Self::between(U256::ZERO, max)
    }

    /// The words that make `Less` give `holds` as operand number `side`, given the other operand's interval.
    pub(crate) fn comparing(side: usize, holds: bool, other: Self) -> Option<Self> {
        let strict = U256::from(holds);
        if (side == 0) == holds {
            other.max().checked_sub(strict).map(Self::up_to)
        } else {
            other.min().checked_add(strict).map(|min| Self::between(min, U256::MAX))
        }
    }

    pub(crate) fn end(self) -> U256 {
        self.start.wrapping_add(self.span)
    }

    fn wraps(self) -> bool {
        self.end() < self.start
    }

    pub(crate) fn min(self) -> U256 {
        if self.wraps() { U256::ZERO } else { self.start }
    }

    pub(crate) fn max(self) -> U256 {
        if self.wraps() { U256::MAX } else { self.end() }
    }

    pub(crate) fn value(self) -> Option<U256> {
        self.span.is_zero().then_some(self.start)
    }

    pub(crate) fn contains(self, word: U256) -> bool {
        word.wrapping_sub(self.start) <= self.span
    }

    /// The member that is closest to `word`.
    pub(crate) fn clamp(self, word: U256) -> U256 {
        if self.contains(word) {
            word
        } else if self.start.wrapping_sub(word) <= word.wrapping_sub(self.end()) {
            self.start
        } else {
            self.end()
        }
    }

    /// An interval that holds all common members, or `None` if there are none.
    pub(crate) fn intersect(self, other: Self) -> Option<Self> {
        let from = |inner: Self, outer: Self| Self {
            start: inner.start,
            span: inner.span.min(outer.end().wrapping_sub(inner.start)),
        };
        match (self.contains(other.start), other.contains(self.start)) {
            (true, true) => Some(if self.span <= other.span { self } else { other }),
            (true, false) => Some(from(other, self)),
            (false, true) => Some(from(self, other)),
            (false, false) => None,
        }
    }

    fn union(self, other: Self) -> Self {
        let from = |first: Self, second: Self| {
            let span = second.start.wrapping_sub(first.start).checked_add(second.span);
            span.map_or(Self::FULL, |span| Self { start: first.start, span: span.max(first.span) })
        };
        std::cmp::min_by_key(from(self, other), from(other, self), |interval| interval.span)
    }

    pub(crate) fn add(self, other: Self) -> Self {
        let span = self.span.checked_add(other.span);
        span.map_or(Self::FULL, |span| Self { start: self.start.wrapping_add(other.start), span })
    }

    pub(crate) fn sub(self, other: Self) -> Self {
        self.add(other.negate())
    }

    fn negate(self) -> Self {
        Self { start: self.end().wrapping_neg(), span: self.span }
    }

    fn mul(self, other: Self) -> Self {
        if let Some(max) = self.max().checked_mul(other.max()) {
            return Self::between(self.min().wrapping_mul(other.min()), max);
        }
        let magnitude = |of: Self| match of.wraps() {
            true => of.start.wrapping_neg().max(of.end()),
            false if of.start.bit(255) => of.start.wrapping_neg(),
            false => of.end(),
        };
        match magnitude(self).checked_mul(magnitude(other)) {
            Some(limit) if !limit.bit(255) => Self::between(limit.wrapping_neg(), limit),
            _ => Self::FULL,
        }
    }

    fn div(self, other: Self) -> Self {
        match self.max().checked_div(other.min()) {
            Some(max) => Self::between(self.min() / other.max(), max),
            None => Self::up_to(self.max()),
        }
    }

    fn rem(self, other: Self) -> Self {
        match other.value().filter(|divisor| !divisor.is_zero()) {
            Some(divisor) if self.min() / divisor == self.max() / divisor => {
                Self::between(self.min() % divisor, self.max() % divisor)
            }
            _ => Self::up_to(self.max().min(other.max().saturating_sub(U256::ONE))),
        }
    }

    /// The high bits that all members share, if `mask` is a low mask that keeps all the others.
    pub(crate) fn block(self, mask: Self) -> Option<U256> {
        let mask = mask.value().filter(|&mask| is_low_mask(mask))?;
        (self.min() & !mask == self.max() & !mask).then(|| self.min() & !mask)
    }

    /// The powers of two that shifts by these counts multiply or divide by.
    pub(crate) fn powers(self) -> Option<Self> {
        let power = |count| U256::ONE << shift_count(count);
        (shift_count(self.max()) < 256).then(|| Self::between(power(self.min()), power(self.max())))
    }

    /// An interval that holds the result of `op` for all members of its operands' intervals.
    pub(crate) fn of(op: Op, operand: impl Fn(usize) -> Self) -> Self {
        let boolean = Self::up_to(U256::ONE);
        if matches!(op, Op::Keccak(_) | Op::Exp) {
            return Self::FULL;
        }
        let (a, b) = (operand(0), operand(1));
        match op {
            Op::Select => {
                a.value().map_or_else(|| b.union(operand(2)), |a| operand(2 - usize::from(a.bit(0))))
            }
            Op::AddMod | Op::MulMod => Self::up_to(operand(2).max().saturating_sub(U256::ONE)),
            _ if a.span.is_zero() && b.span.is_zero() => Self::point(op.evaluate(|side| operand(side).start)),
            Op::Add => a.add(b),
            Op::Sub => a.sub(b),
            Op::Mul => a.mul(b),
            Op::Div => a.div(b),
            Op::Rem => a.rem(b),
            Op::And => match a.block(b) {
                Some(block) => a.sub(Self::point(block)),
                None => Self::up_to(a.max().min(b.max())),
            },
            Op::Or => Self::between(a.min().max(b.min()), low_mask((a.max() | b.max()).bit_len())),
            Op::Xor if b.value() == Some(U256::MAX) => b.sub(a),
            Op::Xor => Self::up_to(low_mask((a.max() | b.max()).bit_len())),
            Op::Shl => b.powers().map_or(Self::FULL, |powers| a.mul(powers)),
            Op::Shr => Self::between(a.min() >> shift_count(b.max()), a.max() >> shift_count(b.min())),
            Op::Equal if a.intersect(b).is_none() => Self::FALSE,
            Op::Less if a.max() < b.min() => Self::TRUE,
            Op::Less if a.min() >= b.max() => Self::FALSE,
            _ => boolean,
        }
    }

    /// A random member. Those near the ends and near zero are the likeliest.
    pub(crate) fn sample(self, rng: &mut impl Rng) -> U256 {
        let width = self.span.bit_len();
        let bits = match rng.random_range(0..4) {
            0 => rng.random_range(0..=2),
            1 => rng.random_range(2..=8),
            2 => rng.random_range(0..=width),
            _ => width,
        };
        let mut offset = U256::from_limbs(rng.random()) & low_mask(bits.min(width));
        if offset > self.span {
            offset >>= 1;
        }
        match rng.random_range(0..4) {
            0 => self.end().wrapping_sub(offset),
            1 | 2 if self.contains(offset) => offset,
            _ => self.start.wrapping_add(offset),
        }
    }
}
