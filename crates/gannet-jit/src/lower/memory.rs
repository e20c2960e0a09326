//! Memory, calldata and hashing.

use std::mem::offset_of;

use alloy_primitives::{U256, keccak256};
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{InstBuilder, Value};
use revm::bytecode::opcode::KECCAK256;

use super::Lowering;
use super::builder::ACCESS;
use super::value::{Limb, Word, stored};
use crate::{Frame, MAX_MEMORY_LIMIT, MIN_MEMORY_LIMIT};

/// Enough bits for the size of memory, and so of any data that has passed through it.
pub(super) const SIZE_BITS: usize = MAX_MEMORY_LIMIT.ilog2() as usize + 1;

impl Lowering<'_, '_> {
    /// The offset of an access that needs no check, with memory grown over it.
    pub(super) fn fixed_range(&mut self, offset: &Word, size: usize) -> Option<u64> {
        let offset =
            offset.as_usize().filter(|offset| offset.saturating_add(size) <= MIN_MEMORY_LIMIT as usize)?;
        self.facts.memory_size = self.facts.memory_size.max((offset + size) as u64);
        Some(offset as u64)
    }

    /// Grows memory over an access of up to 32 bytes, and gives its address as a base and a displacement.
    fn address(&mut self, offset: &Word, size: usize) -> (Value, usize) {
        if let Some(offset) = self.fixed_range(offset, size) {
            return (self.registers.memory, offset as usize);
        }
        if offset.max >= U256::from(MIN_MEMORY_LIMIT) {
            let limit = self.frame_number(offset_of!(Frame, memory_limit), SIZE_BITS);
            let is_affordable = self.builder.less(offset, &limit);
            self.builder.require(is_affordable, self.out_of_gas);
            self.facts.refine(offset, offset.within(U256::ZERO, limit.max));
        }
        let start = self.builder.value(offset.limbs[0]);
        let end = self.builder.ins().iadd_imm_u(start, size as i64);
        self.grow_memory(end);
        (self.builder.ins().iadd(self.registers.memory, start), 0)
    }

    fn grow_memory(&mut self, end: Value) {
        let old = self.builder.load(self.registers.frame, offset_of!(Frame, memory_size));
        let new = self.builder.ins().umax(old, end);
        self.builder.store(new, self.registers.frame, offset_of!(Frame, memory_size));
    }

    pub(super) fn record_memory_size(&mut self) {
        if self.facts.memory_size > self.facts.recorded_memory_size {
            self.facts.recorded_memory_size = self.facts.memory_size;
            let end = self.builder.number(self.facts.memory_size);
            self.grow_memory(end);
        }
    }

    pub(super) fn load_memory(&mut self, offset: &Word) -> Word {
        let fixed = self.fixed_range(offset, 32);
        if let Some(word) = fixed.and_then(|offset| self.facts.memory_word(offset)) {
            return word;
        }
        let (base, displacement) = self.address(offset, 32);
        let word = Word::any(self.builder.load_limbs(stored(base, displacement, true), 4));
        fixed.inspect(|&offset| self.facts.remember_memory_word(offset, word));
        word
    }

    pub(super) fn store_memory(&mut self, offset: &Word, word: &Word) {
        let (base, displacement) = self.address(offset, 32);
        let bytes = std::array::from_fn(|index| self.builder.swap_bytes(word.limbs[3 - index]));
        self.builder.store_limbs(bytes, base, displacement);
        self.facts.overwrite(offset, &Word::number(32));
        self.fixed_range(offset, 32).inspect(|&offset| self.facts.remember_memory_word(offset, *word));
    }

    pub(super) fn store_byte(&mut self, offset: &Word, word: &Word) {
        let (base, displacement) = self.address(offset, 1);
        let value = self.builder.value(word.limbs[0]);
        self.builder.ins().istore8(ACCESS, value, base, displacement as i32);
        self.facts.overwrite(offset, &Word::number(1));
    }

    pub(super) fn calldata_size(&self) -> Word {
        let min = if self.plan.start.selector.is_some() { 4 } else { 0 };
        self.frame_number(offset_of!(Frame, calldata_size), 48).within(U256::from(min), U256::MAX)
    }

    /// Calldata is padded, so a read beyond it is a read at its end.
    pub(super) fn load_calldata(&mut self, offset: &Word) -> Word {
        let size = self.calldata_size();
        let base = self.builder.load(self.registers.frame, offset_of!(Frame, calldata));
        if let Some(offset) = offset.as_usize().filter(|_| offset.max <= size.min) {
            return Word::any(stored(base, offset, true));
        }
        let start = self.builder.saturate(offset);
        let start =
            self.builder.binary(start, size.limbs[0], |builder, start, size| builder.ins().umin(start, size));
        Word::any(stored(self.builder.ins().iadd(base, start), 0, true))
    }

    /// Hashes of one or two words in scratch memory locate mappings and arrays, and are often repeated.
    pub(super) fn hash(&mut self, offset: &Word, size: &Word) -> Option<Word> {
        let size = size.as_usize().filter(|size| matches!(size, 32 | 64));
        let Some((size, offset)) = size.and_then(|size| Some((size, self.fixed_range(offset, size)?))) else {
            return self.ask_host(KECCAK256);
        };
        self.facts.unpaid_gas += self.target.prices.keccak256_cost(size);
        let words: Option<Vec<Word>> =
            (offset..offset + size as u64).step_by(32).map(|offset| self.facts.memory_word(offset)).collect();
        let constants = |words: &Vec<Word>| words.iter().map(Word::as_constant).collect::<Option<Vec<_>>>();
        if let Some(constants) = words.as_ref().and_then(constants) {
            let bytes: Vec<u8> = constants.iter().flat_map(U256::to_be_bytes::<32>).collect();
            return Some(Word::constant(keccak256(bytes).into()));
        }
        let key = words
            .and_then(|words| <[Word; 2]>::try_from(words).ok())
            .map(|words| words.map(|word| word.limbs));
        if let Some(hash) = key.and_then(|key| self.facts.hashes.get(&key)) {
            return Some(hash);
        }
        let data = self.builder.ins().iadd_imm_u(self.registers.memory, offset as i64);
        let arguments = [self.registers.frame, data, self.builder.value(Limb::Constant(size as u64))];
        let address = self.builder.call(self.target.helpers.hash as *const (), &arguments, I64);
        let hash = Word::any(self.builder.load_limbs(stored(address, 0, false), 4));
        key.inspect(|&key| self.facts.hashes.insert(key, hash));
        Some(hash)
    }
}
