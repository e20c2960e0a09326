//! Directed scheduling over an abstract graph, after FishFuzz (Zheng et al., USENIX Security 2023).
//!
//! The caller describes its program as [`Node`]s and links, marks some nodes as targets, and adds seeds
//! with the nodes that each executed. All of these may arrive at any time. It then alternates
//! [`Scheduler::pick`] with [`Scheduler::spend`].
//!
//! **Distance.** A link out of a node with several successors costs 1, and any other costs 0. A seed's
//! distance to a target is the least over the nodes it executed. It is kept per target, never averaged.
//! One search forwards from every executed node at once finds the nearest seed of every target, so the
//! cost does not grow with the number of targets. Ties go to the smaller gap at the guard in the way.
//!
//! **Phases.** Each favours other seeds:
//!
//! | [`Phase`] | Favours | Patience |
//! |---|---|---|
//! | `Approach` (inter-function) | Per unreached target, the nearest seed and the nearest unfuzzed one | 3 |
//! | `Explore` (intra-function) | A greedy cover of all executed nodes by cheap seeds | 1 |
//! | `Exploit` | Per reached target among the least often hit, a cheap seed that reaches it | 6 |
//!
//! A phase ends when no favourite is pending, or when its patience passes without progress. Patience is
//! counted in executions. Its unit grows with the campaign, so a run of one second sees every phase too.
//! A fifth of all picks go to the whole corpus, and half of the rest to the user's targets.
//!
//! **Cost.** A pick takes constant time and allocates nothing. Favourites are chosen anew ("culled") only
//! after executions in proportion to the work of the last cull. Nothing reads a clock, so the same calls
//! and the same random numbers give the same picks.

#![forbid(unsafe_code)]

mod corpus;
mod cull;
mod distance;
mod graph;
mod phase;
mod scheduler;
mod targets;
#[cfg(test)]
mod tests;

pub use graph::Link;
pub use phase::Phase;
pub use scheduler::{Mode, Scheduler};
pub use targets::{Origin, Progress};

/// A place in the program. Numbers index tables, so keep them dense.
pub type Node = u32;

/// The caller's number for a seed. Numbers index tables, and may be reused after an eviction.
pub type SeedId = u32;

/// What the scheduler needs to know of a seed.
#[derive(Clone, Copy, Debug, Default)]
pub struct Seed<'a> {
    /// The nodes it executed, in any order. Repeats are ignored.
    pub nodes: &'a [Node],
    /// How close it came to nodes one branch away, or to triggering a target that it executed.
    pub misses: &'a [Miss],
    /// The cost of running it, in any unit.
    pub cost: u32,
}

/// A near miss.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Miss {
    /// The node that was not entered, or the target that was not triggered.
    pub node: Node,
    /// Smaller is closer: for instance, the bit length of the difference between a guard's operands.
    pub gap: u32,
}

/// The seed to work on next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pick {
    /// The seed.
    pub seed: SeedId,
    /// What it was chosen for, if for a target.
    pub aim: Option<Aim>,
}

/// The target that a seed was chosen for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Aim {
    /// The target.
    pub target: Node,
    /// The first node on the way there that the seed does not execute, or the target if it executes that.
    pub via: Node,
    /// The seed's distance to the target.
    pub distance: u32,
}

/// The entry for `index`, growing the table as needed.
fn entry<T: Default>(table: &mut Vec<T>, index: u32) -> &mut T {
    let index = index as usize;
    if index >= table.len() {
        table.resize_with(index + 1, T::default);
    }
    &mut table[index]
}
