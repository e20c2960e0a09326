//! Rewrites that make terms smaller or easier. A constant operand of a commutative operator comes second.

use alloy_primitives::U256;

use crate::op::{Op, is_low_mask, low_mask, shift_count};
use crate::{Term, Terms};

/// Powers up to this one become multiplications.
const MAX_EXPANDED_POWER: u64 = 8;

impl Terms {
    /// A simpler term for `op` on `operands`, which are not all constants.
    pub(crate) fn simplify(&mut self, op: Op, operands: &[Term]) -> Option<Term> {
        match (op, operands) {
            (Op::Keccak(_), _) => None,
            (Op::Select, &[condition, then, otherwise]) => match self.as_constant(condition) {
                Some(condition) => Some(if condition.is_zero() { otherwise } else { then }),
                None => (then == otherwise).then_some(then),
            },
            (_, &[a, b]) if a == b => self.simplify_twice(op, a),
            (_, &[a, b]) => {
                let simpler = match (self.as_constant(a), self.as_constant(b)) {
                    (_, Some(b)) => self.simplify_with_constant(op, a, b),
                    (Some(a), _) => self.simplify_of_constant(op, a, b),
                    _ => None,
                };
                simpler
                    .or_else(|| self.simplify_pair(op, a, b))
                    .or_else(|| if op.is_commutative() { self.simplify_pair(op, b, a) } else { None })
            }
            _ => None,
        }
    }

    /// `a op a`.
    fn simplify_twice(&mut self, op: Op, a: Term) -> Option<Term> {
        match op {
            Op::And | Op::Or => Some(a),
            Op::Sub | Op::Xor | Op::Less | Op::Rem => Some(self.constant(U256::ZERO)),
            Op::Equal => Some(self.constant(U256::ONE)),
            Op::Add => Some(self.with(Op::Shl, a, U256::ONE)),
            _ => None,
        }
    }

    /// `a op constant`.
    fn simplify_with_constant(&mut self, op: Op, a: Term, constant: U256) -> Option<Term> {
        let is_power = constant.is_power_of_two();
        let logarithm = U256::from(constant.trailing_zeros());
        Some(match op {
            Op::Add | Op::Or | Op::Xor | Op::Shl | Op::Shr if constant.is_zero() => a,
            Op::Div | Op::Rem if constant.is_zero() => self.constant(U256::ZERO),
            Op::Sub => self.with(Op::Add, a, constant.wrapping_neg()),
            Op::Mul if is_power => self.with(Op::Shl, a, logarithm),
            Op::Div if is_power => self.with(Op::Shr, a, logarithm),
            Op::Rem if is_power => self.with(Op::And, a, constant - U256::ONE),
            Op::Rem if self.node(a).interval.max() < constant => a,
            Op::Add | Op::Mul | Op::Xor => {
                let (inner, first) = self.split_constant(a, op)?;
                self.with(op, inner, op.evaluate(|side| [first, constant][side]))
            }
            Op::And => return self.simplify_mask(a, constant),
            Op::Shl | Op::Shr => return self.simplify_shift(op, a, shift_count(constant)),
            Op::Equal => return self.simplify_equal(a, constant),
            Op::Less => return self.simplify_less(a, constant),
            Op::Exp if constant <= U256::from(MAX_EXPANDED_POWER) => {
                let one = self.constant(U256::ONE);
                (0..constant.to::<u64>()).fold(one, |power, _| self.binary(Op::Mul, power, a))
            }
            _ => return None,
        })
    }

    /// `constant op b`.
    fn simplify_of_constant(&mut self, op: Op, constant: U256, b: Term) -> Option<Term> {
        match op {
            Op::Less if constant.is_zero() => Some(self.is_nonzero(b)),
            Op::Less => {
                let is_within = self.simplify_less(b, constant.checked_add(U256::ONE)?)?;
                Some(self.is_zero(is_within))
            }
            Op::Exp
                if constant == U256::from(2)
                    || constant.is_power_of_two() && self.node(b).ones.bit_len() < 248 =>
            {
                let count = self.with(Op::Mul, b, U256::from(constant.trailing_zeros()));
                let one = self.constant(U256::ONE);
                Some(self.binary(Op::Shl, one, count))
            }
            _ => None,
        }
    }

    /// The two fields of a word that was packed with `Or`.
    fn fields(&self, term: Term) -> Option<(Term, Term)> {
        self.split(term, Op::Or).filter(|&(a, b)| (self.node(a).ones & self.node(b).ones).is_zero())
    }

    /// Applies `op` to each field, so that unpacking a word gives back what was packed.
    fn on_fields(&mut self, op: Op, term: Term, constant: U256) -> Option<Term> {
        let (a, b) = self.fields(term)?;
        let (a, b) = (self.with(op, a, constant), self.with(op, b, constant));
        Some(self.binary(Op::Or, a, b))
    }

    fn simplify_mask(&mut self, a: Term, mask: U256) -> Option<Term> {
        let ones = self.node(a).ones;
        if (ones & !mask).is_zero() {
            return Some(a);
        }
        if let Some((inner, first)) = self.split_constant(a, Op::And) {
            return Some(self.with(Op::And, inner, first & mask));
        }
        if let Some((inner, addend)) = self.split_constant(a, Op::Add) {
            // The low bits of a sum depend only on the low bits of its parts.
            let low = low_mask(mask.bit_len());
            if (addend & low).is_zero() {
                return Some(self.with(Op::And, inner, mask));
            }
            let (uncut, _) = self.split_constant(inner, Op::And).filter(|&(_, cut)| cut & low == low)?;
            let sum = self.with(Op::Add, uncut, addend);
            return Some(self.with(Op::And, sum, mask));
        }
        self.on_fields(Op::And, a, mask)
    }

    fn simplify_shift(&mut self, op: Op, a: Term, count: usize) -> Option<Term> {
        let shift = |word: U256| if op == Op::Shl { word << count } else { word >> count };
        if let Some((inner, first)) = self.split_constant(a, op) {
            return Some(self.with(op, inner, U256::from(shift_count(first) + count)));
        }
        let opposite = if op == Op::Shl { Op::Shr } else { Op::Shl };
        let (moved, mask) = if let Some((inner, first)) = self.split_constant(a, opposite) {
            let first = shift_count(first);
            let net = if first > count { opposite } else { op };
            (self.with(net, inner, U256::from(first.abs_diff(count))), self.node(a).ones)
        } else if let Some((inner, mask)) = self.split_constant(a, Op::And) {
            (self.with(op, inner, U256::from(count)), mask)
        } else {
            return self.on_fields(op, a, U256::from(count));
        };
        Some(self.with(Op::And, moved, shift(mask)))
    }

    fn simplify_equal(&mut self, a: Term, constant: U256) -> Option<Term> {
        if !(constant & !self.node(a).ones).is_zero() {
            return Some(self.constant(U256::ZERO));
        }
        if self.is_boolean(a) {
            return Some(self.with(Op::Xor, a, constant ^ U256::ONE));
        }
        if let Some((high, low)) = self.fields(a) {
            let parts = [high, low].map(|part| self.with(Op::Equal, part, constant & self.node(part).ones));
            return Some(self.apply(Op::And, &parts));
        }
        let (op, operands) = (self.node(a).op, self.node(a).operands.clone());
        if let Op::Keccak(_) = op {
            let (known, words) = self.preimages.get(&constant)?.clone();
            return Some(self.same_preimage((op, &operands), (known, &words)));
        }
        let &[inner, other] = operands.as_slice() else { return None };
        match (op, self.as_constant(other)) {
            (Op::Add, Some(addend)) => Some(self.with(Op::Equal, inner, constant.wrapping_sub(addend))),
            (Op::Xor, Some(key)) => Some(self.with(Op::Equal, inner, constant ^ key)),
            (Op::Sub | Op::Xor, _) if constant.is_zero() => Some(self.binary(Op::Equal, inner, other)),
            (Op::Div, Some(divisor)) => {
                let least =
                    constant.checked_mul(divisor).filter(|least| least.checked_add(divisor).is_some())?;
                let excess = self.with(Op::Sub, inner, least);
                Some(self.with(Op::Less, excess, divisor))
            }
            _ => None,
        }
    }

    /// Hashes are taken to be equal only if their preimages are.
    fn same_preimage(&mut self, (op, words): (Op, &[Term]), (other_op, others): (Op, &[Term])) -> Term {
        let same_length = self.constant(U256::from(op == other_op));
        words.iter().zip(others).fold(same_length, |all, (&word, &other)| {
            let same = self.binary(Op::Equal, word, other);
            self.binary(Op::And, all, same)
        })
    }

    /// `a < limit` without a division.
    fn simplify_less(&mut self, a: Term, limit: U256) -> Option<Term> {
        let (dividend, divisor) = self.split(a, Op::Div)?;
        if let Some(divisor) = self.as_constant(divisor) {
            return Some(self.with(Op::Less, dividend, limit.checked_mul(divisor)?));
        }
        let most = self.as_constant(dividend)?.checked_div(limit)?;
        let (is_zero, is_large) = (self.is_zero(divisor), self.exceeds(divisor, most));
        Some(self.binary(Op::Or, is_zero, is_large))
    }

    /// The condition that `term` negates.
    fn negated(&self, term: Term) -> Option<Term> {
        let (inner, key) = self.split_constant(term, Op::Xor)?;
        (key == U256::ONE && self.is_boolean(inner)).then_some(inner)
    }

    /// The operand of `term` that is not `known`, if its operator is `op` and `known` is the other.
    fn partner(&self, term: Term, op: Op, known: Term) -> Option<Term> {
        let (a, b) = self.split(term, op)?;
        if a == known { Some(b) } else { (b == known).then_some(a) }
    }

    /// `a op b`. It is tried both ways round if `op` is commutative.
    fn simplify_pair(&mut self, op: Op, a: Term, b: Term) -> Option<Term> {
        match op {
            Op::Sub => self.partner(a, Op::Add, b),
            Op::Xor => self.partner(a, Op::Xor, b),
            Op::Or if self.is_boolean(a) && self.is_boolean(b) => {
                let (not_a, not_b) = (self.is_zero(a), self.is_zero(b));
                let neither = self.binary(Op::And, not_a, not_b);
                Some(self.is_zero(neither))
            }
            Op::Or => {
                let ((word, mask), (same, rest)) =
                    (self.split_constant(a, Op::And)?, self.split_constant(b, Op::And)?);
                (word == same).then(|| self.with(Op::And, word, mask | rest))
            }
            Op::And if self.is_boolean(a) && self.is_boolean(b) => self.simplify_conjunction(a, b),
            Op::Equal => self.simplify_equal_pair(a, b),
            // The underflow check `x < x - y`.
            Op::Less if self.split(b, Op::Sub).is_some_and(|(minuend, _)| minuend == a) => {
                Some(self.binary(Op::Less, a, self.node(b).operands[1]))
            }
            // The overflow check `x > x + constant` is a bound on `x`.
            Op::Less => {
                let (_, addend) = self.split_constant(a, Op::Add).filter(|&(inner, _)| inner == b)?;
                Some(self.exceeds(b, !addend))
            }
            _ => None,
        }
    }

    /// Reduces the zero tests in overflow checks of products.
    fn simplify_conjunction(&mut self, a: Term, b: Term) -> Option<Term> {
        if self.negated(b) == Some(a) {
            return Some(self.constant(U256::ZERO));
        }
        if let Some(rest) = self.negated(b).and_then(|both| self.partner(both, Op::And, a)) {
            let not_rest = self.is_zero(rest);
            return Some(self.binary(Op::And, a, not_rest));
        }
        let (word, zero) = self.split_constant(self.negated(a)?, Op::Equal)?;
        let (_, greater) = self.split(b, Op::Less)?;
        (zero.is_zero() && greater == word).then_some(b)
    }

    fn simplify_equal_pair(&mut self, a: Term, b: Term) -> Option<Term> {
        let (left, right) = (self.node(a), self.node(b));
        if let (Op::Keccak(_), Op::Keccak(_)) = (left.op, right.op) {
            let (words, others) = (left.operands.clone(), right.operands.clone());
            return Some(self.same_preimage((left.op, &words), (right.op, &others)));
        }
        // Offsets cancel, which matters for sign-extended words and for fields behind a hash.
        if let (Some((x, offset)), Some((y, same))) =
            (self.split_constant(a, Op::Add), self.split_constant(b, Op::Add))
        {
            return (offset == same).then(|| self.binary(Op::Equal, x, y));
        }
        // The range check `x & mask == x`.
        if let Some((_, mask)) = self.split_constant(a, Op::And).filter(|&(inner, _)| inner == b) {
            let is_outside = is_low_mask(mask).then(|| self.exceeds(b, mask))?;
            return Some(self.is_zero(is_outside));
        }
        // The overflow check `x * y / x == y`.
        let (product, divisor) = self.split(a, Op::Div)?;
        if self.binary(Op::Mul, divisor, b) != product {
            return None;
        }
        let (no_divisor, has_factor) = (self.is_zero(divisor), self.is_nonzero(b));
        let loses_factor = self.binary(Op::And, no_divisor, has_factor);
        let overflows = self.product_exceeds(divisor, b, U256::MAX);
        let fails = self.binary(Op::Or, loses_factor, overflows);
        Some(self.is_zero(fails))
    }
}
