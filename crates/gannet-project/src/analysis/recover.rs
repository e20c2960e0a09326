//! What bare bytecode reveals: its functions, its compiler, and the runtime code within deploy code.

use alloy_json_abi::{Fallback, Function, JsonAbi, Param, StateMutability};
use alloy_primitives::hex;
use evmole::{CborValue, ContractInfoArgs, contract_info};
use revm::bytecode::opcode::{CALLDATALOAD, CALLDATASIZE, CODECOPY, JUMPDEST, RETURN};
use semver::Version;

use super::flow::Flow;
use crate::contract::RECOVERED_PREFIX;
use crate::source_map;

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

/// Where the code lies that deploy code copies out of itself and returns. `None` for runtime code.
pub(crate) fn runtime_range(code: &[u8]) -> Option<std::ops::Range<usize>> {
    let entries = source_map::decode(code, "");
    for block in entries.split(|entry| entry.opcode == JUMPDEST) {
        let flow = Flow::through(code, block);
        let operands = |opcode| {
            let uses = flow
                .values
                .iter()
                .filter(move |value| value.made_by.is_some_and(|entry| entry.opcode == opcode));
            uses.map(|value| &value.inputs)
        };
        // Only runtime code reads its input. What it returns later may be a child's code.
        if operands(CALLDATALOAD).next().is_some()
            || (operands(CALLDATASIZE).next().is_some() && operands(CODECOPY).next().is_none())
        {
            return None;
        }
        let number = |id: usize| usize::try_from(flow.values[id].constant?).ok();
        for (copied, returned) in
            operands(CODECOPY).flat_map(|copy| operands(RETURN).map(move |back| (copy, back)))
        {
            if let (Some(start), Some(length)) = (number(copied[1]), number(copied[2]))
                && number(returned[1]) == Some(length)
            {
                return Some(start..start.checked_add(length)?);
            }
        }
    }
    None
}

/// The runtime code within deploy code.
pub(crate) fn runtime_part(deploy: &[u8]) -> Option<&[u8]> {
    deploy.get(runtime_range(deploy)?)
}
