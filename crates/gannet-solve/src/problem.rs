//! The terms of one query, numbered densely, and their evaluation.

use alloy_primitives::U256;
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use crate::interval::Interval;
use crate::{Op, Term, Terms};

/// A term within a problem.
pub(crate) struct Part {
    pub(crate) term: Term,
    pub(crate) op: Op,
    pub(crate) operands: SmallVec<[usize; 3]>,
    /// The bits that can be set.
    pub(crate) ones: U256,
    /// Holds its value in every solution.
    pub(crate) interval: Interval,
}

pub(crate) struct Problem {
    /// Operands come before their users.
    pub(crate) parts: Vec<Part>,
    /// The conditions that must be 1.
    pub(crate) roots: Vec<usize>,
    pub(crate) variables: Vec<usize>,
    /// Every part's value under the variables' current values.
    pub(crate) current: Vec<U256>,
}

impl Problem {
    pub(crate) fn new(terms: &Terms, conditions: &[Term]) -> Self {
        let mut seen: FxHashSet<Term> = conditions.iter().copied().collect();
        let mut all: Vec<Term> = seen.iter().copied().collect();
        let mut next = 0;
        while let Some(&term) = all.get(next) {
            all.extend(terms.node(term).operands.iter().filter(|&&operand| seen.insert(operand)));
            next += 1;
        }
        all.sort_unstable();
        let position = |term: &Term| all.partition_point(|other| other < term);
        let part = |&term: &Term| {
            let node = terms.node(term);
            let operands = node.operands.iter().map(position).collect();
            Part { term, op: node.op, operands, ones: node.ones, interval: node.interval }
        };
        let parts: Vec<Part> = all.iter().map(part).collect();
        let mut roots: Vec<usize> = conditions.iter().map(position).collect();
        roots.sort_unstable();
        roots.dedup();
        let variables = (0..parts.len()).filter(|&index| parts[index].op == Op::Variable).collect();
        Self { parts, roots, variables, current: all.iter().map(|&term| terms.value(term)).collect() }
    }

    /// Whether the part has one value in all solutions.
    pub(crate) fn is_fixed(&self, index: usize) -> bool {
        self.parts[index].interval.span.is_zero()
    }

    /// Marks `tops` and the parts under them.
    pub(crate) fn cone(&self, tops: impl IntoIterator<Item = usize>) -> Vec<bool> {
        let mut marked = vec![false; self.parts.len()];
        tops.into_iter().for_each(|top| marked[top] = true);
        for index in (0..marked.len()).rev() {
            if marked[index] {
                self.parts[index].operands.iter().for_each(|&operand| marked[operand] = true);
            }
        }
        marked
    }

    /// Marks the parts that pass `test` and the parts over them.
    pub(crate) fn above(&self, test: impl Fn(usize) -> bool) -> Vec<bool> {
        let mut marked = Vec::with_capacity(self.parts.len());
        for (index, part) in self.parts.iter().enumerate() {
            marked.push(test(index) || part.operands.iter().any(|&operand| marked[operand]));
        }
        marked
    }

    /// The variables under `tops` that are not fixed.
    pub(crate) fn variables_under(&self, tops: impl IntoIterator<Item = usize>) -> Vec<usize> {
        let cone = self.cone(tops);
        self.variables.iter().copied().filter(|&index| cone[index] && !self.is_fixed(index)).collect()
    }
}

/// What one method has found out.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Verdict {
    /// The assignment is a solution.
    Solved,
    /// The problem has no solution.
    Refuted,
    Open,
}

/// Values for a problem's variables, and those of all its parts that follow.
pub(crate) struct Assignment<'a> {
    pub(crate) problem: &'a Problem,
    pub(crate) values: Vec<U256>,
    changed: Vec<bool>,
    /// The time spent so far, in additions.
    pub(crate) evaluations: u64,
}

impl<'a> Assignment<'a> {
    pub(crate) fn new(problem: &'a Problem) -> Self {
        Self {
            problem,
            values: problem.current.clone(),
            changed: vec![false; problem.parts.len()],
            evaluations: 0,
        }
    }

    /// Gives variables new values, and evaluates what depends on them.
    pub(crate) fn set(&mut self, changes: impl IntoIterator<Item = (usize, U256)>) {
        let mut first = self.values.len();
        for (variable, value) in changes {
            self.changed[variable] |= std::mem::replace(&mut self.values[variable], value) != value;
            first = first.min(variable);
        }
        for (index, part) in self.problem.parts.iter().enumerate().skip(first) {
            if part.operands.iter().any(|&operand| self.changed[operand]) {
                let value = part.op.evaluate(|side| self.values[part.operands[side]]);
                self.changed[index] = std::mem::replace(&mut self.values[index], value) != value;
                self.evaluations += part.op.cost();
            }
        }
        self.evaluations += 1 + (self.values.len() - first) as u64 / 4;
        self.changed[first..].fill(false);
    }

    /// The variables and their values.
    pub(crate) fn save(&self) -> Vec<(usize, U256)> {
        self.problem.variables.iter().map(|&variable| (variable, self.values[variable])).collect()
    }

    /// Moves every variable as close to its current value as its interval allows.
    pub(crate) fn reset(&mut self) {
        let Problem { variables, parts, current, .. } = self.problem;
        self.set(
            variables.iter().map(|&variable| (variable, parts[variable].interval.clamp(current[variable]))),
        );
    }

    /// Moves every variable into its interval.
    pub(crate) fn confine(&mut self) {
        let parts = &self.problem.parts;
        self.set(
            self.save()
                .into_iter()
                .map(|(variable, value)| (variable, parts[variable].interval.clamp(value))),
        );
    }

    pub(crate) fn violated(&self) -> impl Iterator<Item = usize> {
        self.problem.roots.iter().copied().filter(|&root| self.values[root].is_zero())
    }

    pub(crate) fn is_solution(&self) -> bool {
        self.violated().next().is_none()
    }
}
