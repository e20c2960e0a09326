//! What can be read from runtime code without running it.

use alloy_primitives::{U256, uint};
use gannet_evm::is_pure;
use revm::bytecode::opcode::*;

use super::symbol::{Stack, after, is_final};

/// The selector of `Panic(uint256)`, as solc stores it in memory.
const PANIC: U256 = uint!(0x4e487b7100000000000000000000000000000000000000000000000000000000_U256);
/// How many instructions are followed to learn where a branch ends.
const FORESIGHT: usize = 400;

/// A basic block.
#[derive(Default)]
pub(crate) struct Block {
    pub(crate) start: usize,
    /// Offset of its last instruction.
    pub(crate) last: usize,
    /// The block that its `JUMP` or `JUMPI` names.
    pub(crate) jump: Option<usize>,
    /// The block after it, if it can run on into that one.
    pub(crate) next: Option<usize>,
    /// Other blocks whose address it pushes: where the internal functions that it calls return.
    pub(crate) returns: Vec<usize>,
    /// The declared slots of the variables that it writes.
    pub(crate) writes: Vec<U256>,
    /// Its instructions that hand over ether or control, by offset.
    pub(crate) handovers: Vec<usize>,
    /// False for data, such as metadata and the code of other contracts.
    pub(crate) is_code: bool,
}

impl Block {
    pub(crate) fn successors(&self) -> impl Iterator<Item = usize> {
        self.returns.iter().copied().chain(self.jump).chain(self.next)
    }
}

/// The parts of the block that some code reads.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct BlockUse {
    pub(crate) time: bool,
    pub(crate) number: bool,
    pub(crate) randomness: bool,
    pub(crate) gas_limit: bool,
}

/// Where a branch is sure to end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fate {
    /// In a plain revert.
    Reverts,
    /// In `Panic` with this code.
    Panics(U256),
    /// In the `INVALID` instruction at this offset.
    Invalid(usize),
    /// In a log whose first topic was asked about.
    Logs,
    /// It may go on.
    Open,
}

pub(crate) struct Program {
    pub(crate) blocks: Vec<Block>,
    /// The block of each offset.
    block_at: Vec<u32>,
    /// Constants in order of appearance, with repeats, without jump targets.
    pub(crate) constants: Vec<U256>,
}

impl Program {
    /// Reads `code`, and adds the parts of the block that it uses to `block_use`.
    pub(crate) fn new(code: &[u8], block_use: &mut BlockUse) -> Self {
        let mut program = Self::split(code);
        let mut pending = if code.is_empty() { Vec::new() } else { vec![0] };
        while let Some(index) = pending.pop() {
            if !program.blocks[index].is_code {
                let block = program.read_block(code, index, block_use);
                pending.extend(block.successors());
                program.blocks[index] = block;
            }
        }
        program
    }

    fn split(code: &[u8]) -> Self {
        let mut blocks: Vec<Block> = Vec::new();
        let mut block_at = Vec::with_capacity(code.len());
        let (mut pc, mut has_ended) = (0, true);
        while let Some(&opcode) = code.get(pc) {
            if has_ended || opcode == JUMPDEST {
                blocks.push(Block { start: pc, ..Block::default() });
            }
            let index = blocks.len() - 1;
            blocks[index].last = pc;
            has_ended = opcode == JUMPI || is_final(opcode);
            pc = after(code, pc);
            block_at.resize(pc.min(code.len()), index as u32);
        }
        Self { blocks, block_at, constants: Vec::new() }
    }

    pub(crate) fn block_at(&self, pc: usize) -> Option<usize> {
        self.block_at.get(pc).map(|&index| index as usize)
    }

    /// The block that a jump to `address` enters.
    fn destination(&self, code: &[u8], address: U256) -> Option<usize> {
        let pc = usize::try_from(address).ok()?;
        self.block_at(pc).filter(|&index| self.blocks[index].start == pc && code[pc] == JUMPDEST)
    }

    fn read_block(&mut self, code: &[u8], index: usize, block_use: &mut BlockUse) -> Block {
        let Block { start, last, .. } = self.blocks[index];
        let next = Some(index + 1).filter(|&next| next < self.blocks.len() && !is_final(code[last]));
        let mut block = Block { start, last, next, is_code: true, ..Block::default() };
        let mut stack = Stack::default();
        let mut pc = start;
        while pc <= last {
            match code[pc] {
                JUMP | JUMPI => {
                    block.jump = stack.peek(0).constant().and_then(|to| self.destination(code, to))
                }
                SSTORE => block.writes.extend(stack.peek(0).variable()),
                CALL if stack.peek(2).constant() == Some(U256::ZERO) => {}
                CALL | CALLCODE | DELEGATECALL | SELFDESTRUCT => block.handovers.push(pc),
                TIMESTAMP => block_use.time = true,
                NUMBER | BLOCKHASH => block_use.number = true,
                DIFFICULTY => block_use.randomness = true,
                GASLIMIT => block_use.gas_limit = true,
                _ => {}
            }
            stack.run(code, pc);
            let is_push = matches!(code[pc], PUSH1..=PUSH32);
            if let Some(value) = stack.peek(0).constant().filter(|_| is_push || is_pure(code[pc])) {
                // solc pushes every address with as many bytes as the code's size needs.
                let is_address = is_push && (code[pc] > PUSH1 || code.len() <= 512);
                match self.destination(code, value).filter(|_| is_address) {
                    Some(destination) => block.returns.push(destination),
                    None => self.constants.push(value),
                }
            }
            pc = after(code, pc);
        }
        block.returns.retain(|&destination| Some(destination) != block.jump);
        block
    }

    /// Where execution ends once it enters a block. `topics` are the logs that count as an end.
    pub(crate) fn fate(&self, code: &[u8], block: usize, topics: &[U256]) -> Fate {
        let mut stack = Stack::default();
        let mut pc = self.blocks[block].start;
        let mut revert = Fate::Reverts;
        for _ in 0..FORESIGHT {
            let Some(&opcode) = code.get(pc) else { break };
            let [top, second] = [0, 1].map(|depth| stack.peek(depth).constant());
            let mut next = Some(after(code, pc));
            let destination = top.and_then(|to| self.destination(code, to)).map(|to| self.blocks[to].start);
            match opcode {
                REVERT => return revert,
                INVALID => return Fate::Invalid(pc),
                // A log may lie beyond a loop that encodes its message, so its topic is evidence enough.
                _ if top.is_some_and(|top| topics.contains(&top)) => return Fate::Logs,
                MSTORE if second == Some(PANIC) => revert = Fate::Panics(U256::ZERO),
                MSTORE if revert != Fate::Reverts => revert = Fate::Panics(second.unwrap_or_default()),
                JUMP => next = destination,
                JUMPI => {
                    next = second.and_then(|condition| if condition.is_zero() { next } else { destination })
                }
                _ if is_final(opcode) => break,
                _ => {}
            }
            stack.run(code, pc);
            let Some(next) = next else { break };
            pc = next;
        }
        Fate::Open
    }
}
