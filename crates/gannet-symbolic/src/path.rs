//! What a trace records: variables, constraints and guards.

use alloy_primitives::{Address, U256};
use gannet_evm::Edge;
use gannet_solve::{Op, Term, Terms, low_mask};
use rustc_hash::FxHashSet;

use crate::shadow::{Shadow, Taint};
use crate::{Change, Guard, Input};

const MAX_TERMS: usize = 1 << 16;
const MAX_CONSTRAINTS: usize = 4096;
const MAX_COMPUTED_WRITES: usize = 64;

/// A condition that held in the traced run.
#[derive(Clone, Copy)]
pub(crate) struct Constraint {
    pub(crate) term: Term,
    pub(crate) taint: Taint,
}

/// A term at some point of the path.
#[derive(Clone, Copy)]
pub(crate) struct Point {
    pub(crate) term: Term,
    pub(crate) taint: Taint,
    /// The number of constraints before it.
    pub(crate) constraints: usize,
    /// Whether none of those was lost to a cap.
    pub(crate) is_complete: bool,
}

#[derive(Default)]
pub(crate) struct Path {
    pub(crate) terms: Terms,
    /// Each variable with its transaction and its declaration.
    variables: Vec<(Term, usize, Input)>,
    pub(crate) constraints: Vec<Constraint>,
    required: FxHashSet<(Term, Taint)>,
    pub(crate) guards: Vec<Guard>,
    /// Per guard, the condition for its other outcome.
    pub(crate) goals: Vec<Point>,
    /// Outcomes of sites that inputs reach but that did not become guards.
    pub(crate) unmodelled: FxHashSet<Edge>,
    /// The slots of writes to storage that depend on an input.
    pub(crate) computed_writes: Vec<(Address, Point)>,
    is_cut: bool,
    pub(crate) steps: u64,
}

impl Path {
    /// Whether more terms may be built.
    pub(crate) fn has_room(&mut self) -> bool {
        let has_room = self.terms.count() < MAX_TERMS;
        self.is_cut |= !has_room;
        has_room
    }

    /// Makes a variable for `input`, whose word is `current` in the traced run.
    pub(crate) fn declare(&mut self, tx: usize, input: &Input, current: U256) -> Shadow {
        let (current, max, taint) = match *input {
            Input::Unsigned { bits, .. } => (current, low_mask(bits.into()), Taint::default()),
            Input::Signed { bits, .. } => {
                (current & low_mask(bits.into()), low_mask(bits.into()), Taint::default())
            }
            Input::Bytes { len, .. } => (current >> (256 - 8 * len), low_mask(8 * len), Taint::default()),
            Input::Length { max, .. } => (current, U256::from(max), Taint::LENGTH),
            Input::Value { max } => (current, max, Taint::STATE),
            Input::Seconds { current, max } | Input::Blocks { current, max } => {
                (U256::from(current), U256::from(max), Taint::STATE)
            }
            Input::Sender { .. } => (current, low_mask(160), Taint::STATE),
        };
        let variable = self.terms.variable(current, max);
        self.variables.push((variable, tx, input.clone()));
        if let Input::Sender { among } = input {
            let unchanged = self.terms.is_unchanged(variable);
            let is_allowed = among.iter().fold(unchanged, |any, sender| {
                let is_this = self.terms.with(Op::Equal, variable, sender.into_word().into());
                self.terms.binary(Op::Or, any, is_this)
            });
            self.require(is_allowed, taint);
        }
        Shadow { term: Some(self.encode(input, variable)), taint }
    }

    /// The word that the ABI makes of a variable.
    fn encode(&mut self, input: &Input, variable: Term) -> Term {
        match *input {
            Input::Signed { bits, .. } => self.terms.sign_extend(variable, bits.into()),
            Input::Bytes { len, .. } => self.terms.with(Op::Shl, variable, U256::from(256 - 8 * len)),
            _ => variable,
        }
    }

    /// The changes to declared inputs that a model makes.
    pub(crate) fn changes(&mut self, model: &[(Term, U256)]) -> Vec<Change> {
        let change = |&(variable, value): &(Term, U256)| {
            let (_, tx, input) = self.variables.iter().find(|(known, ..)| *known == variable)?.clone();
            let constant = self.terms.constant(value);
            let word = self.encode(&input, constant);
            Some(Change { tx, input, value: self.terms.value(word) })
        };
        model.iter().filter_map(change).collect()
    }

    /// Adds a condition that holds now.
    pub(crate) fn require(&mut self, term: Term, taint: Taint) {
        if self.constraints.len() == MAX_CONSTRAINTS {
            self.is_cut = true;
        } else if self.terms.as_constant(term).is_none() && self.required.insert((term, taint)) {
            self.constraints.push(Constraint { term, taint });
        }
    }

    /// Holds a word at its value. Returns the taint of whatever the word selects.
    pub(crate) fn pin(&mut self, shadow: Shadow) -> Taint {
        let Some(term) = shadow.term else { return shadow.taint };
        if self.has_room() {
            let is_unchanged = self.terms.is_unchanged(term);
            self.require(is_unchanged, shadow.taint | Taint::PIN);
        }
        shadow.taint | Taint::INEXACT
    }

    pub(crate) fn point(&self, term: Term, taint: Taint) -> Point {
        Point { term, taint, constraints: self.constraints.len(), is_complete: !self.is_cut }
    }

    pub(crate) fn note_write(&mut self, address: Address, slot: Shadow) {
        if let Some(term) = slot.term.filter(|_| self.computed_writes.len() < MAX_COMPUTED_WRITES) {
            self.computed_writes.push((address, self.point(term, slot.taint)));
        }
    }
}
