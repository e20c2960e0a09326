//! Entries with stable indices, found by a word.

use std::hash::BuildHasher;

use alloy_primitives::U256;
use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;

const SHORTCUT_BITS: u32 = 12;

/// A word, and whose it is.
pub(crate) type Key = (U256, u32);

pub(crate) trait Keyed {
    fn key(&self) -> Key;
}

#[derive(Debug)]
pub(crate) struct Table<T> {
    pub entries: Vec<T>,
    index: HashTable<u32>,
    /// The last entry found for each value of a cheap hash. It is only a guess, so it is never reset.
    shortcuts: Box<[u32; 1 << SHORTCUT_BITS]>,
}

#[inline(always)]
fn shortcut((word, owner): &Key) -> usize {
    spread(word.as_limbs()[0] ^ u64::from(*owner) << 40, SHORTCUT_BITS)
}

/// An index of `bits` bits, by Fibonacci hashing.
#[inline(always)]
pub(crate) fn spread(value: u64, bits: u32) -> usize {
    (value.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - bits)) as usize
}

impl<T: Keyed> Table<T> {
    pub(crate) fn new() -> Self {
        Self { entries: Vec::new(), index: HashTable::new(), shortcuts: Box::new([0; 1 << SHORTCUT_BITS]) }
    }

    pub(crate) fn clear(&mut self) {
        self.entries.clear();
        self.index.clear();
    }

    #[inline(always)]
    pub(crate) fn guess(&self, key: &Key) -> Option<u32> {
        let id = self.shortcuts[shortcut(key)];
        let (word, owner) = self.entries.get(id as usize)?.key();
        let (found, wanted) = (word.as_limbs(), key.0.as_limbs());
        (owner == key.1 && (0..4).all(|limb| found[limb] == wanted[limb])).then_some(id)
    }

    #[inline]
    pub(crate) fn find(&self, key: Key) -> Option<u32> {
        let matches = |&id: &u32| self.entries[id as usize].key() == key;
        self.guess(&key).or_else(|| self.index.find(FxBuildHasher.hash_one(key), matches).copied())
    }

    #[inline(always)]
    pub(crate) fn find_or_add(&mut self, key: Key, create: impl FnOnce(Key) -> T) -> u32 {
        let [a, b, c, d] = key.0.into_limbs();
        match self.guess(&key) {
            Some(id) => id,
            None => self.search_or_add(a, b, c, d, key.1, create),
        }
    }

    /// Takes limbs, so that its caller can keep them in registers.
    #[cold]
    #[inline(never)]
    fn search_or_add(
        &mut self,
        a: u64,
        b: u64,
        c: u64,
        d: u64,
        owner: u32,
        create: impl FnOnce(Key) -> T,
    ) -> u32 {
        let key = (U256::from_limbs([a, b, c, d]), owner);
        let id = self.find(key).unwrap_or_else(|| {
            let id = self.entries.len() as u32;
            self.entries.push(create(key));
            let hash = |id: &u32| FxBuildHasher.hash_one(self.entries[*id as usize].key());
            *self.index.insert_unique(hash(&id), id, hash).get()
        });
        self.shortcuts[shortcut(&key)] = id;
        id
    }
}
