//! Following one input to a guard's other outcome: by prediction where the guard is about linear in it,
//! and by bisection where it is monotonic.

use alloy_primitives::U256;
use gannet_evm::Test;

use super::predict::{Sample, predictions};
use super::solve::{Baseline, Input, Reading, Solver};
use crate::input::{Kind, low_bits};
use crate::worker::Run;

/// How often a prediction is refined with the run that it led to.
const REFINEMENTS: usize = 4;
/// A gap of more bits than this is not closed by chance.
const SCATTER_BITS: usize = 18;

impl Solver<'_, '_> {
    /// Learns how one input moves the operands, and follows that to the other outcome.
    pub(super) fn follow(&mut self, baseline: &Baseline, input: Input, first: Sample) -> Run<bool> {
        let kind = input.1.word.kind;
        let mut second = None;
        for value in self.disturbances(kind, first.input) {
            match self.trial(baseline, input, value)? {
                Reading::Flipped => return Ok(true),
                Reading::Held(operands) if operands.difference() != first.operands.difference() => {
                    second = Some(Sample { input: value, operands });
                    break;
                }
                _ => {}
            }
        }
        let Some(second) = second else { return Ok(false) };
        let gap = |sample: &Sample| sample.operands.gap(baseline.test);
        let mut pair = [first, second];
        for _ in 0..REFINEMENTS {
            let mut samples = pair.to_vec();
            for value in predictions(baseline.test, kind, pair[0], pair[1]) {
                match self.trial(baseline, input, value)? {
                    Reading::Flipped => return Ok(true),
                    Reading::Held(operands) => samples.push(Sample { input: value, operands }),
                    Reading::Missed => {}
                }
            }
            samples.sort_by_key(gap);
            if gap(&samples[0]) >= gap(&pair[0]).min(gap(&pair[1])) {
                break;
            }
            pair = [samples[0], samples[1]];
        }
        Ok(self.bisect(baseline, input, first, second)? || self.scatter(baseline, input, first)?)
    }

    /// Tries random values of some of the input's bits. Where the operands have few possible values, as a
    /// remainder has, chance beats a SAT solver.
    fn scatter(&mut self, baseline: &Baseline, input: Input, first: Sample) -> Run<bool> {
        let kind = input.1.word.kind;
        let gap = first.operands.gap(baseline.test);
        let tries = if gap.bit_len() <= SCATTER_BITS && kind.bits() > 16 {
            std::mem::take(&mut self.scatters_left)
        } else {
            0
        };
        let (probes_left, limit) = (self.probes_left, self.worker.work + 16 * u64::from(tries));
        let (mut mask, mut misses) = (U256::ZERO, u32::MAX);
        for _ in 0..tries {
            // Bits are kept for as long as they do not break an earlier guard.
            if misses > 2 {
                (mask, misses) = (
                    low_bits(24)
                        << (kind.lowest_bit() + self.worker.rng.scale(8) % (kind.bits() - 12) / 8 * 8),
                    0,
                );
            }
            let value = kind.fit(first.input ^ (self.worker.rng.word() & mask));
            self.probes_left = 1;
            match self.trial(baseline, input, value)? {
                Reading::Flipped => return Ok(true),
                Reading::Held(operands) if operands.gap(baseline.test).bit_len() > SCATTER_BITS => break,
                Reading::Held(operands) if operands != first.operands => misses = 0,
                _ => misses += 1,
            }
            if self.worker.work > limit {
                break;
            }
        }
        self.probes_left = probes_left;
        Ok(false)
    }

    /// Changes to try until the operands move: the smallest first, since it breaks the fewest guards.
    fn disturbances(&mut self, kind: Kind, current: U256) -> Vec<U256> {
        let unit = U256::ONE << kind.lowest_bit();
        let mut values = vec![current.wrapping_add(unit)];
        match kind {
            Kind::Bool => {}
            Kind::Length(_) => values.extend([current.saturating_sub(unit), current + U256::from(32)]),
            Kind::Address => {
                values.push(self.worker.inputs.cast.pick(&mut self.worker.rng).into_word().into())
            }
            _ => {
                values.extend((!current.is_zero()).then(|| current.wrapping_sub(unit)));
                values.push(
                    current ^ ((self.worker.rng.word() & low_bits(kind.bits() / 2)) << kind.lowest_bit()),
                );
                values.push(self.worker.rng.word());
            }
        }
        values.into_iter().map(|value| kind.fit(value)).filter(|&value| value != current).collect()
    }

    /// Moves the input in the direction that narrows the gap, by each power of two that does not overshoot.
    /// That solves any monotonic function, and stops at the bounds that earlier guards set.
    fn bisect(&mut self, baseline: &Baseline, input: Input, first: Sample, second: Sample) -> Run<bool> {
        let kind = input.1.word.kind;
        let gap = |sample: &Sample| sample.operands.gap(baseline.test);
        let is_below = |sample: &Sample| sample.operands.difference().bit(255);
        let is_second_up = match kind {
            Kind::Int(_) => !second.input.wrapping_sub(first.input).bit(255),
            _ => second.input > first.input,
        };
        let is_second_ahead = gap(&second) < gap(&first) || is_below(&second) != is_below(&first);
        let mut best = first;
        // Strides grow by a byte while they help, and then shrink by a bit.
        let (mut bit, mut is_growing, mut setbacks) = (kind.lowest_bit(), true, 0);
        while setbacks < 6 && self.probes_left > 0 {
            let stride = U256::ONE << bit;
            let value = if is_second_up == is_second_ahead {
                best.input.wrapping_add(stride)
            } else {
                best.input.wrapping_sub(stride)
            };
            let reading =
                if kind.fit(value) == value { self.trial(baseline, input, value)? } else { Reading::Missed };
            let helps = match reading {
                Reading::Flipped => return Ok(true),
                Reading::Missed => false,
                Reading::Held(operands) => {
                    let sample = Sample { input: value, operands };
                    let is_short = !matches!(baseline.test, Test::Equal | Test::Zero)
                        || is_below(&sample) == is_below(&first);
                    // A function that is not monotonic is not worth a run for every bit.
                    setbacks += u32::from(is_short && gap(&sample) > gap(&best));
                    let helps = is_short && gap(&sample) <= gap(&best);
                    best = if helps { sample } else { best };
                    helps
                }
            };
            is_growing &= helps && bit + 1 < kind.lowest_bit() + kind.bits();
            bit = match is_growing {
                true => (bit + 8).min(kind.lowest_bit() + kind.bits() - 1),
                false if bit == kind.lowest_bit() => break,
                false => bit - 1,
            };
        }
        Ok(false)
    }
}
