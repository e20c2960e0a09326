//! What the transactions so far have shown, and whether the last one showed more.

use std::collections::VecDeque;
use std::hash::{BuildHasher, Hash};

use alloy_primitives::U256;
use gannet_evm::{Channel, Edge, Evm, Hit, Test, Write};
use gannet_judge::Watcher;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use crate::guard::Operands;
use crate::tree::Case;

/// Reports only new edges and watched guards.
pub(crate) const WORKING: Channel = Channel(0);
/// Reports every edge of the contracts under test.
pub(crate) const FULL: Channel = Channel(1);

/// Hits in a row that come no closer, after which a guard is muted until its next climb.
const PATIENCE: u32 = 1024;
/// Further features are not news, which bounds the states that are ever kept for them.
const MAX_FEATURES: usize = 1 << 17;

/// Where an edge leads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Prospect {
    /// Into code that is not under test.
    Ignored,
    /// Straight to a revert that no oracle minds.
    DeadEnd,
    /// Straight to a failure that an oracle reports.
    Failure,
    Open,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Seen {
    Never,
    /// Only in transactions that failed, so that no state has come of it.
    Failing,
    Fully,
}

struct EdgeState {
    test: Test,
    prospect: Prospect,
    seen: Seen,
    /// While it is not zero, hits of this edge are measured against the guard of the other one.
    patience: u32,
}

/// An edge that was never taken, although its site has run.
pub(crate) struct Guard {
    /// The case that came closest since the last restart, and its gap.
    pub(crate) witness: Option<Case>,
    pub(crate) gap: U256,
    /// The smallest gap ever.
    pub(crate) record: U256,
    /// The property that it ran in, if not in the step itself.
    pub(crate) property: Option<usize>,
    pub(crate) climbs: u32,
    /// Climbs without progress since the last record or restart.
    pub(crate) idle_climbs: u32,
    pub(crate) is_promising: bool,
    /// Whether the solver has shown it impossible on some path.
    pub(crate) is_refuted: bool,
}

/// One execution of a site.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Logged {
    pub(crate) operands: Operands,
    pub(crate) turn: Turn,
}

/// An outcome of the `nth` execution of a site within a step or a property.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Turn {
    pub(crate) edge: Edge,
    pub(crate) nth: u32,
    pub(crate) property: Option<usize>,
}

impl Turn {
    pub(crate) fn flipped(self) -> Self {
        Self { edge: self.edge ^ 1, ..self }
    }
}

/// A hash of something that a transaction did.
pub(crate) type Feature = u64;

pub(crate) fn feature(of: impl Hash) -> Feature {
    FxBuildHasher.hash_one(of)
}

#[derive(Default)]
pub(crate) struct Feedback {
    edges: Vec<EdgeState>,
    features: FxHashSet<Feature>,
    /// By the edge that they keep from being taken.
    pub(crate) guards: FxHashMap<Edge, Guard>,
    /// The keys of `guards`, and some that are solved by now.
    pub(crate) unsolved: Vec<Edge>,
    /// Guards whose record has fallen since their last climb.
    pub(crate) promising: VecDeque<Edge>,
    /// Edges that the last step took for the first time, or for the first time with success.
    pub(crate) new_edges: Vec<Edge>,
    /// Whether it ran code whose edges are not listed yet.
    pub(crate) met_new_code: bool,
    /// Guards that it came closer to.
    pub(crate) closer: Vec<Edge>,
    /// Edges whose muting may be out of date.
    pub(crate) stale: Vec<Edge>,
    /// Every hit of the last step that was logged, and of the properties after it.
    pub(crate) log: Vec<Logged>,
    /// Per site, scratch space for counting its executions.
    turns: Vec<u32>,
    watches_gaps: bool,
}

impl Feedback {
    pub(crate) fn new(watches_gaps: bool) -> Self {
        Self { watches_gaps, ..Self::default() }
    }

    /// Lists the next edge.
    pub(crate) fn add_edge(&mut self, evm: &mut Evm, test: Test, prospect: Prospect) {
        let is_ignored = prospect == Prospect::Ignored;
        for channel in [WORKING, FULL].into_iter().filter(|_| is_ignored) {
            evm.set_muted(channel, self.edges.len() as Edge, true);
        }
        let seen = if is_ignored { Seen::Fully } else { Seen::Never };
        self.edges.push(EdgeState { test, prospect, seen, patience: 0 });
        self.turns.resize(self.edges.len().div_ceil(2), 0);
    }

    pub(crate) fn test(&self, edge: Edge) -> Test {
        self.edges[edge as usize].test
    }

    pub(crate) fn prospect(&self, edge: Edge) -> Prospect {
        self.edges[edge as usize].prospect
    }

    pub(crate) fn is_seen(&self, edge: Edge) -> bool {
        self.edges[edge as usize].seen != Seen::Never
    }

    /// Whether the last step left anything to act on.
    #[inline]
    pub(crate) fn has_news(&self) -> bool {
        self.met_new_code || self.stale.len() + self.closer.len() > 0
    }

    /// Takes in the hits of one transaction.
    #[inline]
    pub(crate) fn note(&mut self, hits: &[Hit], stands: bool, property: Option<usize>) {
        let seen = if stands { Seen::Fully } else { Seen::Failing };
        for hit in hits {
            match self.edges.get(hit.edge as usize) {
                None => self.met_new_code = true,
                Some(edge) if edge.seen < seen => self.discover(hit, seen, property),
                Some(edge) if edge.patience > 0 => self.measure(hit, property),
                Some(_) => {}
            }
        }
    }

    #[cold]
    fn discover(&mut self, hit: &Hit, seen: Seen, property: Option<usize>) {
        let (edge, other) = (hit.edge, hit.edge ^ 1);
        let is_first = !self.is_seen(edge);
        let goes_on = self.prospect(edge) == Prospect::Open;
        self.edges[edge as usize].seen = if goes_on { seen } else { Seen::Fully };
        self.new_edges.push(edge);
        self.stale.extend([edge, other]);
        if self.guards.remove(&edge).is_some() {
            self.edges[other as usize].patience = 0;
        }
        if is_first && !self.is_seen(other) && self.is_worth_reaching(other, property) {
            let (gap, record) = (U256::MAX, U256::MAX);
            let guard = Guard {
                witness: None,
                gap,
                record,
                property,
                climbs: 0,
                idle_climbs: 0,
                is_promising: false,
                is_refuted: false,
            };
            self.guards.insert(other, guard);
            self.unsolved.push(other);
            self.measure(hit, property);
        }
    }

    /// A property that reverts is broken, so it has no dead ends.
    pub(crate) fn is_worth_reaching(&self, edge: Edge, property: Option<usize>) -> bool {
        property.is_some() || self.prospect(edge) != Prospect::DeadEnd
    }

    fn measure(&mut self, hit: &Hit, property: Option<usize>) {
        let (edge, wanted) = (&mut self.edges[hit.edge as usize], hit.edge ^ 1);
        let Some(guard) = self.guards.get_mut(&wanted) else { return };
        let gap = Operands { left: hit.left, right: hit.right }.gap(edge.test);
        // Smaller strides than this would not get there within the longest sequence.
        if gap < guard.gap && (guard.gap == U256::MAX || guard.gap - gap > guard.gap >> 13) {
            (guard.gap, guard.property) = (gap, property);
            edge.patience = if self.watches_gaps { PATIENCE } else { 1 };
            if gap < guard.record && !std::mem::replace(&mut guard.is_promising, true) {
                self.promising.push_back(wanted);
            }
            guard.record = guard.record.min(gap);
            if !self.closer.contains(&wanted) {
                self.closer.push(wanted);
            }
        } else {
            edge.patience = edge.patience.saturating_sub(1);
        }
        if !self.watches_gaps || edge.patience == 0 {
            edge.patience = 0;
            self.stale.push(hit.edge);
        }
    }

    /// Measures the guard of `wanted` again, for at least `hits` hits.
    pub(crate) fn watch(&mut self, evm: &mut Evm, wanted: Edge, hits: u32) {
        self.edges[(wanted ^ 1) as usize].patience = hits;
        evm.set_muted(WORKING, wanted ^ 1, false);
    }

    pub(crate) fn update_muting(&mut self, evm: &mut Evm, watcher: &mut Watcher<'_>) {
        for edge in self.stale.drain(..) {
            let state = &self.edges[edge as usize];
            evm.set_muted(
                WORKING,
                edge,
                state.seen == Seen::Fully && state.patience == 0 && !watcher.needs(edge),
            );
        }
    }

    /// Appends the hits of one transaction to the log.
    pub(crate) fn record(&mut self, hits: &[Hit], property: Option<usize>) {
        let start = self.log.len();
        for hit in hits {
            let Some(count) = self.turns.get_mut(hit.edge as usize / 2) else { continue };
            let turn = Turn { edge: hit.edge, nth: *count, property };
            *count += 1;
            self.log.push(Logged { operands: Operands { left: hit.left, right: hit.right }, turn });
        }
        self.log[start..].iter().for_each(|logged| self.turns[logged.turn.edge as usize / 2] = 0);
    }

    /// An outcome as seen from one `context`. A loop that compares for equality, such as over the bytes
    /// of a password, is followed turn by turn, and other loops by their order of magnitude.
    pub(crate) fn feature_of_turn(&self, context: Feature, turn: Turn) -> Feature {
        let exact = if matches!(self.test(turn.edge), Test::Equal | Test::Zero) { 64 } else { 4 };
        let nth = if turn.nth < exact { turn.nth } else { exact + turn.nth.ilog2() };
        feature((turn.property.map_or(context, |index| index as u64), turn.edge, nth))
    }

    pub(crate) fn has_feature(&self, feature: Feature) -> bool {
        self.features.contains(&feature)
    }

    /// Returns whether the feature is new.
    #[inline]
    pub(crate) fn add_feature(&mut self, feature: Feature) -> bool {
        !self.features.contains(&feature)
            && self.features.len() < MAX_FEATURES
            && self.features.insert(feature)
    }
}

/// The variable that a write changed, and the size of its new value. The entries of mappings and arrays
/// are told apart only by the `context` and the `index` of their write.
pub(crate) fn feature_of_write(context: Feature, index: usize, write: &Write<'_>) -> Feature {
    if write.key.bit_len() > 16 {
        return feature((context, index.min(8), write.new.bit_len().div_ceil(64), write.new > write.old));
    }
    // A slot may hold several variables. Where one byte changed, it may be an enum or a position, whose
    // small values count singly.
    let changed = *write.old ^ *write.new;
    let index = changed.trailing_zeros().min(255) / 8;
    let is_one_byte = changed.bit_len() <= 8 * (index + 1);
    let small = Some((index, write.new.byte(index))).filter(|&(_, byte)| is_one_byte && byte < 64);
    let bits = write.new.bit_len();
    feature((write.address, write.key, small.ok_or(if bits <= 16 { bits } else { 16 + bits / 16 })))
}
