//! One traced transaction, in the form that the oracles read.

use alloy_primitives::{Address, B256, Bytes, U256};
use gannet_evm::{CallKind, Entry, Exit, Machine, Status, Step, Tracer, Tx};
use revm::bytecode::opcode::SELFDESTRUCT;

use crate::catalog::Known;
use crate::oracle::taint::Taint;
use crate::{Function, SCRIPT, World, role_of};

/// How many of the last instructions before a failure, event or call are kept to blame one.
const TRAIL: usize = 2048;

/// Calls can pass the same memory on again and again for little gas, so copying stops after this much.
const MAX_BYTES: usize = 32 << 20;

/// One call.
pub(crate) struct Frame<'w> {
    pub parent: Option<usize>,
    pub kind: CallKind,
    pub caller: Address,
    pub address: Address,
    pub code_address: Address,
    pub known: Option<&'w Known>,
    pub code_size: usize,
    pub value: U256,
    pub input: Bytes,
    pub is_static: bool,
    /// The last instructions of the parent before this call, if it pays or borrows code.
    pub site: Vec<u32>,
    pub acts: Vec<Act>,
    /// Its last instructions, if it failed or self-destructed.
    pub trail: Vec<u32>,
    pub status: Status,
    pub output: Bytes,
    pub gas_used: u64,
    /// Whether it and all the frames around it succeeded.
    pub committed: bool,
}

pub(crate) enum Act {
    Call(usize),
    /// The trail is kept only for an event that means failure.
    Log {
        topics: Vec<B256>,
        data: Bytes,
        trail: Vec<u32>,
    },
    Selfdestruct(Address),
}

impl<'w> Frame<'w> {
    pub(crate) fn function(&self) -> Option<&'w Function> {
        Function::reached(&self.known?.functions, &self.input)
    }

    /// The function that it runs, as `withdraw()`.
    pub(crate) fn function_name(&self) -> String {
        match self.function() {
            Some(function) => format!("{}()", function.name()),
            None if self.kind == CallKind::Create => "a constructor".into(),
            None => format!("function {}", self.input.slice(..self.input.len().min(4))),
        }
    }

    /// Whether it runs code of the user's, not Gannet's own.
    pub(crate) fn is_contract(&self) -> bool {
        self.code_address != SCRIPT && role_of(self.code_address).is_none()
    }

    /// The wei that it takes from its caller.
    pub(crate) fn payment(&self) -> U256 {
        let pays = self.committed && matches!(self.kind, CallKind::Call | CallKind::Create);
        if pays { self.value } else { U256::ZERO }
    }

    pub(crate) fn beneficiary(&self) -> Option<Address> {
        match self.acts.last() {
            Some(Act::Selfdestruct(beneficiary)) if self.committed => Some(*beneficiary),
            _ => None,
        }
    }
}

/// The frames of a transaction in the order in which they started.
pub(crate) struct Recording<'w> {
    world: &'w World,
    pub frames: Vec<Frame<'w>>,
    pub taint: Taint<'w>,
    open: Vec<usize>,
    bytes: usize,
}

impl<'w> Recording<'w> {
    /// Records `tx` and discards its effects.
    pub(crate) fn of(world: &'w World, machine: &mut impl Machine, tx: &Tx<'_>) -> Self {
        let mut recording =
            Self { world, frames: Vec::new(), taint: Taint::default(), open: Vec::new(), bytes: 0 };
        machine.simulate(tx, Some(&mut recording));
        for index in 0..recording.frames.len() {
            let frame = &recording.frames[index];
            let is_in_committed = frame.parent.is_none_or(|parent| recording.frames[parent].committed);
            recording.frames[index].committed = is_in_committed && frame.status.is_success();
        }
        recording
    }

    /// The frame at `index`, then those around it.
    pub(crate) fn outwards(&self, index: usize) -> impl Iterator<Item = &Frame<'w>> {
        std::iter::successors(Some(&self.frames[index]), |frame| frame.parent.map(|at| &self.frames[at]))
    }

    /// The innermost call by an actor that leads to the frame at `index`.
    pub(crate) fn entry_of(&self, index: usize) -> &Frame<'w> {
        let is_entry = |frame: &&Frame<'_>| {
            frame.is_contract() && frame.parent.is_none_or(|parent| !self.frames[parent].is_contract())
        };
        self.outwards(index).find(is_entry).unwrap_or(&self.frames[0])
    }

    fn afford(&mut self, bytes: usize) -> bool {
        self.bytes += bytes;
        self.bytes <= MAX_BYTES
    }

    fn copy(&mut self, bytes: &[u8]) -> Bytes {
        Bytes::copy_from_slice(if self.afford(bytes.len()) { bytes } else { &bytes[..bytes.len().min(36)] })
    }

    fn innermost(&mut self) -> Option<&mut Frame<'w>> {
        self.open.last().map(|&index| &mut self.frames[index])
    }

    fn recent_trail(&mut self, wanted: bool) -> Vec<u32> {
        let length = if !wanted {
            0
        } else if self.afford(4 * TRAIL) {
            TRAIL
        } else {
            1
        };
        self.innermost()
            .map_or(Vec::new(), |frame| frame.trail[frame.trail.len().saturating_sub(length)..].into())
    }
}

impl Tracer for Recording<'_> {
    fn enter(&mut self, entry: &Entry<'_>) {
        let (world, index) = (self.world, self.frames.len());
        let known =
            (entry.kind != CallKind::Create).then(|| world.catalog.identify(&world.project, entry.code));
        let frame = Frame {
            parent: self.open.last().copied(),
            kind: entry.kind,
            caller: entry.caller,
            address: entry.address,
            code_address: entry.code_address,
            known: known.flatten(),
            code_size: entry.code.len(),
            value: entry.value,
            input: self.copy(entry.input),
            is_static: entry.is_static,
            site: self.recent_trail(!entry.value.is_zero() || entry.address != entry.code_address),
            acts: Vec::new(),
            trail: Vec::new(),
            status: Status::Aborted,
            output: Bytes::new(),
            gas_used: entry.gas,
            committed: false,
        };
        if let Some(parent) = self.innermost() {
            parent.acts.push(Act::Call(index));
        }
        if world.switches.watches_wraps() {
            self.taint.enter(index, &frame);
        }
        self.frames.push(frame);
        self.open.push(index);
    }

    fn step(&mut self, step: &Step<'_>) {
        self.taint.step(step);
        let Some(frame) = self.innermost() else { return };
        if frame.trail.len() == 2 * TRAIL {
            frame.trail.drain(..TRAIL);
        }
        frame.trail.push(step.pc as u32);
        if let (SELFDESTRUCT, Some(beneficiary)) = (step.opcode, step.stack.last()) {
            frame.acts.push(Act::Selfdestruct(Address::from_word((*beneficiary).into())));
        }
    }

    fn log(&mut self, address: Address, topics: &[B256], data: &[u8]) {
        let is_alarm = topics.first().is_some_and(|topic| self.world.is_alarm(address, &(*topic).into()));
        let log =
            Act::Log { topics: topics.to_vec(), data: self.copy(data), trail: self.recent_trail(is_alarm) };
        if let Some(frame) = self.innermost() {
            frame.acts.push(log);
        }
    }

    fn exit(&mut self, exit: &Exit<'_>) {
        self.taint.exit(exit.status);
        let is_destroyed =
            self.innermost().is_some_and(|it| matches!(it.acts.last(), Some(Act::Selfdestruct(_))));
        let (trail, output) =
            (self.recent_trail(is_destroyed || !exit.status.is_success()), self.copy(exit.output));
        let Some(frame) = self.innermost() else { return };
        (frame.status, frame.output, frame.trail) = (exit.status, output, trail);
        frame.gas_used = frame.gas_used.saturating_sub(exit.gas_left);
        self.open.pop();
    }
}
