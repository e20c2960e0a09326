//! Finds the instructions that perform the source's own unchecked arithmetic.
//!
//! An instruction qualifies if it has the span of an arithmetic expression. But solc gives that span to
//! its masks and shifts for packed storage too, and the optimiser rewrites sums. Where an instruction no
//! longer wraps when the source does, it is left out: a missed overflow is better than a false one.

use std::collections::HashSet;

use alloy_primitives::U256;
use itertools::Itertools;
use revm::bytecode::opcode::{ADD, EXP, JUMPDEST, MUL, NOT, OR, SUB};
use semver::Version;

use super::ast::Expression;
use super::flow::{Flow, Id};
use crate::solidity::lexer::tokens;
use crate::source_map::{Entry, Span};
use crate::{Code, Operation};

pub(crate) fn operations(code: &Code) -> Option<Vec<Operation>> {
    let ast = code.compilation.ast();
    if code.source_map.is_empty() || !ast.exists {
        return None;
    }
    let is_checked =
        code.compiler.as_ref().map_or(ast.is_from_checked_era, |version| *version >= Version::new(0, 8, 0));
    let (mut operations, mut seen) = (Vec::new(), HashSet::new());
    for block in code.entries().split(|entry| entry.opcode == JUMPDEST) {
        let flow = Flow::through(&code.bytes, block);
        let by_span = (0..flow.values.len())
            .filter_map(|id| Some((flow.values[id].made_by?.span?, id)))
            .into_group_map();
        for (span, ids) in by_span {
            let Some(&expression) = ast.expressions.get(&span) else { continue };
            let in_unchecked_block = ast.unchecked_blocks.iter().any(|block| block.contains(span));
            if is_checked && !in_unchecked_block {
                continue;
            }
            let Expression { operator, signed, bits, assigns } = expression;
            let mut own = ids.into_iter().filter(|&id| is_own(&flow, id, expression)).collect_vec();
            // The code that resizes an array follows the operation on its length, and shares its span.
            if assigns && !own.is_empty() && changes_length(code, span) {
                own.truncate(usize::from(seen.insert(span)));
            }
            let found: Option<Vec<_>> = own.iter().map(|&id| meaning(&flow, id, expression)).collect();
            // Regrouped, signed operands can wrap on the way to a result that fits.
            let is_regrouped = signed && is_chain(&flow, &own);
            for (Entry { pc, opcode, .. }, inverted) in found.filter(|_| !is_regrouped).unwrap_or_default() {
                operations.push(Operation {
                    pc,
                    opcode,
                    operator,
                    inverted,
                    signed,
                    bits,
                    in_unchecked_block,
                });
            }
        }
    }
    operations.sort_by_key(|operation| operation.pc);
    Some(operations)
}

/// Whether an instruction with an expression's span computes that expression, or part of it.
fn is_own(flow: &Flow, id: Id, expression: Expression) -> bool {
    let value = &flow.values[id];
    value.constant.is_none()
        && match (expression.operator, flow.opcode(id)) {
            ('+' | '-', Some(ADD | SUB)) | ('^', Some(EXP)) => true,
            // A packed store multiplies to shift the value, which it then merges, and a mask, which it inverts.
            ('*', Some(MUL)) => {
                let is_packed = expression.assigns && expression.bits < 256;
                !(is_packed && flow.users(id).any(|user| matches!(user, OR | NOT)))
            }
            _ => false,
        }
}

/// The instruction and whether it is inverted, unless the optimiser has changed when it wraps. It moves
/// constants outwards, so that `a + 5 - b` becomes `a - b + 5`, whose parts wrap when the whole does not.
fn meaning(flow: &Flow, id: Id, expression: Expression) -> Option<(Entry, bool)> {
    let value = &flow.values[id];
    let entry = value.made_by?;
    let constant = value.inputs.iter().find_map(|&input| flow.values[input].constant);
    let adds_negative = constant.is_some_and(|constant| constant > U256::ONE << 255);
    match (expression.operator, entry.opcode) {
        ('-', ADD) if expression.signed => constant.map(|_| (entry, false)),
        ('-', ADD) => adds_negative.then_some((entry, true)),
        ('+', ADD) if adds_negative && !expression.signed => None,
        ('+', SUB) => None,
        _ => Some((entry, false)),
    }
}

/// Whether one of these values is an operand of another.
fn is_chain(flow: &Flow, ids: &[Id]) -> bool {
    ids.iter().any(|&id| flow.values[id].inputs.iter().any(|input| ids.contains(input)))
}

/// Whether an assignment's target is an array's length, as solc allowed before 0.6.
fn changes_length(code: &Code, span: Span) -> bool {
    code.resolve(span).is_none_or(|location| {
        let words = tokens(location.text()).map(|token| token.text).take_while(|word| *word != "=");
        let target = words.filter(|word| !matches!(*word, "+" | "-" | "*")).collect_vec();
        target.ends_with(&[".", "length"])
    })
}
