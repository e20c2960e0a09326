//! Pure instructions and the tests of sites, as terms.

use alloy_primitives::U256;
use gannet_evm::{Arithmetic, Test};
use gannet_solve::{Op, Term, Terms, low_mask};
use revm::bytecode::opcode::*;

/// The result of a pure instruction whose operands are `a` (the top of the stack), `b` and `c`.
/// `None` if it is not modelled.
pub(crate) fn result(terms: &mut Terms, opcode: u8, [a, b, c]: [Term; 3]) -> Option<Term> {
    Some(match opcode {
        ADD => terms.binary(Op::Add, a, b),
        MUL => terms.binary(Op::Mul, a, b),
        SUB => terms.binary(Op::Sub, a, b),
        DIV => terms.binary(Op::Div, a, b),
        SDIV => terms.signed_div(a, b),
        MOD => terms.binary(Op::Rem, a, b),
        SMOD => terms.signed_rem(a, b),
        ADDMOD => terms.apply(Op::AddMod, &[a, b, c]),
        MULMOD => terms.apply(Op::MulMod, &[a, b, c]),
        EXP => terms.binary(Op::Exp, a, b),
        SIGNEXTEND => terms.sign_extend(b, 8 * terms.as_constant(a)?.saturating_to::<usize>().min(31) + 8),
        LT => terms.binary(Op::Less, a, b),
        GT => terms.binary(Op::Less, b, a),
        SLT => terms.signed_less(a, b),
        SGT => terms.signed_less(b, a),
        EQ => terms.binary(Op::Equal, a, b),
        ISZERO => terms.is_zero(a),
        AND => terms.binary(Op::And, a, b),
        OR => terms.binary(Op::Or, a, b),
        XOR => terms.binary(Op::Xor, a, b),
        NOT => terms.with(Op::Xor, a, U256::MAX),
        BYTE => byte(terms, a, b),
        SHL => terms.binary(Op::Shl, b, a),
        SHR => terms.binary(Op::Shr, b, a),
        SAR => terms.signed_shr(b, a),
        _ => return None,
    })
}

fn byte(terms: &mut Terms, index: Term, word: Term) -> Term {
    let (is_within, zero) = (terms.with(Op::Less, index, U256::from(32)), terms.constant(U256::ZERO));
    let count = terms.with(Op::Shl, index, U256::from(3));
    let raised = terms.binary(Op::Shl, word, count);
    let byte = terms.with(Op::Shr, raised, U256::from(248));
    terms.select(is_within, byte, zero)
}

/// Whether a site's test holds. `None` if it is not modelled.
pub(crate) fn holds(terms: &mut Terms, test: Test, left: Term, right: Term) -> Option<Term> {
    let opcode = match test {
        Test::Equal | Test::Zero => EQ,
        Test::Less => LT,
        Test::Greater => GT,
        Test::SignedLess => SLT,
        Test::SignedGreater => SGT,
        Test::Wraps(arithmetic) if arithmetic.opcode == EXP => {
            return power_wraps(terms, arithmetic, left, right);
        }
        Test::Wraps(arithmetic) if arithmetic.signed => return signed_wraps(terms, arithmetic, left, right),
        Test::Wraps(arithmetic) => return Some(unsigned_wraps(terms, arithmetic, left, right)),
    };
    result(terms, opcode, [left, right, right])
}

fn unsigned_wraps(terms: &mut Terms, arithmetic: Arithmetic, left: Term, right: Term) -> Term {
    let max = low_mask(usize::from(arithmetic.bits));
    let [left, right] = [left, right].map(|operand| terms.with(Op::And, operand, max));
    match arithmetic.opcode {
        SUB => terms.binary(Op::Less, left, right),
        MUL => terms.product_exceeds(left, right, max),
        _ => {
            let max = terms.constant(max);
            let room = terms.binary(Op::Sub, max, left);
            terms.binary(Op::Less, room, right)
        }
    }
}

fn signed_wraps(terms: &mut Terms, arithmetic: Arithmetic, left: Term, right: Term) -> Option<Term> {
    let bits = usize::from(arithmetic.bits);
    let [left, right] = [left, right].map(|operand| terms.sign_extend(operand, bits));
    let right_is_negative = terms.is_negative(right);
    if arithmetic.opcode == MUL {
        let left_is_negative = terms.is_negative(left);
        let is_negative = terms.binary(Op::Xor, left_is_negative, right_is_negative);
        let [left, right] = [left, right].map(|operand| terms.magnitude(operand));
        let max = low_mask(bits - 1);
        let [above, below] = [max, max + U256::ONE].map(|limit| terms.product_exceeds(left, right, limit));
        return Some(terms.select(is_negative, below, above));
    }
    // A result that wrapped has moved away from `left` in the wrong direction.
    let exact = result(terms, arithmetic.opcode, [left, right, right])?;
    let cut = terms.sign_extend(exact, bits);
    let (low, high) = if arithmetic.opcode == ADD { (cut, left) } else { (left, cut) };
    let is_reversed = terms.signed_less(low, high);
    Some(terms.binary(Op::Xor, is_reversed, right_is_negative))
}

/// With one operand fixed, an unsigned power wraps once the other passes a threshold.
fn power_wraps(terms: &mut Terms, arithmetic: Arithmetic, base: Term, exponent: Term) -> Option<Term> {
    let max = low_mask(usize::from(arithmetic.bits));
    let (fixed, varies_base) = match (terms.as_constant(base), terms.as_constant(exponent)) {
        _ if arithmetic.signed => return None,
        (Some(base), _) => (base, false),
        (_, exponent) => (exponent?, true),
    };
    let wraps =
        |value| if varies_base { arithmetic.wraps(value, fixed) } else { arithmetic.wraps(fixed, value) };
    let bits = if varies_base { max.bit_len() } else { 9 };
    let grow =
        |safe: U256, bit: usize| Some(safe | U256::ONE << bit).filter(|&more| !wraps(more)).unwrap_or(safe);
    let safe = (0..bits).rev().fold(U256::ZERO, grow);
    let varied = if varies_base { terms.with(Op::And, base, max) } else { exponent };
    Some(terms.exceeds(varied, if safe == low_mask(bits) { U256::MAX } else { safe }))
}
