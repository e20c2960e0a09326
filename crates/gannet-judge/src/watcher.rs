//! The hot path: runs a step and notices, for a few ns, whether the judge should look at it.

use alloy_primitives::{Address, Selector};
use gannet_evm::{Block, Channel, Checkpoint, Evm, Snapshot, Status};

use crate::{Finding, Result, Step, World};

/// What a sequence has led to besides the EVM's state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position {
    /// The current block.
    pub block: Block,
    /// The wei that the attackers together have gained. Negative while they have paid in.
    pub gain: i128,
}

/// A state to resume from, on any worker.
#[derive(Clone)]
pub struct State {
    /// The EVM's part.
    pub snapshot: Snapshot,
    /// The rest.
    pub position: Position,
}

/// A point to undo to, valid as long as its checkpoint is.
#[derive(Clone, Copy, Debug)]
pub struct Mark {
    checkpoint: Checkpoint,
    position: Position,
}

/// Which transaction the EVM's accessors describe.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// The step's own, which ended like this.
    Step(Status),
    /// The check of `World::properties[index]`.
    Property(usize),
}

/// What came of a step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Outcome {
    /// How its transaction ended.
    pub status: Status,
    /// Whether it changed the EVM's state.
    pub changed: bool,
    /// Whether it may show something new. Pass the whole sequence to [`Watcher::investigate`].
    pub suspicious: bool,
    /// Whether it shows a finding that is already known.
    pub recurred: bool,
    /// Whether the state is not worth going on from, as the contract under test is destroyed or hijacked.
    pub spoilt: bool,
}

/// A call to an attacker contract.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Callback {
    /// Who called.
    pub from: Address,
    /// The attacker.
    pub to: Address,
    /// Zero for plain ether.
    pub selector: Selector,
    /// Whether it was static, so that only an `Answer` serves it.
    pub is_static: bool,
    /// Whether it had too little gas for anything but accepting or refusing.
    pub stipend: bool,
}

/// One worker's runner and oracles. All its methods take the same `Evm`, from [`Watcher::new`].
pub struct Watcher<'w> {
    world: &'w World,
}

impl<'w> Watcher<'w> {
    /// A watcher, and an EVM in the root state that listens on channel 0.
    pub fn new(world: &'w World) -> (Self, Evm) {
        todo!()
    }

    /// Runs `step` and then, if it could matter, the properties. `observe` is called after each of those
    /// transactions. Never mute the true outcome of a `Test::Wraps` site: the watcher reads those hits.
    pub fn run(&mut self, evm: &mut Evm, step: &Step, observe: impl FnMut(&Evm, Phase)) -> Outcome {
        todo!()
    }

    /// Runs `step` with no oracle, to get back to a state that was judged before.
    pub fn rerun(&mut self, evm: &mut Evm, step: &Step) -> Status {
        todo!()
    }

    /// The calls to attacker contracts during the last step, in order, those of nested calls included.
    pub fn callbacks(&self) -> &[Callback] {
        todo!()
    }

    /// The contracts that the last step created.
    pub fn created(&self) -> &[Address] {
        todo!()
    }

    /// Judges `steps`, which lead from the root to a suspicious outcome. Returns the findings and notes
    /// that no worker has had yet, minimised and confirmed. With no steps it checks the root's properties,
    /// which one worker must do at the start.
    pub fn investigate(&mut self, steps: &[Step]) -> Result<Vec<Finding>> {
        todo!()
    }

    /// Use this in place of `Evm::listen`, since the watcher switches channels and back.
    pub fn listen(&mut self, evm: &mut Evm, channel: Channel) {
        todo!()
    }

    /// The block and the attackers' gain.
    pub fn position(&self) -> &Position {
        todo!()
    }

    /// A point to undo to.
    pub fn mark(&self, evm: &Evm) -> Mark {
        todo!()
    }

    /// Undoes the steps since `mark`.
    pub fn rollback(&mut self, evm: &mut Evm, mark: &Mark) {
        todo!()
    }

    /// The current state.
    pub fn save(&self, evm: &mut Evm) -> State {
        todo!()
    }

    /// Goes to `state`.
    pub fn restore(&mut self, evm: &mut Evm, state: &State) {
        todo!()
    }
}
