//! Instructions that read the frame or the environment, or that need the host.

use std::mem::offset_of;

use cranelift_codegen::ir::types::{I8, I64};
use cranelift_codegen::ir::{InstBuilder, Value};
use revm::bytecode::opcode::*;

use super::Lowering;
use super::memory::SIZE_BITS;
use super::value::{Limb, Word, ones, stored};
use crate::{Environment, Frame, Status, quantity_operands};

/// The most bits that an instruction's result can have.
fn result_bits(opcode: u8) -> usize {
    match opcode {
        CALL | CALLCODE | DELEGATECALL | STATICCALL => 1,
        EXTCODESIZE | TIMESTAMP | NUMBER | GASLIMIT | CHAINID | BASEFEE => 64,
        ADDRESS | CALLER | ORIGIN | COINBASE | CREATE | CREATE2 => 160,
        _ => 256,
    }
}

impl Lowering<'_, '_> {
    /// Any instruction that is not pure and does not end its block. Its operands are still on the stack.
    pub(super) fn interact(&mut self, opcode: u8) -> Option<Word> {
        let frame = self.registers.frame;
        let frame_word = |offset| Word::up_to(stored(frame, offset, false), ones(result_bits(opcode)));
        match opcode {
            ADDRESS => Some(frame_word(offset_of!(Frame, address))),
            CALLER => Some(frame_word(offset_of!(Frame, caller))),
            CALLVALUE => Some(frame_word(offset_of!(Frame, value))),
            CALLDATASIZE => Some(self.calldata_size()),
            CALLDATALOAD => Some(self.load_calldata(&self.peek(0))),
            CODESIZE => Some(Word::number(self.plan.program.code().len())),
            RETURNDATASIZE => {
                Some(Word::narrow(self.builder.load(frame, offset_of!(Frame, return_data_size)), SIZE_BITS))
            }
            MLOAD => Some(self.load_memory(&self.peek(0))),
            MSTORE => {
                self.store_memory(&self.peek(0), &self.peek(1));
                None
            }
            MSTORE8 => {
                self.store_byte(&self.peek(0), &self.peek(1));
                None
            }
            MSIZE => {
                let words = self.memory_words();
                Some(Word::narrow(self.builder.shift(words.into(), 5), SIZE_BITS))
            }
            GAS => Some(Word::narrow(self.gas_left(), 64)),
            KECCAK256 => self.hash(&self.peek(0), &self.peek(1)),
            SLOAD => Some(self.load_slot(&self.peek(0))),
            _ => match Environment::index(opcode) {
                Some(index) => Some(self.environment_word(index, result_bits(opcode))),
                None => self.ask_host(opcode),
            },
        }
    }

    fn environment_word(&mut self, index: usize, bits: usize) -> Word {
        let environment = self.builder.load(self.registers.frame, offset_of!(Frame, environment));
        let limbs = stored(environment, offset_of!(Environment, words) + 32 * index, false);
        Word::up_to(self.builder.load_limbs(limbs, bits.div_ceil(64)), ones(bits))
    }

    fn memory_words(&mut self) -> Value {
        self.settle();
        let size = self.builder.load(self.registers.frame, offset_of!(Frame, memory_size));
        let rounded = self.builder.ins().iadd_imm_u(size, 31);
        self.builder.ins().ushr_imm_u(rounded, 5)
    }

    /// [`Frame::gas_left`], inline because every call starts with it.
    fn gas_left(&mut self) -> Value {
        let words = self.memory_words();
        let builder = &mut self.builder;
        let per_word = builder.ins().iadd_imm_u(words, 3 * 512);
        let scaled = builder.ins().imul(per_word, words);
        let cost = builder.ins().ushr_imm_u(scaled, 9);
        let gas = builder.load(self.registers.frame, offset_of!(Frame, gas));
        builder.ins().isub(gas, cost)
    }

    /// A slot that was already read or written is warm, so reading it again has only its static cost.
    fn load_slot(&mut self, key: &Word) -> Word {
        if let Some(word) = self.facts.slots.get(&key.limbs) {
            return word;
        }
        let [a, b, c, d] = key.limbs.map(|limb| self.builder.value(limb));
        let helper = self.target.helpers.load_slot as *const ();
        let address = self.builder.call(helper, &[self.registers.frame, a, b, c, d], I64);
        let word = Word::any(self.builder.load_limbs(stored(address, 0, false), 4));
        self.facts.slots.insert(key.limbs, word);
        word
    }

    pub(super) fn ask_host(&mut self, opcode: u8) -> Option<Word> {
        let signal = self.call_host(opcode);
        let next = self.builder.block(false);
        self.builder.ins().brif(signal, self.epilogue, &[signal.into()], next, &[]);
        self.builder.enter(next);
        self.forget_what_changes(opcode);
        let bits = result_bits(opcode);
        let has_result = self.target.opcodes[usize::from(opcode)].outputs > 0;
        has_result.then(|| Word::up_to(self.builder.result(bits.div_ceil(64)), ones(bits)))
    }

    fn call_host(&mut self, opcode: u8) -> Value {
        self.settle();
        let inputs = usize::from(self.target.opcodes[usize::from(opcode)].inputs);
        let operands = self
            .builder
            .pass(&self.facts.stack[self.facts.stack.len() - inputs..], quantity_operands(opcode));
        let helper =
            self.target.helpers.operations[usize::from(opcode)].expect("the host has every other opcode");
        self.builder.call(helper as *const (), &[self.registers.frame, operands], I8)
    }

    fn forget_what_changes(&mut self, opcode: u8) {
        let written = match opcode {
            CALLDATACOPY | CODECOPY | RETURNDATACOPY | MCOPY => Some((0, 2)),
            EXTCODECOPY => Some((1, 3)),
            DELEGATECALL | STATICCALL => Some((4, 5)),
            CALL | CALLCODE => Some((5, 6)),
            _ => None,
        };
        if let Some((offset, size)) = written {
            self.facts.overwrite(&self.peek(offset), &self.peek(size));
        }
        match opcode {
            CALL | CALLCODE | DELEGATECALL | CREATE | CREATE2 => self.facts.slots.clear(),
            SSTORE => {
                let (key, value) = (self.peek(0).limbs, self.peek(1));
                let differ = |pair| matches!(pair, (Limb::Constant(a), Limb::Constant(b)) if a != b);
                self.facts.slots.retain(|other| key.into_iter().zip(*other).any(differ));
                self.facts.slots.insert(key, value);
            }
            _ => {}
        }
    }

    /// `RETURN`, `REVERT` or `SELFDESTRUCT`.
    pub(super) fn end_with_operands(&mut self, opcode: u8) {
        let fixed_output = match (opcode != SELFDESTRUCT).then(|| self.peek(1).as_usize()).flatten() {
            Some(0) => Some((0, 0)),
            Some(size) => self.fixed_range(&self.peek(0), size).map(|offset| (offset, size as u64)),
            None => None,
        };
        if let Some((offset, size)) = fixed_output {
            if size > 0 {
                self.builder.store(
                    Limb::Constant(offset),
                    self.registers.frame,
                    offset_of!(Frame, output_offset),
                );
                self.builder.store(
                    Limb::Constant(size),
                    self.registers.frame,
                    offset_of!(Frame, output_size),
                );
            }
            self.end(if opcode == RETURN { Status::Success } else { Status::Revert }.into());
        } else {
            let signal = self.call_host(opcode);
            self.builder.ins().return_(&[signal]);
        }
    }
}
