//! Running a stretch of code with nothing known but its own constants.

use alloy_primitives::U256;
use gannet_evm::{evaluate, is_pure};
use revm::bytecode::opcode::*;

/// What is known of a word on the stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Symbol {
    Constant(U256),
    /// A slot inside the mapping or array that is declared at this slot.
    Inside(U256),
    Unknown,
}

impl Symbol {
    pub(super) fn constant(self) -> Option<U256> {
        if let Self::Constant(value) = self { Some(value) } else { None }
    }

    /// The declared slot of the variable that this storage key belongs to.
    pub(super) fn variable(self) -> Option<U256> {
        if let Self::Constant(slot) | Self::Inside(slot) = self { Some(slot) } else { None }
    }
}

/// The offset of the instruction after the one at `pc`.
pub(super) fn after(code: &[u8], pc: usize) -> usize {
    pc + 1 + if matches!(code[pc], PUSH1..=PUSH32) { usize::from(code[pc] - PUSH0) } else { 0 }
}

/// Whether execution cannot go on to the next instruction.
pub(super) fn is_final(opcode: u8) -> bool {
    opcode == JUMP || OpCode::info_by_op(opcode).is_none_or(|info| info.is_terminating())
}

/// The top of a stack whose lower words are unknown.
#[derive(Default)]
pub(super) struct Stack {
    symbols: Vec<Symbol>,
    /// The two words at the start of memory, where solc puts what it hashes into a storage key.
    scratch: [Option<U256>; 2],
}

impl Stack {
    /// The word `depth` places below the top.
    pub(super) fn peek(&self, depth: usize) -> Symbol {
        self.symbols.iter().rev().nth(depth).copied().unwrap_or(Symbol::Unknown)
    }

    /// Applies the instruction at `pc`.
    pub(super) fn run(&mut self, code: &[u8], pc: usize) {
        let opcode = code[pc];
        let Some(info) = OpCode::info_by_op(opcode) else { return };
        let missing = usize::from(info.inputs()).saturating_sub(self.symbols.len());
        self.symbols.splice(..0, std::iter::repeat_n(Symbol::Unknown, missing));
        let height = self.symbols.len();
        match opcode {
            DUP1..=DUP16 => self.symbols.push(self.peek(usize::from(opcode - DUP1))),
            SWAP1..=SWAP16 => self.symbols.swap(height - 1, height - 2 - usize::from(opcode - SWAP1)),
            _ => {
                let result = self.result(code, pc, info.inputs().into());
                self.symbols.truncate(height - usize::from(info.inputs()));
                self.symbols.extend(std::iter::repeat_n(result, info.outputs().into()));
            }
        }
    }

    fn result(&mut self, code: &[u8], pc: usize, inputs: usize) -> Symbol {
        let operands = [0, 1, 2].map(|depth| self.peek(depth));
        let small = |index: usize| operands[index].constant().and_then(|value| usize::try_from(value).ok());
        match code[pc] {
            PUSH0..=PUSH32 => {
                Symbol::Constant(U256::from_be_slice(&code[pc + 1..after(code, pc).min(code.len())]))
            }
            MSTORE => {
                if let Some(offset @ (0 | 32)) = small(0) {
                    self.scratch[offset / 32] = operands[1].variable();
                }
                Symbol::Unknown
            }
            KECCAK256 => match (small(0), small(1)) {
                (Some(0), Some(size @ (32 | 64))) => {
                    self.scratch[size / 64].map_or(Symbol::Unknown, Symbol::Inside)
                }
                _ => Symbol::Unknown,
            },
            opcode
                if is_pure(opcode)
                    && operands[..inputs].iter().all(|operand| operand.constant().is_some()) =>
            {
                let [a, b, c] = operands.map(|operand| operand.constant().unwrap_or_default());
                Symbol::Constant(evaluate(opcode, a, b, c))
            }
            ADD => *operands[..2]
                .iter()
                .find(|operand| matches!(operand, Symbol::Inside(_)))
                .unwrap_or(&Symbol::Unknown),
            _ => Symbol::Unknown,
        }
    }
}
