//! Finds the instructions that perform the source's own unchecked arithmetic.
//!
//! An instruction qualifies if it has the span of an arithmetic expression. But solc gives that span to
//! its masks and shifts for packed storage too, and the optimiser rewrites sums. Where an instruction no
//! longer wraps when the source does, it is left out: a missed overflow is better than a false one.

use std::collections::HashSet;

use itertools::Itertools;
use revm::bytecode::opcode::{ADD, EXP, JUMPDEST, MUL, NOT, OR, SUB};
use semver::Version;

use super::ast::Expression;
use super::flow::{Flow, Id};
use super::sums::Sums;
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
    let lost = lost_sums(code);
    let (mut operations, mut resized) = (Vec::new(), HashSet::new());
    for block in code.entries().split(|entry| entry.opcode == JUMPDEST) {
        let flow = Flow::through(&code.bytes, block);
        let spans = (0..flow.values.len()).filter_map(|id| Some((flow.values[id].made_by?.span?, id)));
        let (mut found, mut sums) = (Vec::new(), Sums::of(&flow));
        for (span, ids) in spans.into_group_map() {
            let Some(&expression) = ast.expressions.get(&span) else { continue };
            let in_unchecked_block = ast.unchecked_blocks.iter().any(|block| block.contains(span));
            if is_checked && !in_unchecked_block {
                continue;
            }
            let mut own = ids.into_iter().filter(|&id| is_own(&flow, id, expression)).collect_vec();
            // The code that resizes an array follows the operation on its length, and shares its span.
            if expression.assigns && !own.is_empty() && changes_length(code, span) {
                own.truncate(usize::from(resized.insert(span)));
            }
            let first_within = lost.partition_point(|sum| (sum.file, sum.start) < (span.file, span.start));
            let lost_term = lost.get(first_within).is_some_and(|&sum| span.contains(sum));
            sums.inspect(&own, expression, lost_term && matches!(expression.operator, '+' | '-'));
            found.extend(own.into_iter().map(|id| (id, expression, in_unchecked_block)));
        }
        let distorted = sums.into_distorted();
        for (id, expression, in_unchecked_block) in found.into_iter().filter(|(id, ..)| !distorted[*id]) {
            let (
                Entry { pc, opcode, .. },
                Expression { operator, signed, bits, has_signed_term, is_reinterpreted, .. },
            ) = (flow.values[id].made_by?, expression);
            let inverted = opcode == ADD && !signed && operator == '-';
            operations.push(Operation {
                pc,
                opcode,
                operator,
                inverted,
                signed,
                bits,
                in_unchecked_block,
                has_signed_term,
                is_reinterpreted,
            });
        }
    }
    operations.sort_by_key(|operation| operation.pc);
    Some(operations)
}

/// The sums with a literal that have no instruction, in order. Their literal may have moved elsewhere.
fn lost_sums(code: &Code) -> Vec<Span> {
    let instructions = code.entries().iter().filter(|entry| matches!(entry.opcode, ADD | SUB));
    let present: HashSet<_> = instructions.filter_map(|entry| entry.span).collect();
    let sums = code
        .compilation
        .ast()
        .expressions
        .iter()
        .filter(|(_, sum)| matches!(sum.operator, '+' | '-') && sum.literal.is_some());
    sums.map(|(span, _)| *span)
        .filter(|span| !present.contains(span))
        .sorted_by_key(|span| (span.file, span.start, span.end))
        .collect()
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

/// Whether an assignment's target is an array's length, as solc allowed before 0.6.
fn changes_length(code: &Code, span: Span) -> bool {
    code.resolve(span).is_none_or(|location| {
        let words = tokens(location.text()).map(|token| token.text).take_while(|word| *word != "=");
        let target = words.filter(|word| !matches!(*word, "+" | "-" | "*")).collect_vec();
        target.ends_with(&[".", "length"])
    })
}
