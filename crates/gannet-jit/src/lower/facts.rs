//! What is known at one point of a unit, and how that survives branches and joins.

use std::ops::Range;

use alloy_primitives::U256;

use super::value::{Limbs, Word};
use crate::Test;

/// Where Solidity keeps its free-memory pointer.
pub(super) const FREE_POINTER: u64 = 0x40;

/// Remembering more words than this costs more in spills than it saves.
const REMEMBERED: usize = 6;

/// A small map that forgets its oldest entry.
#[derive(Clone, Debug)]
pub(super) struct Recent<K>(Vec<(K, Word)>);

impl<K> Default for Recent<K> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<K: PartialEq> Recent<K> {
    pub(super) fn get(&self, key: &K) -> Option<Word> {
        self.0.iter().find(|(known, _)| known == key).map(|(_, word)| *word)
    }

    pub(super) fn insert(&mut self, key: K, word: Word) {
        self.0.retain(|(known, _)| *known != key);
        self.0.drain(..(self.0.len() + 1).saturating_sub(REMEMBERED));
        self.0.push((key, word));
    }

    pub(super) fn retain(&mut self, keep: impl Fn(&K) -> bool) {
        self.0.retain(|(key, _)| keep(key));
    }

    pub(super) fn clear(&mut self) {
        self.0.clear();
    }

    fn intersect(&mut self, other: &Self) {
        self.0.retain(|entry| other.0.contains(entry));
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Facts {
    pub stack: Vec<Word>,
    /// Static gas that has not been taken from the frame yet.
    pub unpaid_gas: u64,
    /// Memory is at least this large.
    pub memory_size: u64,
    /// The frame says that it is at least this large.
    pub recorded_memory_size: u64,
    /// Kept apart from `memory`, because it is worth carrying through joins even where it differs.
    pub free_pointer: Option<Word>,
    /// Words of memory, by constant offset.
    memory: Recent<u64>,
    /// Warm slots of the frame's own storage, by key.
    pub slots: Recent<Limbs>,
    /// Hashes of two words.
    pub hashes: Recent<[Limbs; 2]>,
}

impl Facts {
    pub(super) fn memory_word(&self, offset: u64) -> Option<Word> {
        if offset == FREE_POINTER { self.free_pointer } else { self.memory.get(&offset) }
    }

    pub(super) fn remember_memory_word(&mut self, offset: u64, word: Word) {
        if offset == FREE_POINTER { self.free_pointer = Some(word) } else { self.memory.insert(offset, word) }
    }

    /// Forgets the words that a write of `size` bytes at `offset` could touch.
    pub(super) fn overwrite(&mut self, offset: &Word, size: &Word) {
        if !size.max.is_zero() {
            self.forget_memory(
                offset.min.saturating_to()..offset.max.saturating_add(size.max).saturating_to(),
            );
        }
    }

    pub(super) fn forget_memory(&mut self, range: Range<u64>) {
        let survives = |&offset: &u64| offset + 32 <= range.start || range.end <= offset;
        self.memory.retain(survives);
        self.free_pointer = self.free_pointer.filter(|_| survives(&FREE_POINTER));
    }

    /// The words that get a value of their own at a join.
    pub(super) fn carried(&mut self) -> impl Iterator<Item = &mut Word> {
        self.stack.iter_mut().chain(&mut self.free_pointer)
    }

    /// Keeps what also holds in `other`, leaving the carried words alone.
    pub(super) fn intersect(&mut self, other: &Self) {
        self.unpaid_gas = self.unpaid_gas.min(other.unpaid_gas);
        self.memory_size = self.memory_size.min(other.memory_size);
        self.recorded_memory_size = self.recorded_memory_size.min(other.recorded_memory_size);
        self.free_pointer = other.free_pointer.and(self.free_pointer);
        self.memory.intersect(&other.memory);
        self.slots.intersect(&other.slots);
        self.hashes.intersect(&other.hashes);
    }

    /// Replaces every copy of `word` by a form of the same value about which more is known.
    pub(super) fn refine(&mut self, word: &Word, better: Word) {
        if word.as_constant().is_none() && better != *word {
            for copy in self.carried().filter(|copy| copy.limbs == word.limbs) {
                *copy = better.within(copy.min, copy.max);
            }
        }
    }

    /// Narrows the operands of a test by its outcome. Solidity's input checks make most words narrow.
    pub(super) fn assume(&mut self, test: Test, left: &Word, right: &Word, holds: bool) {
        let (lower, upper, gap) = match (test, holds) {
            (Test::Equal | Test::Zero, true) => {
                let is_tighter = left.max - left.min < right.max - right.min;
                return if is_tighter { self.refine(right, *left) } else { self.refine(left, *right) };
            }
            (Test::Less, true) => (left, right, U256::ONE),
            (Test::Less, false) => (right, left, U256::ZERO),
            (Test::Greater, true) => (right, left, U256::ONE),
            (Test::Greater, false) => (left, right, U256::ZERO),
            _ => return,
        };
        self.refine(lower, lower.within(U256::ZERO, upper.max.saturating_sub(gap)));
        self.refine(upper, upper.within(lower.min.saturating_add(gap), U256::MAX));
    }
}
