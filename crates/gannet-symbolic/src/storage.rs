//! Shadows of the state that outlives a frame, with a journal for reverts.

use alloy_primitives::{Address, U256};
use gannet_solve::{Op, Term, Terms};
use rustc_hash::FxHashMap;

use crate::shadow::{Shadow, Taint, Word};

/// A read of a mapping is compared with this many of the latest writes to mappings.
const MAX_ALIASES: usize = 6;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Place {
    Slot(Address, U256),
    /// With the number of the transaction.
    Transient(usize, Address, U256),
    /// The shadow holds the balance up to a constant.
    Balance(Address),
}

/// A write to a slot that is a hash.
struct Entry {
    address: Address,
    slot: Term,
    word: Word,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Checkpoint {
    journal: usize,
    entries: usize,
}

#[derive(Default)]
pub(crate) struct Storage {
    shadows: FxHashMap<Place, Shadow>,
    journal: Vec<(Place, Option<Shadow>)>,
    entries: Vec<Entry>,
    /// Set once a write could have gone to another slot that is a hash, or to any other slot.
    hashed_taint: Taint,
    taint: Taint,
}

impl Storage {
    pub(crate) fn checkpoint(&self) -> Checkpoint {
        Checkpoint { journal: self.journal.len(), entries: self.entries.len() }
    }

    pub(crate) fn roll_back(&mut self, checkpoint: Checkpoint) {
        self.entries.truncate(checkpoint.entries);
        for (place, old) in self.journal.drain(checkpoint.journal..).rev() {
            match old {
                Some(old) => self.shadows.insert(place, old),
                None => self.shadows.remove(&place),
            };
        }
    }

    pub(crate) fn get(&self, place: Place) -> Shadow {
        let may_be_hash = match place {
            Place::Slot(_, slot) | Place::Transient(.., slot) => slot.bit_len() > 64,
            Place::Balance(_) => false,
        };
        let shadow = self.shadows.get(&place).copied().unwrap_or(Shadow::STATE).tainted(self.taint);
        if may_be_hash { shadow.tainted(self.hashed_taint) } else { shadow }
    }

    pub(crate) fn set(&mut self, place: Place, shadow: Shadow) {
        self.journal.push((place, self.shadows.insert(place, shadow)));
    }

    /// Notes that any later read might have differed under other inputs.
    pub(crate) fn blur(&mut self) {
        self.taint = Taint::INEXACT;
    }

    pub(crate) fn write(&mut self, terms: &mut Terms, place: Place, slot: Word, word: Word) {
        self.set(place, word.shadow.tainted(slot.shadow.taint));
        let term = slot.term(terms);
        let is_hash = terms.is_hash(term);
        if slot.shadow.term.is_some() || slot.shadow.taint.has_any(Taint::INEXACT) {
            *(if is_hash { &mut self.hashed_taint } else { &mut self.taint }) = Taint::INEXACT;
        }
        if let (true, Place::Slot(address, _)) = (is_hash, place) {
            self.entries.push(Entry { address, slot: term, word });
        }
    }

    /// `word`, which was read from `slot`, or else what a recent write left if its key is made the same.
    pub(crate) fn with_aliases(
        &self,
        terms: &mut Terms,
        address: Address,
        slot: Word,
        mut word: Word,
    ) -> Shadow {
        let read = slot.term(terms);
        if !terms.is_hash(read) {
            return word.shadow;
        }
        for entry in &self.entries[self.entries.len().saturating_sub(MAX_ALIASES)..] {
            if entry.address == address && terms.value(entry.slot) != slot.value {
                let is_same = terms.binary(Op::Equal, read, entry.slot);
                if terms.as_constant(is_same).is_none() {
                    let (written, otherwise) = (entry.word.term(terms), word.term(terms));
                    let either = terms.select(is_same, written, otherwise);
                    word.shadow = Shadow::of(terms, either, word.shadow.taint | Taint::INEXACT);
                }
            }
        }
        word.shadow
    }

    /// Records a payment, if its amount depends on an input.
    pub(crate) fn transfer(&mut self, terms: &mut Terms, from: Address, to: Address, amount: Shadow) {
        if amount.term.is_none() && !amount.taint.has_any(Taint::INEXACT) {
            return;
        }
        for (account, op) in [(from, Op::Sub), (to, Op::Add)] {
            let old = self.get(Place::Balance(account));
            let [before, change] = [old, amount].map(|shadow| Word { value: U256::ZERO, shadow }.term(terms));
            let after = terms.binary(op, before, change);
            self.set(Place::Balance(account), Shadow::of(terms, after, old.taint | amount.taint));
        }
    }
}
