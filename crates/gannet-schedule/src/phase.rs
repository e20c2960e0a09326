//! When one phase gives way to another.

use std::fmt;

/// What the scheduler favours at present.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Phase {
    /// Getting to targets that were never reached: FishFuzz's inter-function exploration.
    #[default]
    Approach,
    /// Widening coverage: FishFuzz's intra-function exploration.
    Explore,
    /// Triggering the targets that are reached least often.
    Exploit,
}

impl fmt::Display for Phase {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::Approach => "approach",
            Self::Explore => "explore",
            Self::Exploit => "exploit",
        })
    }
}

/// The unit of patience is this fraction of the executions so far, within these bounds.
const UNIT_DIVISOR: u64 = 32;
const SHORTEST_UNIT: u64 = 8_192;
const LONGEST_UNIT: u64 = 1_000_000;

/// The phase, and the times that decide the next one. Time is counted in executions.
#[derive(Default)]
pub(crate) struct Timeline {
    pub(crate) now: u64,
    phase: Phase,
    began: u64,
    last_node: u64,
    last_reached: Option<u64>,
    last_triggered: u64,
    /// Whether a new node was executed since `Approach` last ended.
    has_new_ground: bool,
    /// Whether `Exploit` has run since `Approach` last ended.
    has_exploited: bool,
}

impl Timeline {
    pub(crate) fn phase(&self) -> Phase {
        self.phase
    }

    pub(crate) fn note_new_node(&mut self) {
        self.last_node = self.now;
        self.has_new_ground = true;
    }

    pub(crate) fn note_reached(&mut self) {
        self.last_reached = Some(self.now);
    }

    pub(crate) fn note_triggered(&mut self) {
        self.last_triggered = self.now;
    }

    fn unit(&self) -> u64 {
        (self.now / UNIT_DIVISOR).clamp(SHORTEST_UNIT, LONGEST_UNIT)
    }

    /// Whether the phase should end although favourites are pending.
    pub(crate) fn is_over(&self) -> bool {
        let (patience, last_progress) = match self.phase {
            Phase::Approach => (3, self.last_node),
            _ if self.has_new_ground => return true,
            Phase::Explore => (1, self.last_reached.unwrap_or(0)),
            Phase::Exploit => (6, self.last_triggered),
        };
        self.now - last_progress.max(self.began) >= patience * self.unit()
    }

    /// Moves on. FishFuzz returns to `Approach` only for new ground. Here it also follows once both other
    /// phases have run, because a target can open up through state without any new node.
    pub(crate) fn advance(&mut self) {
        let reached_lately = self.last_reached.is_some_and(|time| self.now - time < self.unit());
        self.phase = match self.phase {
            Phase::Approach => {
                (self.has_new_ground, self.has_exploited) = (false, false);
                if reached_lately { Phase::Explore } else { Phase::Exploit }
            }
            _ if self.has_new_ground => Phase::Approach,
            Phase::Explore if self.has_exploited => Phase::Approach,
            Phase::Explore => Phase::Exploit,
            Phase::Exploit => {
                self.has_exploited = true;
                Phase::Explore
            }
        };
        self.began = self.now;
    }
}
