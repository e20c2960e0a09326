//! Watching a transaction instruction by instruction.

use alloy_primitives::{Address, B256, U256};

use crate::Status;

/// How a frame was entered.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum CallKind {
    /// `CALL`, or a top-level call.
    Call,
    /// `STATICCALL`.
    StaticCall,
    /// `DELEGATECALL`.
    DelegateCall,
    /// `CALLCODE`.
    CallCode,
    /// `CREATE`, `CREATE2`, or a top-level creation.
    Create,
}

/// A frame about to start. Calls to precompiles and to accounts without code are frames too.
#[derive(Clone, Copy, Debug)]
pub struct Entry<'a> {
    /// How it was entered.
    pub kind: CallKind,
    /// `msg.sender` inside the frame.
    pub caller: Address,
    /// `address(this)` inside the frame.
    pub address: Address,
    /// The account that was named, which differs from `address` when its code is borrowed.
    pub code_address: Address,
    /// The code that runs: runtime code, or init code.
    pub code: &'a [u8],
    /// `msg.value` inside the frame.
    pub value: U256,
    /// Calldata.
    pub input: &'a [u8],
    /// Gas at the start.
    pub gas: u64,
    /// Whether writes are forbidden.
    pub is_static: bool,
}

/// An instruction about to run. Its result is on the stack at the frame's next step.
#[derive(Clone, Copy, Debug)]
pub struct Step<'a> {
    /// Its offset in the code.
    pub pc: usize,
    /// Its opcode.
    pub opcode: u8,
    /// The stack, top last. It may be too short for the instruction, which then halts the frame.
    pub stack: &'a [U256],
    /// The frame's memory.
    pub memory: &'a [u8],
    /// Gas left before the instruction.
    pub gas: u64,
}

/// A frame that has ended.
#[derive(Clone, Copy, Debug)]
pub struct Exit<'a> {
    /// How it ended.
    pub status: Status,
    /// Return or revert data. Empty for a successful creation.
    pub output: &'a [u8],
    /// Gas handed back to the caller.
    pub gas_left: u64,
}

/// An observer of one transaction. Tracing always interprets, so keep it off the hot path.
pub trait Tracer {
    /// A frame starts. Every `enter` is matched by an `exit`.
    fn enter(&mut self, _entry: &Entry<'_>) {}
    /// An instruction of the innermost frame is about to run.
    fn step(&mut self, _step: &Step<'_>) {}
    /// The innermost frame has logged.
    fn log(&mut self, _address: Address, _topics: &[B256], _data: &[u8]) {}
    /// The innermost frame ends.
    fn exit(&mut self, _exit: &Exit<'_>) {}
}
