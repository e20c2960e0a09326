//! Bytecode, decoded just far enough to run it.

use alloy_primitives::U256;
use revm::bytecode::opcode::*;
use revm::interpreter::instructions::gas_table_spec;
use revm::primitives::hardfork::SpecId;

/// What an opcode costs and needs under one fork.
#[derive(Clone, Copy, Debug, Default)]
pub struct OpcodeRule {
    /// The part of its cost that does not depend on operands.
    pub gas: u16,
    /// Words that it takes from the stack.
    pub inputs: u8,
    /// Words that it leaves there.
    pub outputs: u8,
    /// Whether the fork has it.
    pub exists: bool,
}

/// The rule of every opcode.
pub type OpcodeRules = [OpcodeRule; 256];

/// The opcodes of a fork, from revm's tables.
pub fn opcode_rules(spec: SpecId) -> OpcodeRules {
    let gas = gas_table_spec(spec);
    std::array::from_fn(|opcode| {
        let gas = gas[opcode];
        match OpCode::new(opcode as u8).filter(|opcode| spec.is_enabled_in(introduced(opcode.get()))) {
            Some(op) => OpcodeRule { gas, inputs: op.inputs(), outputs: op.outputs(), exists: true },
            None => OpcodeRule { gas, ..OpcodeRule::default() },
        }
    })
}

fn introduced(opcode: u8) -> SpecId {
    match opcode {
        REVERT | RETURNDATASIZE | RETURNDATACOPY | STATICCALL => SpecId::BYZANTIUM,
        SHL | SHR | SAR | EXTCODEHASH | CREATE2 => SpecId::PETERSBURG,
        CHAINID | SELFBALANCE => SpecId::ISTANBUL,
        BASEFEE => SpecId::LONDON,
        PUSH0 => SpecId::SHANGHAI,
        TLOAD | TSTORE | MCOPY | BLOBHASH | BLOBBASEFEE => SpecId::CANCUN,
        CLZ => SpecId::OSAKA,
        SLOTNUM | DUPN | SWAPN | EXCHANGE => SpecId::AMSTERDAM,
        _ => SpecId::FRONTIER,
    }
}

/// Bytes of data that follow `opcode`.
#[inline]
pub fn immediate_size(opcode: u8) -> usize {
    if (PUSH1..=PUSH32).contains(&opcode) { usize::from(opcode - PUSH0) } else { 0 }
}

/// The offset and opcode of each instruction of `code`.
pub fn instructions(code: &[u8]) -> impl Iterator<Item = (usize, u8)> {
    let at = |pc: usize| code.get(pc).map(|&opcode| (pc, opcode));
    std::iter::successors(at(0), move |&(pc, opcode)| at(pc + 1 + immediate_size(opcode)))
}

/// Code with its jump destinations.
#[derive(Debug)]
pub struct Program {
    /// Followed by zeros, so that a cut-off `PUSH` has its data and every path ends in `STOP`.
    padded: Box<[u8]>,
    destinations: Box<[bool]>,
}

impl Program {
    const PADDING: usize = 34;

    /// Decodes `code`.
    pub fn new(code: &[u8]) -> Self {
        let mut destinations: Box<[bool]> = vec![false; code.len()].into();
        for (pc, opcode) in instructions(code) {
            destinations[pc] = opcode == JUMPDEST;
        }
        Self { padded: [code, &[0; Self::PADDING]].concat().into(), destinations }
    }

    /// The code as it was given.
    #[inline]
    pub fn code(&self) -> &[u8] {
        &self.padded[..self.destinations.len()]
    }

    /// The code and the zeros after it. Execution never leaves this range.
    #[inline]
    pub fn padded(&self) -> &[u8] {
        &self.padded
    }

    /// The offset that a jump to `target` lands on, if it may.
    #[inline]
    pub fn destination(&self, target: U256) -> Option<usize> {
        usize::try_from(target).ok().filter(|&pc| self.destinations.get(pc) == Some(&true))
    }

    /// What the `PUSH` at `pc` pushes.
    #[inline(always)]
    pub fn immediate(&self, pc: usize) -> U256 {
        let size = immediate_size(self.padded[pc]);
        let data = &self.padded[pc + 1..pc + 33];
        if size <= 8 {
            let first = u64::from_be_bytes(*data.first_chunk().expect("32 bytes"));
            U256::from(first.checked_shr(64 - 8 * size as u32).unwrap_or(0))
        } else {
            U256::from_be_bytes(*data.first_chunk::<32>().expect("32 bytes")) >> (256 - 8 * size)
        }
    }
}
