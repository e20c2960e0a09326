//! Failed asserts and other panics. One counts unless a contract catches it or reverts with its own error.

use alloy_primitives::U256;
use alloy_sol_types::{Panic, SolError};
use gannet_evm::Status;
use gannet_project::Check;

use super::{blame, hash, verdict};
use crate::recording::{Act, Frame, Recording};
use crate::{Harm, Kind, Oracle, Verdict, World};

pub(super) fn examine(world: &World, recording: &Recording<'_>) -> Vec<Verdict> {
    let failure = |(index, frame): (usize, &Frame<'_>)| {
        let code = panic_code(frame);
        let is_caught = recording
            .outwards(index)
            .take_while(|it| it.is_contract())
            .any(|it| it.status.is_success() || it.output != frame.output);
        let has_failed = code.is_some() || frame.status == Status::Invalid;
        if !has_failed || !frame.is_contract() || is_caught || passes_on(recording, frame) {
            return None;
        }
        let function = recording.entry_of(index).function_name();
        let (kind, oracle, blame, title) = match cause(frame, code) {
            None if follows_alarm(frame) => return None,
            None => {
                let blame = blame::statement(frame, &frame.trail, "assert");
                (Kind::Assertion, Oracle::Assertion, blame, format!("assertion fails in {function}"))
            }
            Some(cause) => {
                let mut blame = blame::instruction(frame, &frame.trail);
                blame.key = hash((blame.key, &cause));
                (Kind::Panic, Oracle::Panic, blame, format!("panic in {function}: {cause}"))
            }
        };
        let nested = recording.outwards(index).any(|outer| !outer.is_contract());
        let harm = Harm::Failure { contract: frame.address, code, nested };
        world.is_on(oracle).then(|| verdict(kind, blame, function, title, harm))
    };
    recording.frames.iter().enumerate().filter_map(failure).collect()
}

fn panic_code(frame: &Frame<'_>) -> Option<U256> {
    let is_panic = frame.status == Status::Revert && frame.output.len() == 36;
    is_panic.then(|| Panic::abi_decode(&frame.output).ok()).flatten().map(|panic| panic.code)
}

/// Whether the frame only repeats a callee's panic, which an attacker may have made up.
fn passes_on(recording: &Recording<'_>, frame: &Frame<'_>) -> bool {
    let last_call =
        frame.acts.iter().rev().find_map(|act| if let Act::Call(at) = act { Some(*at) } else { None });
    last_call.is_some_and(|at| frame.status == Status::Revert && recording.frames[at].output == frame.output)
}

/// An event and the failure after it are one finding.
fn follows_alarm(frame: &Frame<'_>) -> bool {
    matches!(frame.acts.last(), Some(Act::Log { trail, .. }) if !trail.is_empty())
}

/// What the panic means, or `None` for an assertion.
fn cause(frame: &Frame<'_>, code: Option<U256>) -> Option<String> {
    let cause = match code {
        Some(U256::ONE) => return None,
        Some(code) => {
            return Some(Panic { code }.kind().map_or(format!("code {code:#x}"), |it| it.as_str().into()));
        }
        None => match frame.known.and_then(|known| known.code()).zip(frame.trail.last()) {
            Some((code, &pc)) => code.check_at(pc),
            None => Check::Assert,
        },
    };
    let text = match cause {
        Check::Assert if guards_arithmetic(frame) => "arithmetic underflow or overflow",
        Check::Assert => return None,
        Check::Bounds => "array out-of-bounds access",
        Check::Division => "division or modulo by zero",
        Check::Enum => "failed to convert value into enum type",
        Check::Other => "a check of the compiler's fails",
    };
    Some(text.into())
}

/// Old SafeMath rejects a wrap with `assert`. That is what solc 0.8 does with a panic, not a broken promise.
fn guards_arithmetic(frame: &Frame<'_>) -> bool {
    let function = blame::last_location(frame, &frame.trail).and_then(|location| location.function());
    function.is_some_and(|function| {
        let name = function.name.to_lowercase();
        let operation = name.trim_start_matches('_').trim_start_matches("safe");
        let is_safe = name.contains("safe") || function.contract.to_lowercase().contains("math");
        is_safe
            && ["add", "sub", "mul", "div", "mod", "plus", "minus", "times"]
                .iter()
                .any(|it| operation.starts_with(it))
    })
}
