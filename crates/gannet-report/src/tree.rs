//! Drawing trees, and sequences as trees.

use alloy_primitives::{Bytes, U256};
use anstyle::Style;
use itertools::Itertools;

use crate::text::{FAINT, NAME, STRONG, abridged, count, paint};
use crate::value::{display, number, plain};
use crate::written::{Signature, Wait, WrittenAnswer, WrittenCall, WrittenReply};

/// A line with the lines that hang under it.
pub(crate) struct Node {
    pub(crate) line: String,
    pub(crate) children: Vec<Node>,
}

impl From<String> for Node {
    fn from(line: String) -> Self {
        Self { line, children: Vec::new() }
    }
}

impl Node {
    /// Draws it after `lead`, and its children after `indent`.
    pub(crate) fn draw(&self, lead: &str, indent: &str, out: &mut String) {
        *out += &format!("{lead}{}\n", self.line);
        for (index, child) in self.children.iter().enumerate() {
            let (branch, stem) =
                if index + 1 == self.children.len() { ("└─ ", "   ") } else { ("├─ ", "│  ") };
            child.draw(&format!("{indent}{branch}"), &format!("{indent}{stem}"), out);
        }
    }

    /// Draws it as the `number`th of `total` steps, after the change of block.
    pub(crate) fn draw_step(&self, wait: &Wait, number: usize, total: usize, out: &mut String) {
        let width = total.to_string().len();
        let indent = " ".repeat(width + 4);
        if let Some(wait) = describe_wait(wait) {
            *out += &format!("{indent}{}\n", paint(FAINT, wait));
        }
        self.draw(&format!("  {number:>width$}. "), &indent, out);
    }
}

/// Numbered steps, each with what the attackers do during it.
pub(crate) fn sequence(steps: &[WrittenCall]) -> String {
    let times = |step: &WrittenCall| step.times.unwrap_or(1);
    let total = steps.iter().map(times).fold(0, usize::saturating_add);
    let mut out = String::new();
    let mut number = 1;
    for step in steps {
        call(step).draw_step(&step.wait, number, total, &mut out);
        number = number.saturating_add(times(step));
    }
    if steps.is_empty() {
        out += "  No call is needed.\n";
    }
    out
}

/// `attacker → Bank.withdraw{value: 1 ether}(5)`, from parts that are already safe to print.
pub(crate) fn call_line(
    from: &str,
    to: &str,
    function: &str,
    value: Option<&str>,
    arguments: &str,
) -> String {
    let value = value.map(|value| format!("{{value: {value}}}")).unwrap_or_default();
    let dot = if to.is_empty() { "" } else { "." };
    format!("{from}{to}{dot}{function}{value}({})", abridged(arguments))
}

fn call(written: &WrittenCall) -> Node {
    let mut line = headline(written);
    if let Some(times) = written.times {
        line += &paint(STRONG, format!(" × {times}"));
    }
    let replies = written.replies.iter().enumerate().map(|(index, written)| reply(index, written));
    Node { line, children: replies.chain(written.answers.iter().map(answer)).collect() }
}

/// A call without what happens within it.
pub(crate) fn headline(written: &WrittenCall) -> String {
    let signature = written.call.as_deref().and_then(|text| Signature::parse(text).ok());
    let inputs = signature.iter().flat_map(|signature| &signature.inputs);
    let arguments = inputs.zip(written.args.iter().flatten()).map(|(kind, json)| display(kind, json));
    let raw = written.data.iter().map(|data| format!("raw {data}"));
    let value = written.value.as_ref().map(|value| plain(value).unwrap_or_else(|_| value.to_string()));
    call_line(
        &format!("{} → ", paint(NAME, &written.from)),
        &written.to.as_ref().map(|to| paint(Style::new(), to)).unwrap_or_default(),
        &paint(STRONG, function_name(written)),
        value.map(|value| paint(Style::new(), value)).as_deref(),
        &arguments.chain(raw).join(", "),
    )
}

pub(crate) fn function_name(written: &WrittenCall) -> &str {
    match (&written.call, &written.data) {
        (Some(signature), _) => signature.split('(').next().unwrap_or(signature).trim(),
        (None, Some(data)) if !data.is_empty() => "fallback",
        (None, _) => "receive",
    }
}

fn reply(index: usize, written: &WrittenReply) -> Node {
    let label = format!("in callback {}", index + 1);
    let is_plain = !written.calls.is_empty() && !written.reverts && written.data.is_empty();
    let ending = outcome(written.reverts, &written.data);
    if written.calls.is_empty() {
        return paint(FAINT, format!("{label}: {ending}")).into();
    }
    let ending = (!is_plain).then(|| paint(FAINT, ending).into());
    Node { line: paint(FAINT, label), children: written.calls.iter().map(call).chain(ending).collect() }
}

fn answer(written: &WrittenAnswer) -> Node {
    paint(FAINT, format!("asked {}: {}", written.call, outcome(written.reverts, &written.data))).into()
}

fn outcome(reverts: bool, data: &Bytes) -> String {
    let verb = if reverts { "revert" } else { "return" };
    match data.len() {
        0 => verb.to_owned(),
        32 if U256::from_be_slice(data).bit_len() < 128 => {
            format!("{verb} {}", number(U256::from_be_slice(data)))
        }
        _ => format!("{verb} {}", abridged(&data.to_string())),
    }
}

pub(crate) fn describe_wait(wait: &Wait) -> Option<String> {
    let later = [(wait.seconds, "second"), (wait.blocks, "block")];
    let later = later
        .iter()
        .filter(|(amount, _)| *amount > 0)
        .map(|(amount, unit)| count(amount, unit))
        .join(" and ");
    let parts = [
        (!later.is_empty()).then(|| format!("{later} later")),
        wait.prevrandao.map(|value| format!("with prevrandao {}", number(value))),
        wait.gas_limit.map(|limit| format!("with a block gas limit of {limit}")),
    ];
    Some(parts.into_iter().flatten().join(", ")).filter(|text| !text.is_empty())
}
