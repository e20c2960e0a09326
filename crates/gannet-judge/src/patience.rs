//! Bounds the effort spent on suspicions that keep turning out harmless.
//!
//! A faucet pays attackers millions of times, and a real theft may look the same from afar. So no sort of
//! suspicion is ever ruled out. The first few of each sort are always investigated. After that, a share of
//! the search's own work pays for more, and sequences with a new history come first.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::oracle::hash;

/// One transaction of investigation is earned by this many of the search.
const PRICE: i64 = 16;
const MOST_CREDIT: i64 = 100_000 * PRICE;
const FREE_LOOKS: u8 = 3;
const FREE_TRACES: u8 = 32;
const MAX_HISTORIES: usize = 1 << 16;

pub(crate) struct Patience {
    credit: i64,
    looks: FxHashMap<u64, u8>,
    traces: FxHashMap<u64, u8>,
    histories: FxHashSet<u64>,
}

impl Patience {
    pub(crate) fn new() -> Self {
        Self {
            credit: MOST_CREDIT,
            looks: FxHashMap::default(),
            traces: FxHashMap::default(),
            histories: FxHashSet::default(),
        }
    }

    #[inline]
    pub(crate) fn earn(&mut self) {
        self.credit += 1;
    }

    /// Debt is bounded too, so that one long shrink does not stop all judging for minutes.
    pub(crate) fn spend(&mut self, transactions: u64) {
        let cost = PRICE.saturating_mul(transactions as i64);
        self.credit = self.credit.min(MOST_CREDIT).saturating_sub(cost).max(-4 * MOST_CREDIT);
    }

    /// Whether a step of this sort may be traced now, if its path is new.
    pub(crate) fn may_trace(&self, sort: u64) -> bool {
        self.credit > 0 || self.traces.get(&sort).is_none_or(|traces| *traces < FREE_TRACES)
    }

    pub(crate) fn count_trace(&mut self, sort: u64, work: u64) {
        let traces = self.traces.entry(sort).or_default();
        *traces = traces.saturating_add(u8::from(self.credit <= 0));
        self.spend(work);
    }

    /// Whether a suspicion of this sort, after this history, is worth investigating now.
    pub(crate) fn admits(&mut self, sort: u64, history: u64) -> bool {
        let looks = self.looks.entry(sort).or_default();
        if *looks < FREE_LOOKS {
            *looks += 1;
            return true;
        }
        if self.histories.len() == MAX_HISTORIES {
            self.histories.clear();
        }
        self.credit > 0 && (self.histories.insert(hash((sort, history))) || self.credit > MOST_CREDIT / 2)
    }
}
