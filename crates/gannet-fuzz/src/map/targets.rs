//! The places where an oracle can fire, and those that the user named.

use alloy_primitives::U256;
use gannet_evm::Edge;
use gannet_judge::{Oracle, World};
use gannet_project::{Check, Code};
use gannet_schedule::{Node, Origin, Progress, Scheduler};
use revm::bytecode::opcode::{CALL, SELFDESTRUCT};
use rustc_hash::FxHashMap;

use super::program::Fate;
use crate::feedback::Prospect;

#[derive(Default)]
pub(super) struct Target {
    /// The edges whose taking would trigger it.
    pub(super) failures: Vec<Edge>,
    /// The oracle that triggers it by a finding, where no edge does.
    pub(super) oracle: Option<Oracle>,
    is_reached: bool,
    is_triggered: bool,
}

#[derive(Default)]
pub(super) struct Targets {
    by_node: FxHashMap<Node, Target>,
    /// The target that each failing edge belongs to.
    by_failure: FxHashMap<Edge, Node>,
}

impl Targets {
    pub(super) fn add(&mut self, scheduler: &mut Scheduler, node: Node, origin: Origin) -> &mut Target {
        scheduler.add_target(node, origin);
        self.by_node.entry(node).or_default()
    }

    pub(super) fn add_failure(&mut self, scheduler: &mut Scheduler, node: Node, edge: Edge) {
        self.add(scheduler, node, Origin::Automatic).failures.push(edge);
        self.by_failure.insert(edge, node);
    }

    pub(super) fn get(&self, node: Node) -> Option<&Target> {
        self.by_node.get(&node)
    }

    pub(super) fn of_failure(&self, edge: Edge) -> Option<Node> {
        self.by_failure.get(&edge).copied()
    }

    pub(super) fn reach(&mut self, node: Node) {
        self.by_node.entry(node).and_modify(|target| target.is_reached = true);
    }

    pub(super) fn trigger(&mut self, scheduler: &mut Scheduler, node: Node) {
        self.by_node.entry(node).and_modify(|target| (target.is_reached, target.is_triggered) = (true, true));
        scheduler.trigger(node);
    }

    /// The scheduler also knows the writes that lead to targets, which are none to the user.
    pub(super) fn progress(&self) -> Progress {
        let count = |test: fn(&Target) -> bool| self.by_node.values().filter(|target| test(target)).count();
        Progress {
            targets: self.by_node.len(),
            reached: count(|it| it.is_reached),
            triggered: count(|it| it.is_triggered),
        }
    }
}

/// What the oracles make of a branch with this fate.
pub(super) fn prospect(fate: Fate, world: &World, source: Option<&Code>) -> Prospect {
    let is_assertion = match fate {
        Fate::Open => return Prospect::Open,
        Fate::Reverts => return Prospect::DeadEnd,
        Fate::Logs if !world.is_on(Oracle::Assertion) => return Prospect::Open,
        Fate::Logs => true,
        Fate::Panics(code) => code == U256::ONE,
        Fate::Invalid(pc) => source.is_none_or(|code| code.check_at(pc as u32) == Check::Assert),
    };
    match world.is_on(if is_assertion { Oracle::Assertion } else { Oracle::Panic }) {
        true => Prospect::Failure,
        false => Prospect::DeadEnd,
    }
}

/// The oracle that is on for an instruction that hands over ether or control.
pub(super) fn oracle_of(opcode: u8, world: &World) -> Option<Oracle> {
    let oracles: &[Oracle] = match opcode {
        CALL => &[Oracle::EtherTheft, Oracle::EtherLeak],
        SELFDESTRUCT => &[Oracle::Selfdestruct, Oracle::AnySelfdestruct],
        _ => &[Oracle::Delegatecall],
    };
    oracles.iter().any(|&oracle| world.is_on(oracle)).then_some(oracles[0])
}
