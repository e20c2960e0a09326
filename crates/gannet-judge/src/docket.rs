//! What has been reported, shared by all workers.

use std::sync::{Mutex, MutexGuard, PoisonError};

use rustc_hash::FxHashSet;

use crate::Verdict;

/// The identities of the findings and notes so far. A note's differs from that of a finding in its place.
#[derive(Default)]
pub(crate) struct Docket(Mutex<FxHashSet<u64>>);

impl Docket {
    pub(crate) fn has(&self, identity: u64) -> bool {
        self.identities().contains(&identity)
    }

    /// Returns whether the verdict is new.
    pub(crate) fn enter(&self, verdict: &Verdict) -> bool {
        self.identities().insert(verdict.identity)
    }

    fn identities(&self) -> MutexGuard<'_, FxHashSet<u64>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
