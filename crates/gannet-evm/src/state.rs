//! Accounts and storage in flat tables, with a journal to undo changes.

use std::hash::BuildHasher;
use std::ops::{Index, IndexMut};

use alloy_primitives::{Address, U256};
use hashbrown::HashTable;
use revm::precompile::{Precompile, Precompiles};
use rustc_hash::{FxBuildHasher, FxHashSet};

use crate::codes::CodeId;

/// An index into the account table. It stays valid until the tables are cleared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct AccountId(u32);

impl AccountId {
    /// A second owner of slots, for the account's transient storage.
    pub(crate) fn transient(self) -> Self {
        Self(!self.0)
    }
}

/// An index into the slot table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct SlotId(u32);

/// Fields called `*_in` hold the number of a transaction, so nothing has to be reset between two.
#[derive(Debug)]
pub(crate) struct Account {
    pub address: U256,
    pub balance: U256,
    pub nonce: u64,
    pub code: CodeId,
    pub warm_in: u64,
    pub created_in: u64,
    pub precompile: Option<&'static Precompile>,
    pub is_watched: bool,
}

impl Account {
    pub(crate) fn is_empty(&self) -> bool {
        self.code == CodeId::EMPTY && self.nonce == 0 && self.balance.is_zero()
    }
}

#[derive(Debug)]
#[repr(C, align(64))]
pub(crate) struct Slot {
    pub key: U256,
    pub value: U256,
    pub owner: AccountId,
    pub warm_in: u64,
    pub written_in: u64,
    /// The value at the start of transaction `written_in`.
    pub original: U256,
}

/// A part of the state together with a value for it.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Field {
    Slot(SlotId, U256),
    Balance(AccountId, U256),
    Nonce(AccountId, u64),
    Code(AccountId, CodeId),
}

#[derive(Debug)]
pub(crate) struct State {
    accounts: Vec<Account>,
    account_index: HashTable<AccountId>,
    slots: Vec<Slot>,
    slot_index: HashTable<SlotId>,
    /// The old value of every change since the state was empty.
    pub journal: Vec<Field>,
    precompiles: &'static Precompiles,
    watched: FxHashSet<U256>,
}

#[inline]
pub(crate) fn to_word(address: Address) -> U256 {
    U256::from_be_bytes(address.into_word().0)
}

#[inline]
pub(crate) fn to_address(word: U256) -> Address {
    Address::from_word(word.into())
}

/// Compares limb by limb. Native code writes limbs, and a wider read would stall on those writes.
#[inline(always)]
pub(crate) fn same(a: &U256, b: &U256) -> bool {
    let (a, b) = (a.as_limbs(), b.as_limbs());
    a[0] == b[0] && a[1] == b[1] && a[2] == b[2] && a[3] == b[3]
}

#[inline(always)]
fn hash(key: &U256, salt: u32) -> u64 {
    let [a, b, c, d] = *key.as_limbs();
    FxBuildHasher.hash_one((a ^ b.rotate_left(21) ^ c.rotate_left(42), d ^ u64::from(salt)))
}

impl State {
    pub(crate) fn new(precompiles: &'static Precompiles) -> Self {
        Self {
            accounts: Vec::new(),
            account_index: HashTable::new(),
            slots: Vec::new(),
            slot_index: HashTable::new(),
            journal: Vec::new(),
            precompiles,
            watched: FxHashSet::default(),
        }
    }

    /// Entries in the tables. Reads add entries too, so this grows until [`State::clear`].
    pub(crate) fn entries(&self) -> usize {
        self.accounts.len() + self.slots.len()
    }

    pub(crate) fn clear(&mut self) {
        self.accounts.clear();
        self.account_index.clear();
        self.slots.clear();
        self.slot_index.clear();
        self.journal.clear();
    }

    pub(crate) fn watch(&mut self, address: U256) {
        self.watched.insert(address);
        let id = self.account(address);
        self[id].is_watched = true;
    }

    pub(crate) fn accounts(&self) -> &[Account] {
        &self.accounts
    }

    pub(crate) fn slots_of(&self, owner: AccountId) -> impl Iterator<Item = SlotId> {
        let ids = (0..self.slots.len() as u32).map(SlotId);
        ids.filter(move |&id| self[id].owner == owner && !self[id].value.is_zero())
    }

    #[inline(always)]
    pub(crate) fn find_account(&self, address: U256) -> Option<AccountId> {
        self.account_index.find(hash(&address, 0), |&id| same(&self[id].address, &address)).copied()
    }

    #[inline(always)]
    pub(crate) fn account(&mut self, address: U256) -> AccountId {
        self.find_account(address).unwrap_or_else(|| self.add_account(address))
    }

    #[cold]
    fn add_account(&mut self, address: U256) -> AccountId {
        let id = AccountId(self.accounts.len() as u32);
        let precompile = self.precompiles.get(&to_address(address));
        self.accounts.push(Account {
            address,
            balance: U256::ZERO,
            nonce: 0,
            code: CodeId::EMPTY,
            warm_in: if precompile.is_some() { u64::MAX } else { 0 },
            created_in: 0,
            precompile,
            is_watched: self.watched.contains(&address),
        });
        let rehash = |id: &AccountId| hash(&self.accounts[id.0 as usize].address, 0);
        self.account_index.insert_unique(hash(&address, 0), id, rehash);
        id
    }

    #[inline(always)]
    pub(crate) fn find_slot(&self, owner: AccountId, key: U256) -> Option<SlotId> {
        let matches = |&id: &SlotId| same(&self[id].key, &key) && self[id].owner == owner;
        self.slot_index.find(hash(&key, owner.0), matches).copied()
    }

    #[inline(always)]
    pub(crate) fn slot(&mut self, owner: AccountId, key: U256) -> SlotId {
        self.find_slot(owner, key).unwrap_or_else(|| self.add_slot(owner, key))
    }

    #[cold]
    fn add_slot(&mut self, owner: AccountId, key: U256) -> SlotId {
        let id = SlotId(self.slots.len() as u32);
        self.slots.push(Slot {
            key,
            value: U256::ZERO,
            owner,
            warm_in: 0,
            written_in: 0,
            original: U256::ZERO,
        });
        let rehash = |id: &SlotId| {
            let slot = &self.slots[id.0 as usize];
            hash(&slot.key, slot.owner.0)
        };
        self.slot_index.insert_unique(hash(&key, owner.0), id, rehash);
        id
    }

    /// Makes a change that [`State::undo`] can take back.
    #[inline(always)]
    pub(crate) fn set(&mut self, field: Field) {
        let old = self.replace(field);
        self.journal.push(old);
    }

    #[inline]
    pub(crate) fn undo(&mut self, journal_length: usize) {
        while self.journal.len() > journal_length {
            let old = self.journal.pop().expect("the journal is not empty");
            self.replace(old);
        }
    }

    #[inline(always)]
    fn replace(&mut self, field: Field) -> Field {
        use std::mem::replace;
        match field {
            Field::Slot(id, value) => Field::Slot(id, replace(&mut self[id].value, value)),
            Field::Balance(id, balance) => Field::Balance(id, replace(&mut self[id].balance, balance)),
            Field::Nonce(id, nonce) => Field::Nonce(id, replace(&mut self[id].nonce, nonce)),
            Field::Code(id, code) => Field::Code(id, replace(&mut self[id].code, code)),
        }
    }
}

macro_rules! index_by_id {
    ($id:ty, $table:ident, $entry:ty) => {
        impl Index<$id> for State {
            type Output = $entry;
            #[inline(always)]
            fn index(&self, id: $id) -> &$entry {
                &self.$table[id.0 as usize]
            }
        }

        impl IndexMut<$id> for State {
            #[inline(always)]
            fn index_mut(&mut self, id: $id) -> &mut $entry {
                &mut self.$table[id.0 as usize]
            }
        }
    };
}

index_by_id!(AccountId, accounts, Account);
index_by_id!(SlotId, slots, Slot);
