//! Arithmetic on words, in no more limbs than their ranges need.

use alloy_primitives::U256;
use cranelift_codegen::ir::InstBuilder;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I64, I128};
use revm::bytecode::opcode::*;

use super::builder::Builder;
use super::value::{Flag, Limb, Limbs, Word, ZERO};
use crate::{Arithmetic, evaluate};

/// Multiplications with more partial products than this go to a helper.
const INLINE_PRODUCTS: usize = 4;

impl Builder<'_> {
    /// A pure instruction other than a comparison. `a` is the top of the stack.
    pub(super) fn compute(&mut self, opcode: u8, [a, b, c]: &[Word; 3]) -> Word {
        let count = a.as_constant().map(|count| count.saturating_to::<usize>().min(256));
        match (opcode, count) {
            (ADD, _) => self.add(a, b),
            (SUB, _) => self.subtract(a, b),
            (MUL, _) => self.multiply(a, b),
            (DIV | MOD, _) => self.divide(opcode, a, b),
            (SDIV, _) if !(a.max | b.max).bit(255) => self.divide(DIV, a, b),
            (SMOD, _) if !(a.max | b.max).bit(255) => self.divide(MOD, a, b),
            (ISZERO, _) => self.equal(a, &Word::ZERO).into(),
            (AND, _) => self.and_words(a, b),
            (OR, _) => self.or_words(a, b),
            (XOR, _) => self.xor_words(a, b),
            (NOT, _) => self.not_word(a),
            (SHL, Some(bits)) => self.shift_left(b, bits),
            (SHR, Some(bits)) => self.shift_right(b, bits),
            (SAR, Some(bits)) => self.shift_right_signed(b, bits),
            (SIGNEXTEND, Some(byte)) => self.extend_sign(b, 8 * byte + 8),
            (BYTE, Some(32..)) => Word::ZERO,
            (BYTE, Some(index)) => {
                let shifted = self.shift_right(b, 248 - 8 * index);
                self.and_words(&shifted, &Word::number(0xff))
            }
            (SHR, None) => self.in_helper(opcode, &[*a, *b], b.max),
            (BYTE, None) => self.in_helper(opcode, &[*a, *b], U256::from(0xff)),
            (CLZ, _) => self.in_helper(opcode, &[*a], U256::from(256)),
            (ADDMOD | MULMOD, _) => self.in_helper(opcode, &[*a, *b, *c], c.max),
            _ => self.in_helper(opcode, &[*a, *b], U256::MAX),
        }
    }

    fn in_helper(&mut self, opcode: u8, operands: &[Word], max: U256) -> Word {
        let operands = self.pass(operands, 0);
        self.call_with_results(helper(opcode), &[operands], &[]);
        Word::up_to(self.result(max.bit_len().div_ceil(64)), max)
    }

    pub(super) fn add(&mut self, a: &Word, b: &Word) -> Word {
        if a.max.is_zero() || b.max.is_zero() {
            return if a.max.is_zero() { *b } else { *a };
        }
        let (min, max) = range(a.min.overflowing_add(b.min), a.max.overflowing_add(b.max));
        Word::new(self.ripple(ADD, a.limbs, b.limbs, max.bit_len().div_ceil(64)), min, max)
    }

    fn subtract(&mut self, a: &Word, b: &Word) -> Word {
        if b.max.is_zero() || a.limbs == b.limbs {
            return if b.max.is_zero() { *a } else { Word::ZERO };
        }
        let (min, max) = range(a.min.overflowing_sub(b.max), a.max.overflowing_sub(b.min));
        let (width, operand_width) = (max.bit_len().div_ceil(64), a.width().max(b.width()));
        let mut limbs = self.ripple(SUB, a.limbs, b.limbs, width.min(operand_width + 1));
        if operand_width + 1 < width {
            // Above the operands there is only the borrow.
            let borrow = limbs[operand_width];
            limbs[operand_width..].fill(borrow);
        }
        Word::new(limbs, min, max)
    }

    /// The low `width` limbs of a sum or difference, in 128-bit steps so that the carry stays in the flags.
    fn ripple(&mut self, opcode: u8, a: Limbs, b: Limbs, width: usize) -> Limbs {
        let step =
            |this: &mut Self, a, b| if opcode == ADD { this.ins().iadd(a, b) } else { this.ins().isub(a, b) };
        if width <= 1 {
            return [self.binary(a[0], b[0], step).into(), ZERO, ZERO, ZERO];
        }
        let (low_a, low_b) = (self.pair(a[0], a[1]), self.pair(b[0], b[1]));
        if width == 2 {
            let low = step(self, low_a, low_b);
            let [first, second] = self.split(low);
            return [first, second, ZERO, ZERO];
        }
        let (low, carry) = if opcode == ADD {
            self.ins().uadd_overflow(low_a, low_b)
        } else {
            self.ins().usub_overflow(low_a, low_b)
        };
        let mut high = self.pair(a[2], a[3]);
        if b[2..] != [ZERO; 2] {
            let high_b = self.pair(b[2], b[3]);
            high = step(self, high, high_b);
        }
        let carry = self.ins().uextend(I128, carry);
        let high = step(self, high, carry);
        let ([first, second], [third, fourth]) = (self.split(low), self.split(high));
        [first, second, third, fourth]
    }

    fn multiply(&mut self, a: &Word, b: &Word) -> Word {
        for (factor, other) in [(a, b), (b, a)] {
            if let Some(bits) = exponent_of_two(factor) {
                return self.shift_left(other, bits);
            }
        }
        let (min, max) = a.max.checked_mul(b.max).map_or((U256::ZERO, U256::MAX), |max| (a.min * b.min, max));
        if a.width() * b.width() > INLINE_PRODUCTS {
            return self.in_helper(MUL, &[*a, *b], max).within(min, max);
        }
        let width = max.bit_len().div_ceil(64);
        let (long, short) = if a.width() < b.width() { (b, a) } else { (a, b) };
        let mut product = [ZERO; 4];
        for (row, &factor) in short.limbs[..short.width()].iter().enumerate() {
            let mut carry = ZERO;
            for (sum, limb) in product[..width].iter_mut().skip(row).zip(long.limbs) {
                [*sum, carry] = self.multiply_add(limb, factor, [*sum, carry]);
            }
        }
        Word::new(product, min, max)
    }

    /// `a * b` plus two limbs, which always fits two limbs. Cranelift drops a high limb that goes unused.
    fn multiply_add(&mut self, a: Limb, b: Limb, addends: [Limb; 2]) -> [Limb; 2] {
        let mut sum = [ZERO; 2];
        if a != ZERO && b != ZERO {
            let (a, b) = (self.value(a), self.value(b));
            sum = [self.ins().imul(a, b).into(), self.ins().umulhi(a, b).into()];
        }
        for addend in addends.into_iter().filter(|&addend| addend != ZERO) {
            sum = if sum == [ZERO; 2] {
                [addend, ZERO]
            } else {
                let [low, high, ..] =
                    self.ripple(ADD, [sum[0], sum[1], ZERO, ZERO], [addend, ZERO, ZERO, ZERO], 2);
                [low, high]
            };
        }
        sum
    }

    fn divide(&mut self, opcode: u8, a: &Word, b: &Word) -> Word {
        match (opcode, exponent_of_two(b)) {
            _ if a.max < b.min => return if opcode == DIV { Word::ZERO } else { *a },
            (DIV, Some(bits)) => return self.shift_right(a, bits),
            (_, Some(_)) => return self.and_words(a, &Word::constant(b.max - U256::ONE)),
            _ => {}
        }
        let max = if opcode == DIV {
            a.max / b.min.max(U256::ONE)
        } else {
            a.max.min(b.max.saturating_sub(U256::ONE))
        };
        if a.width() > 1 || b.width() > 1 {
            return self.in_helper(opcode, &[*a, *b], max);
        }
        // Dividing zero by one gives the EVM's answer for a zero divisor.
        let is_zero = self.equal(b, &Word::ZERO);
        let (dividend, divisor) = (self.zero_if(is_zero, a).limbs[0], self.or(b.limbs[0], is_zero.into()));
        let result = self.binary(dividend, divisor, |this, a, b| {
            if opcode == DIV { this.ins().udiv(a, b) } else { this.ins().urem(a, b) }
        });
        Word::up_to([result.into(), ZERO, ZERO, ZERO], max)
    }

    /// `a * b / a`, which is how Solidity checks a product. It is `b` unless the factors are wide.
    pub(super) fn undo_product(&mut self, product: &Word, a: &Word, b: &Word) -> Word {
        let is_zero = self.equal(a, &Word::ZERO);
        let exact = self.zero_if(is_zero, b);
        let fits = match a.max.checked_mul(b.max) {
            Some(_) => Flag::Known(true),
            None => self.all_zero(&[a.limbs[2], a.limbs[3], b.limbs[2], b.limbs[3]]),
        };
        Word::up_to(self.unless(fits, exact.limbs, |this| this.divide(DIV, product, a).limbs), b.max)
    }

    fn zero_if(&mut self, flag: Flag, word: &Word) -> Word {
        if let Flag::Known(holds) = flag {
            return if holds { Word::ZERO } else { *word };
        }
        let flag = self.value(flag.into());
        let mask = self.ins().iadd_imm_s(flag, -1).into();
        Word::up_to(word.limbs.map(|limb| self.and(limb, mask)), word.max)
    }

    /// Whether a source-level operation leaves its type.
    pub(super) fn wraps(&mut self, arithmetic: Arithmetic, a: &Word, b: &Word) -> Flag {
        match (arithmetic.opcode, arithmetic.bits, arithmetic.signed) {
            (ADD, 256, false) => {
                let room = self.not_word(a);
                self.less(&room, b)
            }
            (SUB, 256, false) => self.less(a, b),
            (MUL, 256, false) if a.max.checked_mul(b.max).is_some() => Flag::Known(false),
            _ => {
                let operands = self.pass(&[*a, *b], 0);
                let fields = [arithmetic.opcode.into(), arithmetic.signed.into(), arithmetic.bits.into()];
                let [opcode, signed, bits] = fields.map(|field: u64| self.number(field));
                let wraps = self.call(wraps as *const (), &[operands, opcode, signed, bits], I64);
                self.compare(IntCC::NotEqual, wraps.into(), ZERO)
            }
        }
    }
}

/// The range between two bounds that may have wrapped. It is only a range if both or neither did.
fn range((min, min_wrapped): (U256, bool), (max, max_wrapped): (U256, bool)) -> (U256, U256) {
    if min_wrapped == max_wrapped { (min, max) } else { (U256::ZERO, U256::MAX) }
}

fn exponent_of_two(word: &Word) -> Option<usize> {
    word.as_constant().filter(|value| value.is_power_of_two()).map(|value| value.trailing_zeros())
}

extern "C" fn wraps(operands: &[U256; 2], opcode: u64, signed: u64, bits: u64) -> u64 {
    Arithmetic { opcode: opcode as u8, signed: signed != 0, bits: bits as u16 }
        .wraps(operands[0], operands[1])
        .into()
}

fn helper(opcode: u8) -> *const () {
    /// Replaces the first operand with the result.
    extern "C" fn run<const OPCODE: u8>(operands: *mut U256) {
        let inputs = usize::from(const { OpCode::new_or_unknown(OPCODE).inputs() });
        // SAFETY: `Builder::in_helper` passes the instruction's operands in a slot of its own frame.
        let operands = unsafe { std::slice::from_raw_parts_mut(operands, inputs) };
        let operand = |index: usize| operands.get(index).map_or(U256::ZERO, crate::frame::read_by_limb);
        operands[0] = evaluate(OPCODE, operand(0), operand(1), operand(2));
    }
    macro_rules! choose {
        ($($opcode:ident)*) => {
            match opcode {
                $($opcode => run::<$opcode> as *const (),)*
                _ => unreachable!("opcode {opcode:#x} is always inlined"),
            }
        };
    }
    choose!(MUL DIV SDIV MOD SMOD ADDMOD MULMOD SIGNEXTEND BYTE SHL SHR SAR CLZ)
}
