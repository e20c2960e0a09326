//! The arithmetic of guards: how far one is from its other outcome, and which input would close that gap.

use alloy_primitives::{I256, U256, U512};
use gannet_evm::Test;
use smallvec::SmallVec;

use crate::input::{Kind, low_bits};

/// The operands of one execution of a site.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Operands {
    pub(crate) left: U256,
    pub(crate) right: U256,
}

impl Operands {
    pub(crate) fn difference(self) -> U256 {
        self.left.wrapping_sub(self.right)
    }

    /// How far the operands are from giving the test its other outcome. Never zero.
    #[inline]
    pub(crate) fn gap(self, test: Test) -> U256 {
        let distance = match test {
            Test::Less | Test::Greater => self.left.abs_diff(self.right),
            Test::Equal | Test::Zero => self.difference().min(self.right.wrapping_sub(self.left)),
            Test::SignedLess | Test::SignedGreater => {
                let sign = !low_bits(255);
                (self.left ^ sign).abs_diff(self.right ^ sign)
            }
            // Closeness to a wrap is no distance between the operands, so all misses are alike.
            Test::Wraps(_) => U256::ZERO,
        };
        distance.saturating_add(U256::ONE)
    }

    /// The difference `left - right` nearest to this one at which the test has its other outcome.
    pub(crate) fn wanted_difference(self, test: Test) -> U256 {
        match (test, test.holds(&self.left, &self.right)) {
            (Test::Equal | Test::Zero, true) | (Test::Greater | Test::SignedGreater, false) => U256::ONE,
            (Test::Less | Test::SignedLess, false) => U256::MAX,
            _ => U256::ZERO,
        }
    }

    /// The narrowest whole number of bytes, in bits, that could have held both operands.
    fn width(self) -> usize {
        let bits = |word: U256| if word.bit(255) { (!word).bit_len() + 1 } else { word.bit_len() };
        bits(self.left).max(bits(self.right)).next_multiple_of(8).min(256)
    }
}

/// One value of an input, and the operands that it led to.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Sample {
    pub(crate) input: U256,
    pub(crate) operands: Operands,
}

/// Values of the input that would flip the test if the operands were a linear function of it, with or
/// without wrapping, or if they held its bits shifted or under an XOR. The likeliest come first.
pub(crate) fn predictions(test: Test, kind: Kind, first: Sample, second: Sample) -> SmallVec<[U256; 8]> {
    let run = second.input.wrapping_sub(first.input);
    let rise = second.operands.difference().wrapping_sub(first.operands.difference());
    let needed = first.operands.wanted_difference(test).wrapping_sub(first.operands.difference());
    let mut steps: SmallVec<[U256; 8]> = SmallVec::new();
    if let Some(step) = secant(run, rise, needed) {
        // The division rounds towards zero, and an inequality may need the next value.
        let further = if needed.bit(255) ^ rise.bit(255) ^ run.bit(255) { U256::MAX } else { U256::ONE };
        steps.extend([step, step.wrapping_add(further << kind.lowest_bit())]);
    }
    let widths = [256, kind.bits(), first.operands.width().max(second.operands.width())];
    steps.extend(
        widths.iter().filter_map(|&bits| divide_modulo(needed, rise, bits)).map(|n| n.wrapping_mul(run)),
    );

    let moved = steps.iter().map(|&step| first.input.wrapping_add(step));
    let mut values = SmallVec::new();
    for value in moved.chain(copy_bits(first, second)).map(|value| kind.fit(value)) {
        if value != first.input && !values.contains(&value) {
            values.push(value);
        }
    }
    values
}

/// `needed * run / rise`, all signed.
fn secant(run: U256, rise: U256, needed: U256) -> Option<U256> {
    let is_negative = run.bit(255) ^ rise.bit(255) ^ needed.bit(255);
    let [run, rise, needed] = [run, rise, needed].map(|word| U512::from(I256::from_raw(word).unsigned_abs()));
    let size = (needed * run).checked_div(rise)?.wrapping_to::<U256>();
    Some(if is_negative { size.wrapping_neg() } else { size })
}

/// An `x` with `divisor * x = dividend` modulo `2^bits`.
fn divide_modulo(dividend: U256, divisor: U256, bits: usize) -> Option<U256> {
    let twos = divisor.trailing_zeros();
    if twos >= bits || dividend.trailing_zeros() < twos {
        return None;
    }
    Some((dividend >> twos).wrapping_mul((divisor >> twos).inv_ring()?) & low_bits(bits - twos))
}

/// Flips the bits of the input that correspond to those in which the operands differ.
fn copy_bits(first: Sample, second: Sample) -> Option<U256> {
    let wrong = first.operands.left ^ first.operands.right;
    let changed = wrong ^ second.operands.left ^ second.operands.right;
    let (from, to) = (changed.trailing_zeros(), (first.input ^ second.input).trailing_zeros());
    let aligned = if from >= to { wrong >> (from - to) } else { wrong << (to - from) };
    (!changed.is_zero()).then_some(first.input ^ aligned)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rng::Rng;

    fn is_predicted(kind: Kind, start: U256, function: impl Fn(U256) -> U256, solution: U256) -> bool {
        let right = function(solution);
        let sample = |input| Sample { input, operands: Operands { left: function(input), right } };
        let values = predictions(Test::Equal, kind, sample(start), sample(start ^ U256::ONE));
        function(start) == right || values.iter().any(|&value| function(value) == right)
    }

    #[test]
    fn two_samples_solve_wrapping_linear_functions_and_xor_at_every_width() {
        let mut rng = Rng::new(1);
        for bits in (8..=256).step_by(8).cycle().take(2000) {
            let kind = Kind::Uint(bits);
            let [start, solution, factor, offset] = [(); 4].map(|()| kind.fit(rng.word()));
            let linear = |x: U256| kind.fit(x.wrapping_mul(factor).wrapping_add(offset));
            assert!(is_predicted(kind, start, linear, solution), "{factor} * x + {offset}, {bits} bits");
            let shift = rng.below(257 - usize::from(bits));
            assert!(is_predicted(kind, start, |x| (x ^ offset) << shift, solution), "xor, {bits} bits");
        }
    }

    #[test]
    fn a_gap_respects_the_sign_of_its_test() {
        let operands = Operands { left: U256::MAX, right: U256::from(2) };
        assert_eq!(operands.gap(Test::SignedLess), U256::from(4));
        assert_eq!(operands.gap(Test::Equal), U256::from(4));
        assert_eq!(operands.gap(Test::Less), U256::MAX - U256::ONE);
    }
}
