//! Tells `assert` from the other checks that solc before 0.8 also ends in `INVALID`.
//!
//! The source decides whether it is an assertion. The code around the instruction says which other check
//! it is, and without source whether it is one at all. All have the form `JUMPI INVALID JUMPDEST`, but an
//! implicit check stands within an expression: what it tests stays on the stack and is used at once.

use alloy_primitives::U256;
use revm::bytecode::opcode as op;

use super::flow::{Flow, Id};
use crate::solidity::lexer::tokens;
use crate::source_map::Entry;
use crate::{Check, Code};

/// A comparison with a larger constant is more likely an assertion than the range of an enum.
const LARGEST_ENUM: u8 = 32;

/// How many instructions deep solc's decoding of the length of `bytes` in storage goes.
const LENGTH_DEPTH: usize = 4;

pub(crate) fn classify(code: &Code, index: usize) -> Check {
    let entries = code.entries();
    let implicit = implicit_check(&code.bytes, &entries[..index], &entries[index + 1..]);
    let Some(location) = entries[index].span.and_then(|span| code.resolve(span)) else {
        return implicit.unwrap_or(Check::Assert);
    };
    let words: Vec<_> = tokens(location.text()).map(|token| token.text).collect();
    match words[..] {
        ["assert", "(", ..] | ["invalid"] | ["invalid", "(", ")"] | ["assembly", ..] => Check::Assert,
        [.., "]"] | [.., "pop", "(", ")"] => {
            implicit.filter(|check| *check != Check::Other).unwrap_or(Check::Bounds)
        }
        _ => implicit.unwrap_or(Check::Other),
    }
}

fn implicit_check(code: &[u8], before: &[Entry], after: &[Entry]) -> Option<Check> {
    let before = match before {
        [rest @ .., jump, _] if jump.opcode == op::JUMPI && is_dispatch(rest) => return Some(Check::Other),
        [rest @ .., _target, jump] if jump.opcode == op::JUMPI => rest,
        _ => return None,
    };
    let mut flow = Flow::through(code, before.rsplit(|entry| entry.opcode == op::JUMPDEST).next()?);
    let condition = flow.stack.pop()?;
    let (tested, negated) = without_negations(&flow, condition);
    let [.., second, top] = flow.stack[..] else { return None };
    let is_same = |first, second| is_same(&flow, first, second);

    let ends_block = |entry: &Entry| matches!(entry.opcode, op::JUMPDEST | op::JUMP | op::JUMPI);
    let next = Flow::through(code, after.get(1..)?.split(ends_block).next()?);
    let is_used = |depth: Id| next.users(depth).next().is_some();
    let divides =
        |depth| next.users(depth).any(|user| matches!(user, op::DIV | op::SDIV | op::MOD | op::SMOD));

    match (flow.opcode(tested), &flow.values[tested].inputs[..], negated) {
        (.., false) if is_same(tested, second) && divides(0) && divides(1) => Some(Check::Division),
        (.., false)
            if is_same(tested, top) && next.users(0).any(|user| matches!(user, op::ADDMOD | op::MULMOD)) =>
        {
            Some(Check::Division)
        }
        // The optimiser reduces `0 < length` to the length.
        (.., false) if flow.values[top].constant == Some(U256::ZERO) && is_used(0) => Some(Check::Bounds),
        (Some(op::LT), &[index, length], false) if is_same(index, top) => {
            let is_own_length =
                is_loaded_from(&flow, length, second, LENGTH_DEPTH) && (is_used(0) || is_used(1));
            (is_own_length || is_used(0) && (is_used(1) || is_used(2))).then_some(Check::Bounds)
        }
        (Some(op::SLOAD), &[slot], false) if tested == top && is_same(slot, second) => Some(Check::Bounds),
        (Some(op::GT), &[value, last], true) if is_same(value, top) => {
            let is_small = flow.values[last].constant.is_some_and(|last| last < U256::from(LARGEST_ENUM));
            (is_small && is_used(0)).then_some(Check::Enum)
        }
        // solc 0.4.11 refuses ether, and calls to accounts without code, this way.
        (Some(op::CALLVALUE), _, true) | (Some(op::EXTCODESIZE), _, false) => Some(Check::Other),
        _ => None,
    }
}

/// Whether a value comes from the word at an address in storage or memory, in at most `depth` steps.
fn is_loaded_from(flow: &Flow, id: Id, address: Id, depth: usize) -> bool {
    let inputs = &flow.values[id].inputs;
    match flow.opcode(id) {
        Some(op::SLOAD | op::MLOAD) => is_same(flow, inputs[0], address),
        _ => depth > 0 && inputs.iter().any(|&input| is_loaded_from(flow, input, address, depth - 1)),
    }
}

fn is_same(flow: &Flow, first: Id, second: Id) -> bool {
    let constant = flow.values[first].constant;
    first == second || constant.is_some() && constant == flow.values[second].constant
}

/// Whether code ends by comparing a selector. solc 0.4.11 ends its dispatcher in `INVALID`.
fn is_dispatch(entries: &[Entry]) -> bool {
    let last: Vec<_> = entries.iter().rev().skip(1).take(3).map(|entry| entry.opcode).collect();
    matches!(last[..], [op::EQ, op::PUSH4, _] | [op::EQ, _, op::PUSH4])
}

/// What a condition tests, and whether it holds when that is zero.
fn without_negations(flow: &Flow, mut id: Id) -> (Id, bool) {
    let mut negated = false;
    while flow.opcode(id) == Some(op::ISZERO) {
        (id, negated) = (flow.values[id].inputs[0], !negated);
    }
    (id, negated)
}
