//! The one source of randomness. Every decision of a worker comes from here, so a seed repeats.

use alloy_primitives::U256;
use rand::rngs::SmallRng;
use rand::{RngCore, SeedableRng};

/// A generator with draws that cost one multiplication, at the price of a negligible bias.
pub(crate) struct Rng(SmallRng);

impl Rng {
    pub(crate) fn new(seed: u64) -> Self {
        Self(SmallRng::seed_from_u64(seed))
    }

    /// The generator itself, for other crates.
    pub(crate) fn source(&mut self) -> &mut SmallRng {
        &mut self.0
    }

    #[inline]
    pub(crate) fn next(&mut self) -> u64 {
        self.0.next_u64()
    }

    /// A number in `0..limit`, or zero if that range is empty.
    #[inline]
    pub(crate) fn below(&mut self, limit: usize) -> usize {
        ((u128::from(self.next()) * limit as u128) >> 64) as usize
    }

    /// A number in `1..=2^bits`, where each order of magnitude is about as likely as the next.
    #[inline]
    pub(crate) fn scale(&mut self, bits: usize) -> usize {
        let limit = 1 << self.below(bits + 1);
        1 + self.below(limit)
    }

    #[inline]
    pub(crate) fn one_in(&mut self, odds: usize) -> bool {
        self.below(odds) == 0
    }

    #[inline]
    pub(crate) fn pick<'a, T>(&mut self, items: &'a [T]) -> Option<&'a T> {
        items.get(self.below(items.len()))
    }

    #[inline]
    pub(crate) fn word(&mut self) -> U256 {
        U256::from_limbs([self.next(), self.next(), self.next(), self.next()])
    }

    /// Adds `item` to a list of bounded length, in place of a random one once the list is full.
    pub(crate) fn keep<T>(&mut self, items: &mut Vec<T>, capacity: usize, item: T) {
        if items.len() < capacity {
            items.push(item);
        } else {
            let index = self.below(items.len());
            items[index] = item;
        }
    }
}
