//! The instructions that only compute, defined once for the interpreter and the constant folder.

use alloy_primitives::U256;
use revm::bytecode::opcode::*;
use revm::interpreter::instructions::i256::{i256_cmp, i256_div, i256_mod};

/// Whether `opcode` computes one word from its operands and nothing else.
pub const fn is_pure(opcode: u8) -> bool {
    matches!(opcode, ADD..=SIGNEXTEND | LT..=CLZ)
}

/// The result of a pure instruction. `a` is the top of the stack; unused operands are ignored.
///
/// # Panics
/// If [`is_pure`] is false for `opcode`.
#[inline(always)]
pub fn evaluate(opcode: u8, a: U256, b: U256, c: U256) -> U256 {
    let flag = |holds: bool| U256::from(u64::from(holds));
    match opcode {
        ADD => a.wrapping_add(b),
        MUL => a.wrapping_mul(b),
        SUB => a.wrapping_sub(b),
        DIV => divide(a, b).0,
        SDIV => i256_div(a, b),
        MOD => divide(a, b).1,
        SMOD => i256_mod(a, b),
        ADDMOD => a.add_mod(b, c),
        MULMOD => a.mul_mod(b, c),
        EXP => a.pow(b),
        SIGNEXTEND => {
            let unused = 248 - 8 * a.saturating_to::<usize>().min(31);
            (b << unused).arithmetic_shr(unused)
        }
        LT => flag(a < b),
        GT => flag(a > b),
        SLT => flag(i256_cmp(&a, &b).is_lt()),
        SGT => flag(i256_cmp(&a, &b).is_gt()),
        EQ => flag(a == b),
        ISZERO => flag(a.is_zero()),
        AND => a & b,
        OR => a | b,
        XOR => a ^ b,
        NOT => !a,
        BYTE => 31usize.checked_sub(a.saturating_to()).map_or(U256::ZERO, |index| U256::from(b.byte(index))),
        SHL => b << a.saturating_to::<usize>().min(256),
        SHR => b >> a.saturating_to::<usize>().min(256),
        SAR => b.arithmetic_shr(a.saturating_to::<usize>().min(255)),
        CLZ => U256::from(a.leading_zeros()),
        _ => unreachable!("opcode {opcode:#x} is not pure"),
    }
}

/// Quotient and remainder, both zero for a zero divisor. Amounts mostly fit 128 bits.
#[inline(always)]
fn divide(dividend: U256, divisor: U256) -> (U256, U256) {
    let (a, b) = (dividend.as_limbs(), divisor.as_limbs());
    if b[0] | b[1] | b[2] | b[3] == 0 {
        (U256::ZERO, U256::ZERO)
    } else if a[2] | a[3] | b[2] | b[3] == 0 {
        let (a, b) = (dividend.wrapping_to::<u128>(), divisor.wrapping_to::<u128>());
        (U256::from(a / b), U256::from(a % b))
    } else {
        dividend.div_rem(divisor)
    }
}
