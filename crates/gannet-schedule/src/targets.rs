//! Targets, their hit counts and their ranking.

use crate::{Node, entry};

/// Who asked for a target.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Origin {
    /// It is a place where a check can fail.
    Automatic,
    /// The user named it. It gets a share of the picks in every phase until it is triggered.
    User,
}

/// How many targets there are, and how far the campaign has got with them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Progress {
    /// All targets.
    pub targets: usize,
    /// Those that were executed, the triggered ones included.
    pub reached: usize,
    /// Those whose check has failed.
    pub triggered: usize,
}

pub(crate) struct Target {
    pub(crate) node: Node,
    pub(crate) origin: Origin,
    /// Executions that reached it.
    pub(crate) hits: u64,
    triggered: bool,
}

#[derive(Default)]
pub(crate) struct Targets {
    all: Vec<Target>,
    positions: Vec<Option<u32>>,
    progress: Progress,
}

impl Targets {
    pub(crate) fn progress(&self) -> Progress {
        self.progress
    }

    fn position(&self, node: Node) -> Option<usize> {
        self.positions.get(node as usize)?.map(|position| position as usize)
    }

    pub(crate) fn add(&mut self, node: Node, origin: Origin) {
        if let Some(position) = self.position(node) {
            self.all[position].origin = self.all[position].origin.max(origin);
        } else {
            *entry(&mut self.positions, node) = Some(self.all.len() as u32);
            self.all.push(Target { node, origin, hits: 0, triggered: false });
            self.progress.targets += 1;
        }
    }

    /// Returns whether `node` is a target that had not been reached.
    pub(crate) fn hit(&mut self, node: Node, hits: u64) -> bool {
        let Some(position) = self.position(node) else { return false };
        let target = &mut self.all[position];
        let is_first = target.hits == 0 && hits > 0;
        target.hits = target.hits.saturating_add(hits);
        self.progress.reached += usize::from(is_first);
        is_first
    }

    /// Returns whether `node` is a target that had not been triggered.
    pub(crate) fn trigger(&mut self, node: Node) -> bool {
        let Some(position) = self.position(node) else { return false };
        let is_first = !std::mem::replace(&mut self.all[position].triggered, true);
        self.progress.triggered += usize::from(is_first);
        is_first
    }

    /// The targets that are not triggered yet.
    pub(crate) fn open(&self) -> impl Iterator<Item = &Target> {
        self.all.iter().filter(|target| !target.triggered)
    }
}

/// The least often hit of `reached`, rarest first. The more seeds wait to be fuzzed, the fewer qualify.
pub(crate) fn rarest(mut reached: Vec<&Target>, unfuzzed_share: f64) -> Vec<&Target> {
    let percent = match unfuzzed_share {
        ..0.2 => 20,
        ..0.5 => 15,
        _ => 10,
    };
    reached.sort_by_key(|target| target.hits);
    let threshold = reached.get(reached.len() * percent / 100).map_or(0, |target| target.hits);
    reached.retain(|target| target.hits <= threshold);
    reached
}
