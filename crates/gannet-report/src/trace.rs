//! Decoded call traces.

use alloy_primitives::{Address, U256};
use gannet_evm::{CallKind, Status};
use gannet_judge::{Decoded, Item, Step, Trace};
use itertools::Itertools;

use crate::codec::Codec;
use crate::names::Names;
use crate::text::{BAD, FAINT, GOOD, NAME, abridged, amount, count, inert, paint};
use crate::tree::{Node, call_line};
use crate::value::describe;

/// A call shows this many of the things that it did, half from each end. A loop can do millions.
const MAX_ITEMS: usize = 200;

/// Each step with everything that happened in it.
pub(crate) fn traces(codec: &Codec, steps: &[Step], traces: &[Trace]) -> String {
    let mut out = String::new();
    for (index, (step, trace)) in steps.iter().zip(traces).enumerate() {
        let wait = codec.write_step(step, 1).wait;
        call(trace, None, &codec.names).draw_step(&wait, index + 1, steps.len(), &mut out);
    }
    out
}

/// The sender is shown unless it is plain from the tree, where it is `within`.
fn call(trace: &Trace, within: Option<Address>, names: &Names) -> Node {
    let style = if trace.status.is_success() { GOOD } else { BAD };
    let from = match within {
        Some(parent) if parent == trace.caller || is_borrowed(trace) => String::new(),
        _ => format!("{} → ", paint(NAME, names.of(trace.caller))),
    };
    let callee = match (names.get(trace.callee), &trace.contract) {
        (None, Some(contract)) => format!("{contract}@{}", trace.callee),
        _ => names.of(trace.callee),
    };
    let (function, arguments) = match &trace.function {
        _ if trace.kind == CallKind::Create => ("constructor", String::new()),
        Some(function) => (function.name.as_str(), values(function, names)),
        None if trace.input.is_empty() => ("receive", String::new()),
        None => ("fallback", trace.input.to_string()),
    };
    let value =
        (trace.value != U256::ZERO && trace.kind != CallKind::DelegateCall).then(|| amount(trace.value));
    let manner = match trace.kind {
        CallKind::Call | CallKind::Create => "",
        CallKind::StaticCall => "staticcall, ",
        CallKind::DelegateCall => "delegatecall, ",
        CallKind::CallCode => "callcode, ",
    };
    let line = call_line(&from, &paint(style, callee), &paint(style, function), value.as_deref(), &arguments);
    let this = within.filter(|_| is_borrowed(trace)).unwrap_or(trace.callee);
    Node {
        line: format!("{line} {}", paint(FAINT, format!("[{manner}{} gas]", trace.gas_used))),
        children: items(&trace.items, this, names).chain(ending(trace, names).map(Node::from)).collect(),
    }
}

fn is_borrowed(trace: &Trace) -> bool {
    matches!(trace.kind, CallKind::DelegateCall | CallKind::CallCode)
}

fn items(items: &[Item], this: Address, names: &Names) -> impl Iterator<Item = Node> {
    let hidden = items.len().saturating_sub(MAX_ITEMS);
    let (first, rest) = items.split_at(items.len().min(MAX_ITEMS / 2));
    let gap = (hidden > 0).then(|| paint(FAINT, format!("… {} left out", count(hidden, "line"))).into());
    let draw = move |each| item(each, this, names);
    first.iter().map(draw).chain(gap).chain(rest[hidden..].iter().map(draw))
}

fn item(item: &Item, this: Address, names: &Names) -> Node {
    match item {
        Item::Call(trace) => call(trace, Some(this), names),
        Item::Log { event: Some(event), .. } => {
            format!("emit {}({})", paint(NAME, &event.name), abridged(&values(event, names))).into()
        }
        Item::Log { topics, data, .. } => {
            format!("emit topics [{}], data {}", topics.iter().join(", "), abridged(&data.to_string())).into()
        }
        Item::Selfdestruct { beneficiary } => {
            format!("{}({})", paint(BAD, "selfdestruct"), names.of(*beneficiary)).into()
        }
    }
}

/// Nothing for a call that succeeds without a result.
fn ending(trace: &Trace, names: &Names) -> Option<String> {
    let result = match &trace.result {
        Some(result) if result.name.is_empty() => values(result, names),
        Some(error) => format!("{}({})", inert(&error.name), values(error, names)),
        None if trace.output.is_empty() => String::new(),
        None => trace.output.to_string(),
    };
    let result = abridged(&result).into_owned();
    let failure = match trace.status {
        Status::Success => return (!result.is_empty()).then(|| format!("← {result}")),
        Status::Revert => "revert",
        Status::Invalid => "invalid opcode",
        Status::OutOfGas => "out of gas",
        Status::Halt => "halt",
        Status::Aborted => "aborted",
    };
    let place = trace.failed_at.as_ref().map(|place| paint(FAINT, format!("at {place}")));
    let parts = [Some(paint(BAD, failure)), Some(result).filter(|text| !text.is_empty()), place];
    Some(format!("← {}", parts.into_iter().flatten().join(" ")))
}

fn values(decoded: &Decoded, names: &Names) -> String {
    let each = decoded.values.iter().map(|(name, value)| match name.as_str() {
        "" => describe(value, names),
        name => format!("{}: {}", inert(name), describe(value, names)),
    });
    each.format(", ").to_string()
}
