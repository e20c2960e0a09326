//! Emits Cranelift instructions for limbs and flags, folding what is known.

use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I8, I64};
use cranelift_codegen::ir::{
    AbiParam, Block, BlockArg, Function, Inst, InstBuilder, MemFlagsData, Signature,
};
use cranelift_codegen::ir::{StackSlot, StackSlotData, StackSlotKind, Type, Value};

use super::value::{Flag, Limb, Limbs, Word, ZERO, stored};

/// Unaligned, and never out of bounds.
pub(super) const ACCESS: MemFlagsData = MemFlagsData::new().with_notrap();

/// The most operands of any instruction.
const SCRATCH_WORDS: u32 = 7;

pub(super) struct Builder<'f> {
    pub cursor: FuncCursor<'f>,
    /// Whether new blocks are rarely run.
    pub is_cold: bool,
    scratch: StackSlot,
}

impl<'f> Builder<'f> {
    pub(super) fn new(function: &'f mut Function) -> Self {
        let scratch = StackSlotData::new(StackSlotKind::ExplicitSlot, 32 * SCRATCH_WORDS, 4);
        let scratch = function.create_sized_stack_slot(scratch);
        Self { cursor: FuncCursor::new(function), is_cold: false, scratch }
    }

    pub(super) fn ins(&mut self) -> impl InstBuilder<'_> {
        self.cursor.ins()
    }

    pub(super) fn block(&mut self, is_cold: bool) -> Block {
        let block = self.cursor.func.dfg.make_block();
        self.cursor.func.layout.append_block(block);
        if is_cold || self.is_cold {
            self.cursor.func.layout.set_cold(block);
        }
        block
    }

    pub(super) fn parameter(&mut self, block: Block, kind: Type) -> Value {
        self.cursor.func.dfg.append_block_param(block, kind)
    }

    pub(super) fn current(&self) -> Block {
        self.cursor.current_block().expect("the cursor is in a block")
    }

    pub(super) fn enter(&mut self, block: Block) {
        self.cursor.goto_bottom(block);
    }

    pub(super) fn jump(&mut self, block: Block, arguments: &[Limb]) {
        let arguments: Vec<BlockArg> = arguments.iter().map(|&limb| self.value(limb).into()).collect();
        self.ins().jump(block, &arguments);
    }

    pub(super) fn branch(&mut self, flag: Flag, if_true: Block, if_false: Block) {
        match flag {
            Flag::Known(holds) => self.ins().jump(if holds { if_true } else { if_false }, &[]),
            Flag::Computed { value, negated: false } => self.ins().brif(value, if_true, &[], if_false, &[]),
            Flag::Computed { value, negated: true } => self.ins().brif(value, if_false, &[], if_true, &[]),
        };
    }

    /// Goes on only if `flag` holds, and else goes to `otherwise`.
    pub(super) fn require(&mut self, flag: Flag, otherwise: Block) {
        if flag != Flag::Known(true) {
            let next = self.block(false);
            self.branch(flag, next, otherwise);
            self.enter(next);
        }
    }

    /// `usual` if `flag` holds, and else what `rare` computes.
    pub(super) fn unless(
        &mut self,
        flag: Flag,
        usual: Limbs,
        rare: impl FnOnce(&mut Self) -> Limbs,
    ) -> Limbs {
        if let Flag::Known(holds) = flag {
            return if holds { usual } else { rare(self) };
        }
        let (aside, after) = (self.block(true), self.block(false));
        self.require(flag, aside);
        self.jump(after, &usual);
        self.enter(aside);
        let limbs = rare(self);
        self.jump(after, &limbs);
        self.enter(after);
        std::array::from_fn(|_| self.parameter(after, I64).into())
    }

    pub(super) fn call(&mut self, function: *const (), arguments: &[Value], result: Type) -> Value {
        let call = self.call_with_results(function, arguments, &[result]);
        self.cursor.func.dfg.first_result(call)
    }

    pub(super) fn call_with_results(
        &mut self,
        function: *const (),
        arguments: &[Value],
        results: &[Type],
    ) -> Inst {
        let mut signature = Signature::new(self.cursor.func.signature.call_conv);
        signature.params.resize(arguments.len(), AbiParam::new(I64));
        signature.returns.extend(results.iter().copied().map(AbiParam::new));
        let known = self.cursor.func.dfg.signatures.iter().find(|(_, known)| **known == signature);
        let signature =
            known.map(|(id, _)| id).unwrap_or_else(|| self.cursor.func.import_signature(signature));
        let address = self.number(function.expose_provenance() as u64);
        self.ins().call_indirect(signature, address, arguments)
    }

    /// Lays out words for a helper, and gives their address. Of `quantities`, a bit for each word from the
    /// last, only one saturated limb is written.
    pub(super) fn pass(&mut self, words: &[Word], quantities: u8) -> Value {
        for (index, word) in words.iter().enumerate() {
            let base = self.scratch();
            if quantities >> (words.len() - 1 - index) & 1 == 1 {
                let quantity = self.saturate(word);
                self.store(quantity, base, 32 * index);
            } else {
                self.store_limbs(word.limbs, base, 32 * index);
            }
        }
        self.scratch()
    }

    /// The word that a helper left in place of its first operand.
    pub(super) fn result(&mut self, width: usize) -> Limbs {
        let base = self.scratch();
        self.load_limbs(stored(base, 0, false), width)
    }

    fn scratch(&mut self) -> Value {
        let slot = self.scratch;
        self.ins().stack_addr(I64, slot, 0)
    }

    pub(super) fn number(&mut self, value: u64) -> Value {
        self.ins().iconst(I64, value as i64)
    }

    pub(super) fn load(&mut self, base: Value, offset: usize) -> Value {
        self.ins().load(I64, ACCESS, base, offset as i32)
    }

    pub(super) fn store(&mut self, limb: impl Into<Limb>, base: Value, offset: usize) {
        let value = self.value(limb.into());
        self.ins().store(ACCESS, value, base, offset as i32);
    }

    /// Reads the low `width` limbs now, because their memory is about to change.
    pub(super) fn load_limbs(&mut self, limbs: Limbs, width: usize) -> Limbs {
        std::array::from_fn(|index| match limbs[index] {
            _ if index >= width => ZERO,
            limb @ Limb::Stored { .. } => self.value(limb).into(),
            limb => limb,
        })
    }

    pub(super) fn store_limbs(&mut self, limbs: Limbs, base: Value, offset: usize) {
        let mut previous = None;
        for (index, limb) in limbs.into_iter().enumerate() {
            let value = match previous {
                Some((same, value)) if same == limb => value,
                _ => self.value(limb),
            };
            previous = Some((limb, value));
            self.store(value, base, offset + 8 * index);
        }
    }

    pub(super) fn value(&mut self, limb: Limb) -> Value {
        match limb {
            Limb::Constant(value) => self.number(value),
            Limb::Value(value) => value,
            Limb::Flag(flag) => {
                let byte = self.byte(flag);
                self.ins().uextend(I64, byte)
            }
            Limb::Stored { base, offset, big_endian } => {
                let value = self.ins().load(I64, ACCESS, base, offset);
                if big_endian { self.ins().bswap(value) } else { value }
            }
        }
    }

    fn byte(&mut self, flag: Flag) -> Value {
        match flag {
            Flag::Known(holds) => self.ins().iconst(I8, i64::from(holds)),
            Flag::Computed { value, negated: false } => value,
            Flag::Computed { value, negated: true } => self.ins().bxor_imm_u(value, 1),
        }
    }

    pub(super) fn swap_bytes(&mut self, limb: Limb) -> Limb {
        match limb {
            Limb::Constant(value) => Limb::Constant(value.swap_bytes()),
            Limb::Stored { base, offset, big_endian } => {
                Limb::Stored { base, offset, big_endian: !big_endian }
            }
            _ => {
                let value = self.value(limb);
                self.ins().bswap(value).into()
            }
        }
    }

    pub(super) fn binary(
        &mut self,
        a: Limb,
        b: Limb,
        emit: impl FnOnce(&mut Self, Value, Value) -> Value,
    ) -> Value {
        let (a, b) = (self.value(a), self.value(b));
        emit(self, a, b)
    }

    pub(super) fn compare(&mut self, condition: IntCC, a: Limb, b: Limb) -> Flag {
        self.binary(a, b, |this, a, b| this.ins().icmp(condition, a, b)).into()
    }

    pub(super) fn both(&mut self, a: Flag, b: Flag) -> Flag {
        match (a, b) {
            (Flag::Known(holds), other) | (other, Flag::Known(holds)) => {
                if holds {
                    other
                } else {
                    Flag::Known(false)
                }
            }
            (Flag::Computed { value: a, negated: true }, Flag::Computed { value: b, negated: true }) => {
                !Flag::from(self.ins().bor(a, b))
            }
            _ => {
                let (a, b) = (self.byte(a), self.byte(b));
                self.ins().band(a, b).into()
            }
        }
    }

    pub(super) fn and(&mut self, a: Limb, b: Limb) -> Limb {
        match (a, b) {
            (Limb::Constant(a), Limb::Constant(b)) => Limb::Constant(a & b),
            (ZERO, _) | (_, ZERO) => ZERO,
            (Limb::Constant(u64::MAX), other) | (other, Limb::Constant(u64::MAX)) => other,
            (Limb::Flag(a), Limb::Flag(b)) => self.both(a, b).into(),
            _ => self.binary(a, b, |this, a, b| this.ins().band(a, b)).into(),
        }
    }

    pub(super) fn or(&mut self, a: Limb, b: Limb) -> Limb {
        match (a, b) {
            (Limb::Constant(a), Limb::Constant(b)) => Limb::Constant(a | b),
            (ZERO, other) | (other, ZERO) => other,
            (Limb::Flag(a), Limb::Flag(b)) => (!self.both(!a, !b)).into(),
            _ if a == b => a,
            _ => self.binary(a, b, |this, a, b| this.ins().bor(a, b)).into(),
        }
    }

    pub(super) fn xor(&mut self, a: Limb, b: Limb) -> Limb {
        match (a, b) {
            (Limb::Constant(a), Limb::Constant(b)) => Limb::Constant(a ^ b),
            (ZERO, other) | (other, ZERO) => other,
            _ if a == b => ZERO,
            _ => self.binary(a, b, |this, a, b| this.ins().bxor(a, b)).into(),
        }
    }

    /// Shifts left, or right for a negative count. Counts lie between -64 and 64.
    pub(super) fn shift(&mut self, limb: Limb, count: i64) -> Limb {
        match (limb, count) {
            (_, 0) => limb,
            (_, 64 | -64) => ZERO,
            (Limb::Constant(value), _) => {
                Limb::Constant(if count > 0 { value << count } else { value >> -count })
            }
            _ => {
                let value = self.value(limb);
                if count > 0 {
                    self.ins().ishl_imm_u(value, count)
                } else {
                    self.ins().ushr_imm_u(value, -count)
                }
                .into()
            }
        }
    }

    /// Shifts right, copying the top bit.
    pub(super) fn shift_signed(&mut self, limb: Limb, count: i64) -> Limb {
        if let Limb::Constant(value) = limb {
            return Limb::Constant((value as i64 >> count) as u64);
        }
        let value = self.value(limb);
        self.ins().sshr_imm_u(value, count).into()
    }

    pub(super) fn all_zero(&mut self, limbs: &[Limb]) -> Flag {
        if limbs.iter().any(|limb| matches!(limb, Limb::Constant(1..))) {
            return Flag::Known(false);
        }
        match limbs.iter().fold(ZERO, |any, &limb| self.or(any, limb)) {
            ZERO => Flag::Known(true),
            Limb::Flag(flag) => !flag,
            any => self.compare(IntCC::Equal, any, ZERO),
        }
    }

    /// The word if it fits 64 bits, and else some number beyond any offset.
    pub(super) fn saturate(&mut self, word: &Word) -> Limb {
        let fits = self.all_zero(&word.limbs[1..]);
        let excess = self.shift((!fits).into(), 63);
        self.or(word.limbs[0], excess)
    }

    /// Two limbs as one 128-bit value.
    pub(super) fn pair(&mut self, low: Limb, high: Limb) -> Value {
        self.binary(low, high, |this, low, high| this.ins().iconcat(low, high))
    }

    pub(super) fn split(&mut self, pair: Value) -> [Limb; 2] {
        <[Value; 2]>::from(self.ins().isplit(pair)).map(Limb::from)
    }
}
