//! Accounts and storage in flat tables, with a journal to undo changes.

use std::ops::{Index, IndexMut};

use alloy_primitives::{Address, U256};
use gannet_jit::{in_register, read_by_limb};
use revm::precompile::{Precompile, Precompiles};
use rustc_hash::FxHashSet;

use crate::codes::CodeId;
use crate::table::{Key, Keyed, Table};

/// An index into the account table. It stays valid until the tables are cleared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct AccountId(u32);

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
    /// The readers that have depended on this slot, a bit each.
    readers: u64,
    /// The value at the start of transaction `written_in`.
    pub original: U256,
}

impl Keyed for Account {
    #[inline(always)]
    fn key(&self) -> Key {
        (read_by_limb(&self.address), 0)
    }
}

impl Keyed for Slot {
    #[inline(always)]
    fn key(&self) -> Key {
        (read_by_limb(&self.key), self.owner.0)
    }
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
    accounts: Table<Account>,
    slots: Table<Slot>,
    /// The old value of every change since the state was empty.
    pub journal: Vec<Field>,
    /// The readers whose inputs have not changed since they ran, a bit each.
    pub fresh_readers: u64,
    slots_with_readers: Vec<SlotId>,
    precompiles: &'static Precompiles,
    watched: FxHashSet<U256>,
}

/// Reads four bytes at a time, which never spans two of the writes that copied the address.
#[inline(always)]
pub(crate) fn to_word(address: Address) -> U256 {
    let part = |index: usize| in_register(u32::from_be_bytes(address.as_chunks().0[index]).into());
    U256::from_limbs([part(3) << 32 | part(4), part(1) << 32 | part(2), part(0), 0])
}

#[inline]
pub(crate) fn to_address(word: U256) -> Address {
    Address::from_word(word.into())
}

/// Equality in scalar registers, where the words already are.
#[inline(always)]
pub(crate) fn same(a: &U256, b: &U256) -> bool {
    let (a, b) = (a.as_limbs(), b.as_limbs());
    (a[0] ^ b[0]) | (a[1] ^ b[1]) | (a[2] ^ b[2]) | (a[3] ^ b[3]) == 0
}

impl State {
    pub(crate) fn new(precompiles: &'static Precompiles) -> Self {
        Self {
            accounts: Table::new(),
            slots: Table::new(),
            journal: Vec::new(),
            fresh_readers: 0,
            slots_with_readers: Vec::new(),
            precompiles,
            watched: FxHashSet::default(),
        }
    }

    /// Entries in the tables. Reads add entries too, so this grows until [`State::clear`].
    pub(crate) fn entries(&self) -> usize {
        self.accounts.entries.len() + self.slots.entries.len()
    }

    pub(crate) fn clear(&mut self) {
        self.accounts.clear();
        self.slots.clear();
        self.journal.clear();
    }

    #[inline]
    pub(crate) fn add_readers(&mut self, id: SlotId, readers: u64) {
        if self[id].readers == 0 {
            self.slots_with_readers.push(id);
        }
        self[id].readers |= readers;
    }

    pub(crate) fn forget_readers(&mut self) {
        self.fresh_readers = 0;
        while let Some(id) = self.slots_with_readers.pop() {
            self[id].readers = 0;
        }
    }

    pub(crate) fn watch(&mut self, address: U256) {
        self.watched.insert(address);
        let id = self.account(address);
        self[id].is_watched = true;
    }

    pub(crate) fn accounts(&self) -> &[Account] {
        &self.accounts.entries
    }

    /// The non-zero slots of some accounts. It scans the whole table.
    pub(crate) fn slots_of(&self, is_owner: impl Fn(AccountId) -> bool) -> impl Iterator<Item = SlotId> {
        let ids = (0..self.slots.entries.len() as u32).map(SlotId);
        ids.filter(move |&id| !self[id].value.is_zero() && is_owner(self[id].owner))
    }

    #[inline]
    pub(crate) fn find_account(&self, address: U256) -> Option<AccountId> {
        self.accounts.find((address, 0)).map(AccountId)
    }

    #[inline(always)]
    pub(crate) fn account(&mut self, address: U256) -> AccountId {
        AccountId(self.accounts.find_or_add((address, 0), |(address, _)| {
            let precompile = self.precompiles.get(&to_address(address));
            Account {
                address,
                balance: U256::ZERO,
                nonce: 0,
                code: CodeId::EMPTY,
                warm_in: if precompile.is_some() { u64::MAX } else { 0 },
                created_in: 0,
                precompile,
                is_watched: self.watched.contains(&address),
            }
        }))
    }

    /// Finds a slot if that is quick, as it nearly always is for one in use.
    #[inline(always)]
    pub(crate) fn recent_slot(&self, owner: AccountId, key: U256) -> Option<SlotId> {
        self.slots.guess(&(key, owner.0)).map(SlotId)
    }

    #[inline]
    pub(crate) fn find_slot(&self, owner: AccountId, key: U256) -> Option<SlotId> {
        self.slots.find((key, owner.0)).map(SlotId)
    }

    #[inline(always)]
    pub(crate) fn slot(&mut self, owner: AccountId, key: U256) -> SlotId {
        SlotId(self.slots.find_or_add((key, owner.0), |(key, owner)| Slot {
            key,
            value: U256::ZERO,
            owner: AccountId(owner),
            warm_in: 0,
            written_in: 0,
            readers: 0,
            original: U256::ZERO,
        }))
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
        // Slots change all the time and accounts seldom, so only slots know their readers.
        self.fresh_readers &= if let Field::Slot(id, _) = field { !self[id].readers } else { 0 };
        match field {
            Field::Slot(id, value) => {
                let old = read_by_limb(&self[id].value);
                self[id].value = value;
                Field::Slot(id, old)
            }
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
                &self.$table.entries[id.0 as usize]
            }
        }

        impl IndexMut<$id> for State {
            #[inline(always)]
            fn index_mut(&mut self, id: $id) -> &mut $entry {
                &mut self.$table.entries[id.0 as usize]
            }
        }
    };
}

index_by_id!(AccountId, accounts, Account);
index_by_id!(SlotId, slots, Slot);
