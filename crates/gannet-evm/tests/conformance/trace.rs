//! A tracer that records what it is told, compactly enough to compare.

use std::hash::BuildHasher;

use alloy_primitives::{Address, B256, U256};
use gannet_evm::{CallKind, Entry, Exit, Status, Step, Tracer};
use revm::bytecode::opcode::OpCode;
use rustc_hash::FxBuildHasher;

#[derive(Default)]
pub(crate) struct Trace {
    pub(crate) records: Vec<Record>,
    depth: usize,
    /// Whether the last instruction had too few operands.
    underflows: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Record {
    Enter {
        kind: CallKind,
        caller: Address,
        address: Address,
        code_address: Address,
        code: Digest,
        value: U256,
        input: Digest,
        gas: u64,
        is_static: bool,
    },
    Step {
        depth: usize,
        pc: usize,
        opcode: u8,
        gas: u64,
        height: usize,
        top: Option<U256>,
        memory: Digest,
    },
    Log {
        address: Address,
        topics: Vec<B256>,
        data: Digest,
    },
    Exit {
        status: Status,
        output: Digest,
        gas_left: u64,
    },
}

/// The length of some bytes, and a hash of the first kilobyte.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Digest(usize, u64);

fn digest(bytes: &[u8]) -> Digest {
    Digest(bytes.len(), FxBuildHasher.hash_one(&bytes[..bytes.len().min(1024)]))
}

impl Trace {
    pub(crate) fn opcodes(&self) -> impl Iterator<Item = u8> {
        self.records.iter().filter_map(|record| match record {
            Record::Step { opcode, .. } => Some(*opcode),
            _ => None,
        })
    }

    /// Gas left before each instruction of the outermost frame.
    pub(crate) fn gas_of_first_frame(&self) -> impl Iterator<Item = u64> {
        self.records.iter().filter_map(|record| match record {
            Record::Step { depth: 1, gas, .. } => Some(*gas),
            _ => None,
        })
    }
}

impl Tracer for Trace {
    fn enter(&mut self, entry: &Entry<'_>) {
        let Entry { kind, caller, address, code_address, code, value, input, gas, is_static } = *entry;
        let (code, input) = (digest(code), digest(input));
        self.records.push(Record::Enter {
            kind,
            caller,
            address,
            code_address,
            code,
            value,
            input,
            gas,
            is_static,
        });
        self.depth += 1;
    }

    fn step(&mut self, step: &Step<'_>) {
        let Step { pc, opcode, stack, memory, gas } = *step;
        self.underflows = stack.len() < OpCode::new(opcode).map_or(0, |it| it.inputs().into());
        let (height, top, memory) = (stack.len(), stack.last().copied(), digest(memory));
        self.records.push(Record::Step { depth: self.depth, pc, opcode, gas, height, top, memory });
    }

    fn log(&mut self, address: Address, topics: &[B256], data: &[u8]) {
        self.records.push(Record::Log { address, topics: topics.to_vec(), data: digest(data) });
    }

    fn exit(&mut self, exit: &Exit<'_>) {
        // Where gas is short too, either fault is right: revm takes some operands only after charging.
        let status = if std::mem::take(&mut self.underflows) { Status::Halt } else { exit.status };
        self.records.push(Record::Exit { status, output: digest(exit.output), gas_left: exit.gas_left });
        self.depth -= 1;
    }
}
