//! Boolean and signed operations, in terms of the unsigned operators.

use alloy_primitives::U256;

use crate::op::{Op, SIGN_BIT, low_mask};
use crate::{Term, Terms};

impl Terms {
    /// 1 if `a` is zero and otherwise 0: the negation of a condition.
    pub fn is_zero(&mut self, a: Term) -> Term {
        self.with(Op::Equal, a, U256::ZERO)
    }

    /// 0 if `a` is zero and otherwise 1.
    pub fn is_nonzero(&mut self, a: Term) -> Term {
        let is_zero = self.is_zero(a);
        self.is_zero(is_zero)
    }

    /// Whether `a` has its current value.
    pub fn is_unchanged(&mut self, a: Term) -> Term {
        self.with(Op::Equal, a, self.value(a))
    }

    /// `then` if `condition` is not zero, and otherwise `otherwise`.
    pub fn select(&mut self, condition: Term, then: Term, otherwise: Term) -> Term {
        let condition = self.is_nonzero(condition);
        self.apply(Op::Select, &[condition, then, otherwise])
    }

    /// `a > limit`.
    pub fn exceeds(&mut self, a: Term, limit: U256) -> Term {
        let limit = self.constant(limit);
        self.binary(Op::Less, limit, a)
    }

    /// Whether the exact product of `a` and `b` is greater than `limit`.
    pub fn product_exceeds(&mut self, a: Term, b: Term, limit: U256) -> Term {
        if self.node(a).interval.max().checked_mul(self.node(b).interval.max()).is_some() {
            let product = self.binary(Op::Mul, a, b);
            return self.exceeds(product, limit);
        }
        let limit = self.constant(limit);
        let quotient = self.binary(Op::Div, limit, a);
        let (is_nonzero, is_greater) = (self.is_nonzero(a), self.binary(Op::Less, quotient, b));
        self.binary(Op::And, is_nonzero, is_greater)
    }

    /// The lowest `bits` bits of `a`, from 1 to 256, as a signed number.
    pub fn sign_extend(&mut self, a: Term, bits: usize) -> Term {
        // With an offset in place of copied bits, intervals stay exact and a second extension cancels.
        let half = U256::ONE << (bits - 1);
        let shifted = self.with(Op::Add, a, half);
        let cut = self.with(Op::And, shifted, low_mask(bits));
        self.with(Op::Sub, cut, half)
    }

    /// `a < b`, signed.
    pub fn signed_less(&mut self, a: Term, b: Term) -> Term {
        let is_positive = |term| !self.node(term).ones.bit(255);
        if is_positive(a) && is_positive(b) {
            return self.binary(Op::Less, a, b);
        }
        let (a, b) = (self.with(Op::Add, a, SIGN_BIT), self.with(Op::Add, b, SIGN_BIT));
        self.binary(Op::Less, a, b)
    }

    /// `a >> count`, signed.
    pub fn signed_shr(&mut self, a: Term, count: Term) -> Term {
        let (most, sign) = (self.constant(U256::from(255)), self.constant(SIGN_BIT));
        let is_within = self.binary(Op::Less, count, most);
        let count = self.select(is_within, count, most);
        let shifted = self.binary(Op::Add, a, sign);
        let (shifted, offset) = (self.binary(Op::Shr, shifted, count), self.binary(Op::Shr, sign, count));
        self.binary(Op::Sub, shifted, offset)
    }

    /// `a / b`, signed and rounded towards zero. It is 0 if `b` is 0.
    pub fn signed_div(&mut self, a: Term, b: Term) -> Term {
        let quotient = self.with_sign_of_dividend(Op::Div, a, b);
        self.negated_if_negative(b, quotient)
    }

    /// `a % b`, with the sign of `a`. It is 0 if `b` is 0.
    pub fn signed_rem(&mut self, a: Term, b: Term) -> Term {
        self.with_sign_of_dividend(Op::Rem, a, b)
    }

    /// The absolute value of the signed `a`.
    pub fn magnitude(&mut self, a: Term) -> Term {
        self.negated_if_negative(a, a)
    }

    /// Whether `a` is negative as a signed number.
    pub fn is_negative(&mut self, a: Term) -> Term {
        let zero = self.constant(U256::ZERO);
        self.signed_less(a, zero)
    }

    fn with_sign_of_dividend(&mut self, op: Op, a: Term, b: Term) -> Term {
        let (is_negative, negated, divisor) = (self.is_negative(a), self.negate(a), self.magnitude(b));
        let (positive, negative) = (self.binary(op, a, divisor), self.binary(op, negated, divisor));
        let negative = self.negate(negative);
        self.select(is_negative, negative, positive)
    }

    fn negated_if_negative(&mut self, sign: Term, a: Term) -> Term {
        let (is_negative, negated) = (self.is_negative(sign), self.negate(a));
        self.select(is_negative, negated, a)
    }

    fn negate(&mut self, a: Term) -> Term {
        let zero = self.constant(U256::ZERO);
        self.binary(Op::Sub, zero, a)
    }
}
