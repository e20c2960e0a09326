//! What bare bytecode reveals: its functions, its compiler, and the runtime code within deploy code.

use std::ops::Range;

use alloy_json_abi::{Constructor, Fallback, Function, JsonAbi, Param, StateMutability};
use alloy_primitives::hex;
use evmole::{CborValue, ContractInfoArgs, contract_info};
use revm::bytecode::opcode::{CALLDATALOAD, CALLVALUE, CODECOPY, JUMPDEST, LT, RETURN, SLT};
use semver::Version;

use super::flow::Flow;
use crate::contract::RECOVERED_PREFIX;
use crate::source_map;

const MAX_CONSTRUCTOR_WORDS: usize = 64;

/// The functions of runtime code, and a fallback since the code may well have one.
pub(crate) fn abi(runtime: &[u8]) -> JsonAbi {
    let mut abi = JsonAbi::new();
    let info = contract_info(
        ContractInfoArgs::new(runtime).with_selectors().with_arguments().with_state_mutability(),
    );
    for found in info.functions.unwrap_or_default() {
        let name = format!("{RECOVERED_PREFIX}{}", hex::encode(found.selector));
        let inputs =
            found.arguments.iter().flatten().filter_map(|kind| Param::parse(&kind.sol_type_name()).ok());
        let state_mutability = match found.state_mutability {
            Some(evmole::StateMutability::Pure) => StateMutability::Pure,
            Some(evmole::StateMutability::View) => StateMutability::View,
            Some(evmole::StateMutability::NonPayable) => StateMutability::NonPayable,
            Some(evmole::StateMutability::Payable) | None => StateMutability::Payable,
        };
        let function =
            Function { name: name.clone(), inputs: inputs.collect(), outputs: Vec::new(), state_mutability };
        abi.functions.insert(name, vec![function]);
    }
    abi.fallback = Some(Fallback { state_mutability: StateMutability::Payable });
    abi
}

/// The constructor of deploy code that expects arguments. Only their number shows, so each is a `uint256`.
pub(crate) fn constructor(deploy: &[u8]) -> Option<Constructor> {
    let entries = source_map::decode(&deploy[..runtime_range(deploy)?.start], "");
    let flow = Flow::through(deploy, &entries);
    let number = |id: usize| usize::try_from(flow.values[id].constant?).ok();
    // Arguments follow the code, so they are copied from its end.
    let copy = (0..flow.values.len()).find(|&id| {
        flow.opcode(id) == Some(CODECOPY) && number(flow.values[id].inputs[1]) == Some(deploy.len())
    })?;
    // Before 0.5 the copy has a fixed size. Since then, the size is compared with the least that will do.
    let comparisons = (copy..flow.values.len()).filter(|&id| matches!(flow.opcode(id), Some(LT | SLT)));
    let operands = comparisons.flat_map(|id| &flow.values[id].inputs);
    let mut sizes = [&flow.values[copy].inputs[2]].into_iter().chain(operands).filter_map(|&id| number(id));
    let size = sizes.find(|size| size % 32 == 0 && (1..=MAX_CONSTRUCTOR_WORDS).contains(&(size / 32)))?;
    let refuses_ether = (0..copy).any(|id| flow.opcode(id) == Some(CALLVALUE));
    Some(Constructor {
        inputs: vec![Param::parse("uint256").ok()?; size / 32],
        state_mutability: if refuses_ether { StateMutability::NonPayable } else { StateMutability::Payable },
    })
}

/// The version in the metadata at the end of code, which solc has written since 0.5.9.
pub(crate) fn compiler(code: &[u8]) -> Option<Version> {
    let metadata = contract_info(ContractInfoArgs::new(code).with_metadata()).metadata?;
    match metadata.entries.into_iter().find(|entry| entry.key == "solc")?.value {
        CborValue::Bytes(parts) if parts.len() == 3 => {
            Some(Version::new(parts[0].into(), parts[1].into(), parts[2].into()))
        }
        CborValue::String(nightly) => crate::solc::versions::release(&nightly),
        _ => None,
    }
}

/// Whether code is runtime code: it reads its input before it copies and returns any code.
pub(crate) fn is_runtime(code: &[u8]) -> bool {
    let opcodes = source_map::decode(code, "").into_iter().map(|entry| entry.opcode);
    let early: Vec<_> = opcodes.take_while(|&opcode| opcode != CALLDATALOAD).collect();
    // Other compilers than solc return their runtime code in ways that `runtime_range` does not follow.
    let may_return_code = early.contains(&CODECOPY) && early.contains(&RETURN) && compiler(code).is_none();
    runtime_range(code).is_none() && !may_return_code
}

/// Where the runtime code lies that deploy code copies out of itself and returns.
pub(crate) fn runtime_range(deploy: &[u8]) -> Option<Range<usize>> {
    let entries = source_map::decode(deploy, "");
    let early = entries.split(|entry| entry.opcode == CALLDATALOAD).next()?;
    early.split(|entry| entry.opcode == JUMPDEST).find_map(|block| {
        let flow = Flow::through(deploy, block);
        let number = |id: usize| usize::try_from(flow.values[id].constant?).ok();
        let back =
            flow.values.iter().position(|value| value.made_by.is_some_and(|entry| entry.opcode == RETURN))?;
        let copy = &flow.values[(0..back).rfind(|&id| flow.opcode(id) == Some(CODECOPY))?];
        let (start, length) = (number(copy.inputs[1])?, number(copy.inputs[2])?);
        // Offsets in the code of a child contract count from that code's start, and so point backwards.
        let is_own = start > copy.made_by?.pc as usize && number(flow.values[back].inputs[1])? >= length;
        is_own.then_some(start..start.checked_add(length)?)
    })
}
