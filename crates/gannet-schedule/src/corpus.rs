//! The live seeds, and how much each has been fuzzed.

use rand::Rng;

use crate::{Miss, Node, Seed, SeedId, entry};

/// Picks in one stay in a phase after which a seed counts as fuzzed.
const TURNS: u32 = 4;

pub(crate) struct Entry {
    pub(crate) id: SeedId,
    /// Tells this seed from earlier ones with the same id.
    pub(crate) serial: u64,
    /// Sorted, without repeats.
    pub(crate) nodes: Box<[Node]>,
    pub(crate) misses: Box<[Miss]>,
    pub(crate) cost: u32,
    /// Picks since it was added.
    pub(crate) picks: u32,
    /// Picks since the phase began.
    pub(crate) turns: u32,
}

impl Entry {
    pub(crate) fn is_fuzzed(&self) -> bool {
        self.turns >= TURNS
    }

    pub(crate) fn executes(&self, node: Node) -> bool {
        self.nodes.binary_search(&node).is_ok()
    }

    /// Its cost times the attention it had before this phase, so that equally good seeds take turns.
    pub(crate) fn wear(&self) -> u64 {
        u64::from(self.cost.max(1)) * (u64::from(self.picks - self.turns) + 1)
    }
}

#[derive(Default)]
pub(crate) struct Corpus {
    entries: Vec<Entry>,
    positions: Vec<Option<usize>>,
    added: u64,
}

impl Corpus {
    pub(crate) fn entries(&self) -> &[Entry] {
        &self.entries
    }

    pub(crate) fn get(&self, id: SeedId) -> Option<&Entry> {
        Some(&self.entries[self.position(id)?])
    }

    fn position(&self, id: SeedId) -> Option<usize> {
        *self.positions.get(id as usize)?
    }

    pub(crate) fn add(&mut self, id: SeedId, seed: Seed<'_>) -> &Entry {
        self.remove(id);
        let mut nodes = seed.nodes.to_vec();
        nodes.sort_unstable();
        nodes.dedup();
        self.added += 1;
        let position = self.entries.len();
        *entry(&mut self.positions, id) = Some(position);
        self.entries.push(Entry {
            id,
            serial: self.added,
            nodes: nodes.into(),
            misses: seed.misses.into(),
            cost: seed.cost,
            picks: 0,
            turns: 0,
        });
        &self.entries[position]
    }

    pub(crate) fn remove(&mut self, id: SeedId) {
        let Some(position) = self.position(id) else { return };
        self.positions[id as usize] = None;
        self.entries.swap_remove(position);
        if let Some(moved) = self.entries.get(position) {
            self.positions[moved.id as usize] = Some(position);
        }
    }

    pub(crate) fn any(&self, rng: &mut impl Rng) -> Option<SeedId> {
        (!self.entries.is_empty()).then(|| self.entries[rng.random_range(0..self.entries.len())].id)
    }

    pub(crate) fn note_pick(&mut self, id: SeedId) {
        if let Some(position) = self.position(id) {
            let entry = &mut self.entries[position];
            entry.picks = entry.picks.saturating_add(1);
            entry.turns = entry.turns.saturating_add(1);
        }
    }

    pub(crate) fn begin_phase(&mut self) {
        self.entries.iter_mut().for_each(|entry| entry.turns = 0);
    }

    /// The share of seeds that were never picked.
    pub(crate) fn unfuzzed_share(&self) -> f64 {
        self.entries.iter().filter(|entry| entry.picks == 0).count() as f64 / self.entries.len().max(1) as f64
    }

    /// The number of nodes and misses in all seeds.
    pub(crate) fn size(&self) -> usize {
        self.entries.iter().map(|entry| 1 + entry.nodes.len() + entry.misses.len()).sum()
    }
}
