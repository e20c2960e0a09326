//! The arena of terms, and what is known of each.

use alloy_primitives::U256;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::interval::Interval;
use crate::op::{Op, low_mask, shift_count};

/// Rewrites build terms, which are rewritten in turn. Past this depth they are left as they are.
const MAX_REWRITE_DEPTH: u32 = 96;

/// A word in a [`Terms`] arena. Terms that were built alike are equal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Term(u32);

pub(crate) type Operands = SmallVec<[Term; 4]>;

pub(crate) struct Node {
    pub(crate) op: Op,
    pub(crate) operands: Operands,
    /// Under the variables' current values.
    pub(crate) value: U256,
    /// The bits that can be set.
    pub(crate) ones: U256,
    pub(crate) interval: Interval,
    /// The variables below it. Past 128 they share bits, which only makes slices larger.
    pub(crate) variables: u128,
}

/// An arena of terms. Operands always come before their users.
#[derive(Default)]
pub struct Terms {
    nodes: Vec<Node>,
    constants: FxHashMap<U256, Term>,
    applications: FxHashMap<(Op, Operands), Term>,
    /// For each hash that was taken, its operator and the values of its operands.
    pub(crate) preimages: FxHashMap<U256, (Op, Operands)>,
    variables: u32,
    rewrite_depth: u32,
    pub(crate) work: u64,
}

impl Terms {
    /// The number of terms.
    pub fn count(&self) -> usize {
        self.nodes.len()
    }

    /// The work of all queries so far. A unit takes roughly a microsecond.
    pub fn work(&self) -> u64 {
        self.work
    }

    pub(crate) fn node(&self, term: Term) -> &Node {
        &self.nodes[term.0 as usize]
    }

    /// Its value under the variables' current values.
    pub fn value(&self, term: Term) -> U256 {
        self.node(term).value
    }

    /// Its value, if that is fixed.
    pub fn as_constant(&self, term: Term) -> Option<U256> {
        let node = self.node(term);
        (node.op == Op::Constant).then_some(node.value)
    }

    /// Whether it is a hash whose preimage is known, so that equality with another such hash is easy.
    pub fn is_hash(&self, term: Term) -> bool {
        let node = self.node(term);
        matches!(node.op, Op::Keccak(_))
            || node.op == Op::Constant && self.preimages.contains_key(&node.value)
    }

    /// Whether it is 0 or 1 under all values.
    pub(crate) fn is_boolean(&self, term: Term) -> bool {
        self.node(term).ones <= U256::ONE
    }

    /// The two operands of `term`, if its operator is `op`.
    pub(crate) fn split(&self, term: Term, op: Op) -> Option<(Term, Term)> {
        let node = self.node(term);
        (node.op == op).then(|| (node.operands[0], node.operands[1]))
    }

    /// Like `split`, if the second operand is a constant.
    pub(crate) fn split_constant(&self, term: Term, op: Op) -> Option<(Term, U256)> {
        let (a, b) = self.split(term, op)?;
        Some((a, self.as_constant(b)?))
    }

    fn push(&mut self, node: Node) -> Term {
        self.nodes.push(node);
        Term(self.nodes.len() as u32 - 1)
    }

    /// The term with this fixed value.
    pub fn constant(&mut self, value: U256) -> Term {
        if let Some(&term) = self.constants.get(&value) {
            return term;
        }
        let (operands, interval) = (Operands::new(), Interval::point(value));
        let term = self.push(Node { op: Op::Constant, operands, value, ones: value, interval, variables: 0 });
        self.constants.insert(value, term);
        term
    }

    /// A new variable that is `current` now and may be anything up to `max`, or up to `current` if more.
    pub fn variable(&mut self, current: U256, max: U256) -> Term {
        let max = max.max(current);
        self.variables += 1;
        self.push(Node {
            op: Op::Variable,
            operands: Operands::new(),
            value: current,
            ones: low_mask(max.bit_len()),
            interval: Interval::up_to(max),
            variables: 1 << (self.variables % 128),
        })
    }

    /// `op` applied to `operands`, simplified.
    ///
    /// # Panics
    /// If `op` is a leaf or there are too few operands.
    pub fn apply(&mut self, op: Op, operands: &[Term]) -> Term {
        let mut operands = Operands::from_slice(operands);
        if op.is_commutative() {
            operands.sort_unstable_by_key(|&term| (self.node(term).op == Op::Constant, term));
        }
        let key = (op, operands);
        if let Some(&term) = self.applications.get(&key) {
            return term;
        }
        let term = self.build(op, &key.1);
        self.applications.insert(key, term);
        term
    }

    /// `a op b`, simplified.
    pub fn binary(&mut self, op: Op, a: Term, b: Term) -> Term {
        self.apply(op, &[a, b])
    }

    /// `a op b` for a fixed `b`, simplified.
    pub fn with(&mut self, op: Op, a: Term, b: U256) -> Term {
        let b = self.constant(b);
        self.binary(op, a, b)
    }

    fn build(&mut self, op: Op, operands: &[Term]) -> Term {
        let value = op.evaluate(|side| self.value(operands[side]));
        if let Op::Keccak(_) = op {
            let words = operands.iter().map(|&word| self.constant(self.value(word))).collect();
            self.preimages.insert(value, (op, words));
        }
        let variables = operands.iter().fold(0, |all, &operand| all | self.node(operand).variables);
        if variables == 0 {
            return self.constant(value);
        }
        let interval = Interval::of(op, |side| self.node(operands[side]).interval);
        let ones = self.possible_ones(op, operands) & low_mask(interval.max().bit_len());
        let interval = interval.intersect(Interval::up_to(ones)).expect("both hold the current value");
        if interval.span.is_zero() {
            return self.constant(value);
        }
        self.rewrite_depth += 1;
        let simpler = if self.rewrite_depth < MAX_REWRITE_DEPTH { self.simplify(op, operands) } else { None };
        self.rewrite_depth -= 1;
        simpler.unwrap_or_else(|| {
            self.push(Node { op, operands: operands.into(), value, ones, interval, variables })
        })
    }

    /// The bits that the result can have set, as far as its interval does not tell.
    fn possible_ones(&self, op: Op, operands: &[Term]) -> U256 {
        let ones = |side: usize| self.node(operands[side]).ones;
        match op {
            Op::And => ones(0) & ones(1),
            Op::Or | Op::Xor => ones(0) | ones(1),
            Op::Select => ones(1) | ones(2),
            Op::Add | Op::Sub => U256::MAX << (ones(0) | ones(1)).trailing_zeros(),
            Op::Mul => U256::MAX << (ones(0).trailing_zeros() + ones(1).trailing_zeros()),
            Op::Shl | Op::Shr => match self.as_constant(operands[1]).map(shift_count) {
                Some(count) if op == Op::Shl => ones(0) << count,
                Some(count) => ones(0) >> count,
                None => U256::MAX,
            },
            _ => U256::MAX,
        }
    }
}
