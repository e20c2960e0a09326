//! Ways in which code from before solc 0.8 wraps on purpose.

use alloy_primitives::U256;
use gannet_project::Operation;
use revm::bytecode::opcode::SUB;

use super::reach::words;
use crate::catalog::Known;

/// Whether a sum that wraps in its own type is exact with the signs that the source's conversions give it.
pub(super) fn is_right_in_twos_complement(operation: &Operation, a: U256, b: U256) -> bool {
    let is_negative = |word: U256| word.bit(usize::from(operation.bits) - 1);
    let result = gannet_evm::evaluate(operation.opcode, a, b, U256::ZERO);
    match (operation.operator, operation.signed) {
        // The optimiser may swap the terms, so any carry is taken for that of a negative one.
        ('+', false) => operation.has_signed_term,
        ('-', false) if operation.has_signed_term && operation.opcode == SUB && is_negative(b) => true,
        // Just past the bottom of an unsigned type, or past the top of a signed one, lies the other's range.
        ('+' | '-', _) => operation.is_reinterpreted && is_negative(result),
        _ => false,
    }
}

/// Whether the `AND` at `pc` belongs to an `&` of the source, and is not only solc's cleanup or packing.
pub(super) fn is_written_mask(known: &Known, pc: u32) -> bool {
    let mut depth = 0;
    let is_outermost = |letter: &char| {
        depth += i32::from("([{".contains(*letter)) - i32::from(")]}".contains(*letter));
        depth == 0
    };
    let outermost: String = text_at(known, pc).chars().filter(is_outermost).collect();
    let outermost = outermost.replace("<<", "").replace(">>", "").replace("&=", "&");
    // With an operator that binds less tightly, the `&` is only a part of the expression.
    outermost.contains('&') && !outermost.contains("&&") && !outermost.contains(['=', '<', '>', '?', '|'])
}

/// Whether taking the jump at `pc` leaves a loop because `operation` has counted down past zero.
pub(super) fn ends_countdown(known: &Known, pc: u32, operation: &Operation) -> bool {
    let is_loop = matches!(words(text_at(known, pc)).next(), Some("for" | "while"));
    is_loop && operation.operator == '-' && !operation.signed
}

fn text_at(known: &Known, pc: u32) -> &str {
    known.code().and_then(|code| code.locate(pc)).map_or("", |location| location.text())
}
