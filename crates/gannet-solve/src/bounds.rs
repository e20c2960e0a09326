//! Narrowing every part's interval to what the constraints allow.

use alloy_primitives::U256;

use crate::Op;
use crate::interval::Interval;
use crate::op::is_low_mask;
use crate::problem::Problem;

/// Intervals can shrink by one a round for ever, so stop here.
const MAX_ROUNDS: u64 = 8;
/// The search for cycles is quadratic, so it looks only at this many of the latest orderings.
const MAX_ORDERINGS: usize = 96;

/// Narrows the intervals. Returns whether there can be a solution, and the number of rounds.
pub(crate) fn narrow(problem: &mut Problem) -> (bool, u64) {
    let mut narrower = Narrower { problem, has_changed: true };
    let mut rounds = 0;
    while rounds < MAX_ROUNDS && std::mem::take(&mut narrower.has_changed) {
        rounds += 1;
        if narrower.round().is_none() {
            return (false, rounds);
        }
    }
    (!has_impossible_cycle(problem), rounds)
}

/// Its methods give `None` on a contradiction.
struct Narrower<'a> {
    problem: &'a mut Problem,
    has_changed: bool,
}

impl Narrower<'_> {
    fn round(&mut self) -> Option<()> {
        for root in 0..self.problem.roots.len() {
            self.restrict(self.problem.roots[root], Interval::TRUE)?;
        }
        let count = self.problem.parts.len();
        for index in (0..count).rev() {
            for side in 0..self.problem.parts[index].operands.len() {
                let operand = self.problem.parts[index].operands[side];
                if self.problem.parts[operand].op != Op::Constant {
                    self.restrict(operand, self.allowed(index, side)?)?;
                }
            }
        }
        for index in 0..count {
            let parts = &self.problem.parts;
            let part = &parts[index];
            if !part.operands.is_empty() {
                self.restrict(index, Interval::of(part.op, |side| parts[part.operands[side]].interval))?;
            }
        }
        Some(())
    }

    fn restrict(&mut self, index: usize, allowed: Interval) -> Option<()> {
        let interval = &mut self.problem.parts[index].interval;
        let narrowed = interval.intersect(allowed)?;
        if narrowed.span < interval.span {
            *interval = narrowed;
            self.has_changed = true;
        }
        Some(())
    }

    /// The values of operand number `side` that let the part stay within its interval.
    fn allowed(&self, index: usize, side: usize) -> Option<Interval> {
        let part = &self.problem.parts[index];
        let operand = |side: usize| self.problem.parts[part.operands[side]].interval;
        let result = part.interval;
        if part.op.is_opaque() {
            return Some(Interval::FULL);
        }
        if part.op == Op::Select {
            return Some(allowed_in_select(side, result, [0, 1, 2].map(operand)));
        }
        let (own, other) = (operand(side), operand(1 - side));
        Some(match (part.op, result.value(), other.value()) {
            (Op::Add, ..) => result.sub(other),
            (Op::Sub, ..) if side == 0 => result.add(other),
            (Op::Sub, ..) => other.sub(result),
            (Op::Mul, ..) => factor(result, own, other)?,
            (Op::Shl, ..) if side == 0 => {
                other.powers().map_or(Some(own), |powers| factor(result, own, powers))?
            }
            (Op::Div, ..) if side == 0 => dividend(result, other)?,
            (Op::Shr, ..) if side == 0 => {
                other.powers().map_or(Some(own), |powers| dividend(result, powers))?
            }
            (Op::Xor, Some(result), Some(other)) => Interval::point(result ^ other),
            (Op::Xor, _, Some(U256::MAX)) => other.sub(result),
            (Op::And, _, Some(mask)) if is_low_mask(mask) => with_low_bits(own, mask, result)?,
            (Op::And, ..) => Interval::between(result.min(), U256::MAX),
            (Op::Or, ..) => Interval::up_to(result.max()),
            (Op::Equal, Some(U256::ONE), _) => other,
            (Op::Equal, Some(_), Some(excluded)) => without(own, excluded)?,
            (Op::Less, Some(holds), _) => Interval::comparing(side, !holds.is_zero(), other)?,
            _ => own,
        })
    }
}

fn allowed_in_select(side: usize, result: Interval, [condition, then, otherwise]: [Interval; 3]) -> Interval {
    match (side, condition.value()) {
        (0, _) if result.intersect(then).is_none() => Interval::FALSE,
        (0, _) if result.intersect(otherwise).is_none() => Interval::TRUE,
        (1, Some(U256::ONE)) | (2, Some(U256::ZERO)) => result,
        _ => Interval::FULL,
    }
}

fn factor(product: Interval, own: Interval, other: Interval) -> Option<Interval> {
    if own.max().checked_mul(other.max()).is_none() || other.max().is_zero() {
        return Some(own);
    }
    let least = product.min().div_ceil(other.max());
    let most = product.max().checked_div(other.min()).unwrap_or(U256::MAX);
    (least <= most).then(|| Interval::between(least, most))
}

fn dividend(quotient: Interval, divisor: Interval) -> Option<Interval> {
    if divisor.min().is_zero() {
        return Some(Interval::FULL);
    }
    let most = quotient.max().saturating_mul(divisor.max()).saturating_add(divisor.max() - U256::ONE);
    Some(Interval::between(quotient.min().checked_mul(divisor.min())?, most))
}

/// From the first to the last member of `own` whose bits under the low `mask` lie in `low`.
fn with_low_bits(own: Interval, mask: U256, low: Interval) -> Option<Interval> {
    let low = low.intersect(Interval::up_to(mask))?;
    let distance = |from: U256, to: U256| to.wrapping_sub(from) & mask;
    let skipped = if low.contains(own.start & mask) { U256::ZERO } else { distance(own.start, low.min()) };
    let cut = if low.contains(own.end() & mask) { U256::ZERO } else { distance(low.max(), own.end()) };
    Some(Interval {
        start: own.start.wrapping_add(skipped),
        span: own.span.checked_sub(skipped)?.checked_sub(cut)?,
    })
}

/// An interval can lose only a word at one of its ends.
fn without(interval: Interval, word: U256) -> Option<Interval> {
    if interval.start != word && interval.end() != word {
        return Some(interval);
    }
    let start = interval.start.wrapping_add(U256::from(interval.start == word));
    Some(Interval { start, span: interval.span.checked_sub(U256::ONE)? })
}

/// Whether the decided comparisons put a part below itself, or make two parts equal that must differ.
fn has_impossible_cycle(problem: &Problem) -> bool {
    let mut at_most = Vec::new();
    let mut different = Vec::new();
    for (index, part) in problem.parts.iter().enumerate().rev() {
        let &[a, b] = part.operands.as_slice() else { continue };
        let (left, right) = (problem.parts[a].interval, problem.parts[b].interval);
        let holds = part.interval.value().map(|value| !value.is_zero());
        match (part.op, holds) {
            _ if at_most.len() >= MAX_ORDERINGS => break,
            (Op::And, _) if left.block(right) == Some(U256::ZERO) => at_most.extend([(index, a), (a, index)]),
            (Op::And | Op::Div | Op::Rem | Op::Shr, _) => at_most.push((index, a)),
            (Op::Add, _) if left.max().checked_add(right.max()).is_some() => {
                at_most.extend([(a, index), (b, index)]);
                different.extend(
                    [(a, right), (b, left)].iter().filter(|it| !it.1.min().is_zero()).map(|it| (it.0, index)),
                );
            }
            _ if problem.is_fixed(a) || problem.is_fixed(b) => {}
            (Op::Less, Some(true)) => {
                at_most.push((a, b));
                different.push((a, b));
            }
            (Op::Less, Some(false)) => at_most.push((b, a)),
            (Op::Equal, Some(true)) => at_most.extend([(a, b), (b, a)]),
            (Op::Equal, Some(false)) => different.push((a, b)),
            _ => {}
        }
    }
    different.truncate(MAX_ORDERINGS);
    different.iter().any(|&(a, b)| leads_to(&at_most, b, a) && leads_to(&at_most, a, b))
}

fn leads_to(links: &[(usize, usize)], from: usize, to: usize) -> bool {
    let mut reached = vec![from];
    let mut next = 0;
    while let Some(&node) = reached.get(next) {
        for &(_, successor) in links.iter().filter(|link| link.0 == node) {
            if !reached.contains(&successor) {
                reached.push(successor);
            }
        }
        next += 1;
    }
    reached.contains(&to)
}
