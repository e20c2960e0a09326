//! What each instruction does to the shadows.

use alloy_primitives::{Address, U256};
use gannet_evm::{Step, is_pure};
use gannet_solve::Op;
use revm::bytecode::opcode::*;

use crate::arithmetic;
use crate::recorder::{Pending, Run, span};
use crate::shadow::{Shadow, Taint, Word};
use crate::storage::Place;

/// Hashes of more bytes than this are pinned.
const MAX_HASHED_BYTES: usize = 1024;
/// A call has the most operands.
const MAX_OPERANDS: usize = 7;

impl Run {
    pub(crate) fn execute(&mut self, step: &Step<'_>, opcode: OpCode) {
        let stack = &mut self.frame.stack;
        let (height, inputs) = (stack.len(), usize::from(opcode.inputs()));
        match step.opcode {
            // Contracts of one shape differ in these.
            PUSH20 | PUSH32 => stack.push(Shadow::STATE),
            PUSH0..=PUSH31 | PC => stack.push(Shadow::default()),
            DUP1..=DUP16 => stack.push(stack[height - inputs]),
            SWAP1..=SWAP16 => stack.swap(height - 1, height - inputs),
            POP | JUMPDEST | LOG0..=LOG4 => stack.truncate(height - inputs),
            _ => {
                let mut operands = [Word::default(); MAX_OPERANDS];
                let operands = &mut operands[..inputs.clamp(3, MAX_OPERANDS)];
                for (depth, operand) in operands.iter_mut().enumerate().take(inputs) {
                    *operand = self.operand(step.stack, depth);
                }
                self.frame.stack.truncate(height - inputs);
                if opcode.outputs() == 0 {
                    self.perform(step.opcode, operands);
                } else {
                    let result = self.compute(step, operands);
                    self.frame.stack.push(result);
                }
            }
        }
    }

    /// Pins words, and returns the taint of what they select.
    pub(crate) fn pin(&mut self, words: &[Word]) -> Taint {
        words.iter().fold(Taint::default(), |taint, word| taint | self.path.pin(word.shadow))
    }

    /// Pins the words that say where memory is written. Under other inputs, any byte might be hit.
    pub(crate) fn pin_destination(&mut self, words: &[Word]) -> Taint {
        let taint = self.pin(words);
        if taint.has_any(Taint::INEXACT) {
            self.frame.memory.taint = self.frame.memory.taint | Taint::INEXACT;
        }
        taint
    }

    fn place(&self, opcode: u8, slot: U256) -> Place {
        match opcode {
            SLOAD | SSTORE => Place::Slot(self.frame.address, slot),
            _ => Place::Transient(self.transaction.index, self.frame.address, slot),
        }
    }

    /// An instruction with a result.
    fn compute(&mut self, step: &Step<'_>, operands: &[Word]) -> Shadow {
        let (opcode, a) = (step.opcode, operands[0]);
        match opcode {
            _ if is_pure(opcode) => self.pure(opcode, operands),
            KECCAK256 => self.hash(step.memory, operands),
            MLOAD | CALLDATALOAD => {
                let (taint, has_room) = (self.path.pin(a.shadow), self.path.has_room());
                let frame = &self.frame;
                let (cells, bytes) = if opcode == MLOAD {
                    (&frame.memory, step.memory)
                } else {
                    (&frame.calldata, &frame.input[..])
                };
                if !has_room {
                    return Shadow::STATE.tainted(Taint::INEXACT);
                }
                cells.load(&mut self.path.terms, bytes, a.size()..a.size() + 32).shadow.tainted(taint)
            }
            SLOAD | TLOAD => {
                self.frame.pending = (opcode == SLOAD).then_some(Pending::Loaded(a));
                self.storage.get(self.place(opcode, a.value)).tainted(self.path.pin(a.shadow))
            }
            CALLER => self.frame.caller,
            ORIGIN => self.transaction.origin,
            CALLVALUE => self.frame.value,
            CALLDATASIZE => self.offset(self.frame.calldata_size),
            RETURNDATASIZE => Shadow::STATE.tainted(self.frame.return_data.taint),
            TIMESTAMP => self.offset(self.seconds),
            NUMBER => self.offset(self.blocks),
            SELFBALANCE => self.offset(self.storage.get(Place::Balance(self.frame.address))),
            BALANCE => {
                let balance = self.storage.get(Place::Balance(Address::from_word(a.value.into())));
                self.offset(balance).tainted(self.path.pin(a.shadow))
            }
            CALL | CALLCODE | DELEGATECALL | STATICCALL | CREATE | CREATE2 => {
                self.prepare_call(opcode, operands)
            }
            _ => Shadow::STATE.tainted(self.pin(operands)),
        }
    }

    /// The shadow of a result that equals `shadow` up to a constant.
    fn offset(&mut self, shadow: Shadow) -> Shadow {
        self.frame.pending = Some(Pending::Offset);
        shadow.tainted(Taint::STATE)
    }

    fn pure(&mut self, opcode: u8, operands: &[Word]) -> Shadow {
        let taint = operands.iter().fold(Taint::default(), |taint, word| taint | word.shadow.taint);
        if operands.iter().all(|word| word.shadow.term.is_none()) {
            return Shadow::concrete(taint);
        }
        if self.path.has_room() {
            let terms = &mut self.path.terms;
            let operands = [0, 1, 2].map(|depth| operands[depth].term(terms));
            if let Some(term) = arithmetic::result(terms, opcode, operands) {
                return Shadow::of(terms, term, taint);
            }
        }
        Shadow::concrete(self.pin(operands))
    }

    /// Constant hashes become terms too, so that their preimages are known.
    fn hash(&mut self, memory: &[u8], operands: &[Word]) -> Shadow {
        let (range, mut taint) = (span(&operands[0], &operands[1]), self.pin(operands));
        if range.len() > MAX_HASHED_BYTES || !self.path.has_room() {
            let preimage = self.frame.memory.slice(range, taint);
            return Shadow::concrete(self.pin_bytes(&preimage));
        }
        let terms = &mut self.path.terms;
        let mut words = Vec::new();
        for start in range.clone().step_by(32) {
            let word = self.frame.memory.load(terms, memory, start..range.end.min(start + 32));
            taint = taint | word.shadow.taint;
            words.push(word.term(terms));
        }
        let hash = terms.apply(Op::Keccak(range.len() as u16), &words);
        Shadow::of(terms, hash, taint)
    }

    /// An instruction without a result.
    fn perform(&mut self, opcode: u8, operands: &[Word]) {
        let (a, b, c) = (operands[0], operands[1], operands[2]);
        match opcode {
            JUMPI => {
                self.path.pin(a.shadow);
                if let Some(condition) = b.shadow.term {
                    let is_zero = self.path.terms.is_zero(condition);
                    let holds = self.path.terms.is_unchanged(is_zero);
                    self.path.require(holds, b.shadow.taint);
                }
            }
            MSTORE | MSTORE8 => {
                let taint = self.pin_destination(&[a]);
                self.frame.memory.store(
                    a.size(),
                    b.shadow.tainted(taint),
                    if opcode == MSTORE { 0..32 } else { 31..32 },
                );
            }
            CALLDATACOPY | RETURNDATACOPY | MCOPY => {
                let taint = self.pin_destination(&[a, c]) | self.path.pin(b.shadow);
                let source = match opcode {
                    CALLDATACOPY => &self.frame.calldata,
                    RETURNDATACOPY => &self.frame.return_data,
                    _ => &self.frame.memory,
                };
                let copied = source.slice(span(&b, &c), taint);
                self.frame.memory.paste(span(&a, &c), &copied);
            }
            CODECOPY | EXTCODECOPY => {
                let (offset, size) = if opcode == CODECOPY { (a, c) } else { (b, operands[3]) };
                let taint = self.pin_destination(&[offset, size]) | self.pin(operands);
                self.frame.memory.fill(span(&offset, &size), taint | Taint::STATE);
            }
            SSTORE | TSTORE => {
                if opcode == SSTORE {
                    self.path.note_write(self.frame.address, a.shadow);
                }
                self.path.pin(a.shadow);
                let place = self.place(opcode, a.value);
                self.storage.write(&mut self.path.terms, place, a, b);
            }
            RETURN | REVERT => {
                let taint = self.pin(operands);
                self.frame.output = self.frame.memory.slice(span(&a, &b), taint);
            }
            SELFDESTRUCT => {
                let balance = self.storage.get(Place::Balance(self.frame.address));
                if (self.pin(operands) | balance.taint).has_any(Taint::INEXACT) || balance.term.is_some() {
                    self.storage.blur();
                }
            }
            _ => _ = self.pin(operands),
        }
    }
}
