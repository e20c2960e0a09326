//! The place in the user's code that decided something, which is a finding's identity.
//!
//! The last instruction says little: solc sends all failing asserts through one block, its optimiser
//! merges the tails of similar statements, and suites send their checks through one helper. So blame goes
//! to the first instruction of such a statement after the last branch outside helpers.

use gannet_project::{Instruction, Location};
use revm::bytecode::opcode::JUMPI;

use super::hash;
use super::reach::{is_in_word, words};
use crate::Place;
use crate::recording::Frame;

pub(super) struct Blame {
    pub key: u64,
    pub place: Option<Place>,
}

impl From<Location<'_>> for Blame {
    fn from(location: Location<'_>) -> Self {
        Self { key: hash((&location.file.name, location.span.start)), place: Some((&location).into()) }
    }
}

/// The instructions of `trail`, last first. Those of a block shared with another function have no location.
fn backwards<'w>(frame: &Frame<'w>, trail: &[u32]) -> impl Iterator<Item = Instruction<'w>> {
    let (code, reach) = (frame.known.and_then(|it| it.code()), frame.known.and_then(|it| it.reach()));
    let entry = frame.function().map(|function| function.name());
    trail.iter().rev().filter_map(move |&pc| {
        let mut instruction = code?.instruction(pc)?;
        instruction
            .location
            .take_if(|it| reach.zip(entry).is_some_and(|(reach, entry)| reach.excludes(entry, it)));
        Some(instruction)
    })
}

/// The last of `trail` that the user wrote.
pub(crate) fn last_location<'w>(frame: &Frame<'w>, trail: &[u32]) -> Option<Location<'w>> {
    backwards(frame, trail).find_map(|instruction| instruction.location)
}

/// Blames the last of `trail` that the user wrote.
pub(super) fn instruction(frame: &Frame<'_>, trail: &[u32]) -> Blame {
    last_location(frame, trail).map_or_else(|| without_source(frame, trail), Blame::from)
}

/// Blames the call at the end of `trail`, or the caller of the function that only wraps it.
pub(super) fn call(frame: &Frame<'_>, trail: &[u32]) -> Blame {
    let mut locations = backwards(frame, trail).filter_map(|instruction| instruction.location);
    match locations.find(|location| !is_in_wrapper(location)) {
        Some(location) => location.into(),
        None => Blame { key: hash((frame.code_size, trail.last())), place: None },
    }
}

/// Blames the `assert` or the event called `name` that ends `trail`, or the call of the helper around it.
pub(super) fn statement(frame: &Frame<'_>, trail: &[u32], name: &str) -> Blame {
    let written: Vec<_> = backwards(frame, trail).filter_map(|it| Some((it.opcode, it.location?))).collect();
    let outside = written.iter().position(|(_, location)| !is_in_helper(location)).unwrap_or_default();
    let Some((_, last)) = written.get(outside) else { return without_source(frame, trail) };
    if outside > 0 {
        return last.clone().into();
    }

    let opening = format!("{name}(");
    let is_it = |text: &str| text.trim_start_matches("emit").trim_start().starts_with(&opening);
    // Via IR, an `assert` calls a function of the compiler's, and the branch is there.
    let mut generated = backwards(frame, trail).take_while(|instruction| instruction.location.is_none());
    if is_it(last.text()) && generated.any(|it| it.opcode == JUMPI && is_generated(frame, it.pc)) {
        return last.clone().into();
    }
    let branch = written.iter().position(|(opcode, _)| *opcode == JUMPI).unwrap_or(written.len() - 1);
    let mut since_branch = written[..=branch].iter().rev().map(|(_, location)| location);
    let branch = &written[branch].1;
    let Some(first) = since_branch.find(|location| is_it(location.text())) else {
        return next_statement(last, &opening).unwrap_or(last.clone()).into();
    };
    // Statements with equal code become one block, which has the place of any of them.
    let is_elsewhere = !std::ptr::eq(branch.file, first.file) || !branch.span.contains(&first.span.start);
    let twin = branch.text().find(first.text()).filter(|_| is_elsewhere);
    twin.map_or(first.clone(), |offset| Location {
        file: branch.file,
        span: branch.span.start + offset..branch.span.end,
    })
    .into()
}

fn is_generated(frame: &Frame<'_>, pc: u32) -> bool {
    frame.known.and_then(|known| known.code()?.locate(pc)).is_none()
}

/// The first `opening` in the function, from the start of the statement at `location` on.
fn next_statement<'w>(location: &Location<'w>, opening: &str) -> Option<Location<'w>> {
    let (function, text) = (&location.function()?.span, &location.file.text);
    let start =
        function.start + text.get(function.start..location.span.start)?.rfind([';', '{']).unwrap_or(0);
    let found = start + text.get(start..function.end)?.find(opening)?;
    Some(Location { file: location.file, span: found..found + opening.len() })
}

/// Where the function `name` of the frame's contract is written.
pub(super) fn definition(frame: &Frame<'_>, name: &str) -> Option<Place> {
    let mut locations = frame.known?.code()?.instructions().filter_map(|instruction| instruction.location);
    locations.find_map(|location| {
        let function = location.function().filter(|function| function.name == name)?;
        Some((&Location { file: location.file, span: function.span.clone() }).into())
    })
}

/// Without source, the last branch stands for the statement.
fn without_source(frame: &Frame<'_>, trail: &[u32]) -> Blame {
    let code = frame.known.and_then(|known| known.code());
    let is_branch = |pc: u32| code.is_some_and(|code| code.bytes.get(pc as usize) == Some(&JUMPI));
    let branch = trail
        .windows(2)
        .rev()
        .find(|pair| is_branch(pair[0]))
        .unwrap_or(&trail[trail.len().saturating_sub(1)..]);
    let place = frame.function().and_then(|function| definition(frame, function.name()));
    Blame { key: hash((frame.code_size, branch)), place }
}

/// The text of an internal function.
struct Internal<'a> {
    name: &'a str,
    header: &'a str,
    parameters: &'a str,
    body: &'a str,
}

impl<'a> Internal<'a> {
    fn around(location: &Location<'a>) -> Option<Self> {
        let function = location.function()?;
        let (header, body) = location.file.text.get(function.span.clone())?.split_once('{')?;
        let parameters = header.split(['(', ')']).nth(1)?.trim();
        let is_internal =
            function.contract.is_empty() || has_word(header, "internal") || has_word(header, "private");
        is_internal.then_some(Self { name: &function.name, header, parameters, body })
    }
}

/// A wrapper is a short internal function that is told whom to call, and keeps no books itself.
fn is_in_wrapper(location: &Location<'_>) -> bool {
    Internal::around(location).is_some_and(|Internal { parameters, body, .. }| {
        let keeps_books = body.contains('[') || body.contains("-=") || body.contains("+=");
        has_word(parameters, "address") && body.matches(';').count() <= MAX_HELPER_STATEMENTS && !keeps_books
    })
}

/// A helper is an internal function that does nothing but fail depending on its arguments.
fn is_in_helper(location: &Location<'_>) -> bool {
    let function = Internal::around(location).filter(|function| !has_word(function.header, "returns"));
    let Some(Internal { name, parameters, body, .. }) = function else { return false };
    let name = name.trim_start_matches('_');
    let is_named_so = name == "fail" || name.starts_with("assert") && !parameters.is_empty();
    let only_fails = !parameters.is_empty()
        && body.matches(';').count() <= MAX_HELPER_STATEMENTS
        && body.split(';').all(|statement| only_checks(statement, parameters));
    is_named_so || only_fails
}

const MAX_HELPER_STATEMENTS: usize = 4;

/// Whether a statement names nothing but the function's parameters and ways to fail.
fn only_checks(statement: &str, parameters: &str) -> bool {
    const FAILING: [&str; 9] =
        ["assert", "emit", "if", "else", "false", "true", "return", "revert", "unchecked"];
    let lines = statement.lines().filter_map(|line| line.split("//").next());
    let code = lines.flat_map(|line| line.split('"').step_by(2));
    let pieces = code.flat_map(|code| code.split_inclusive(|it: char| !is_in_word(it)));
    pieces.filter(|piece| !piece.ends_with('(')).flat_map(words).all(|word| {
        word.starts_with(|it: char| it.is_ascii_digit())
            || FAILING.contains(&word)
            || has_word(parameters, word)
    })
}

fn has_word(text: &str, word: &str) -> bool {
    words(text).any(|other| other == word)
}
