//! Real compiler output under each pipeline, called with random arguments.

use std::fs::File;
use std::process::Command;

use alloy_dyn_abi::{DynSolType, DynSolValue, Specifier};
use alloy_json_abi::{Function, JsonAbi, StateMutability};
use alloy_primitives::{Address, Bytes, I256, U256};
use gannet_evm::{Block, Machine, Reference, Rules};
use gannet_project::{Options, solc_executable};
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use serde_json::{Value, json};

use crate::assembly::Assembly;
use crate::case::{Account, Case, Probes, Transaction};
use crate::words::{mask, pick, word};

const USERS: [Address; 3] = [Address::repeat_byte(1), Address::repeat_byte(2), Address::repeat_byte(3)];

pub(crate) struct Contract {
    abi: JsonAbi,
    init_code: Bytes,
}

pub(crate) fn contracts() -> Vec<Contract> {
    let modern = [include_str!("contracts/Modern.sol"), include_str!("../../../../benchmarks/Amm.sol")];
    let old = [include_str!("contracts/Old.sol")];
    let optimised = |enabled| json!({ "optimizer": { "enabled": enabled } });
    let via_ir = json!({ "optimizer": { "enabled": true }, "viaIR": true });
    [
        compile("0.8.19", &modern, optimised(true)),
        compile("0.8.19", &modern, optimised(false)),
        compile("0.8.19", &modern, via_ir),
        compile("0.4.26", &old, optimised(true)),
        compile("0.4.26", &old, optimised(false)),
    ]
    .into_iter()
    .flatten()
    .collect()
}

/// The contracts in `sources` whose constructors take no arguments.
fn compile(version: &str, sources: &[&str], mut settings: Value) -> Vec<Contract> {
    let solc = solc_executable(&version.parse().unwrap(), &Options::default()).unwrap();
    settings["outputSelection"] = json!({ "*": { "*": ["abi", "evm.bytecode.object"] } });
    let sources: Value =
        sources.iter().zip(0..).map(|(text, n)| (format!("{n}.sol"), json!({ "content": text }))).collect();
    let input = tempfile::NamedTempFile::new().unwrap();
    serde_json::to_writer(
        &input,
        &json!({ "language": "Solidity", "sources": sources, "settings": settings }),
    )
    .unwrap();
    let output =
        Command::new(solc).arg("--standard-json").stdin(File::open(&input).unwrap()).output().unwrap();
    let output: Value = serde_json::from_slice(&output.stdout).unwrap();
    let files = output["contracts"].as_object().filter(|files| !files.is_empty());
    let files = files.unwrap_or_else(|| panic!("solc {version} failed: {}", output["errors"]));
    let contracts =
        files.values().flat_map(|file| file.as_object().unwrap().values()).map(|contract| Contract {
            abi: serde_json::from_str(&contract["abi"].to_string()).unwrap(),
            init_code: contract["evm"]["bytecode"]["object"].as_str().unwrap().parse().unwrap(),
        });
    contracts
        .filter(|it| it.abi.constructor().is_none_or(|constructor| constructor.inputs.is_empty()))
        .collect()
}

/// The contract as its constructor leaves it, a second creation of it, and calls to the first.
pub(crate) fn case(contract: &Contract, seed: u64) -> Case {
    let rng = &mut SmallRng::seed_from_u64(seed);
    let creation = Transaction {
        caller: USERS[0],
        data: contract.init_code.clone(),
        gas: 30_000_000,
        is_traced: true,
        ..Transaction::default()
    };
    let mut reference = Reference::new(Rules::default());
    USERS.into_iter().for_each(|user| reference.set_balance(user, U256::ONE << 100));
    let address = reference.transact(&creation.as_tx(), None).created.expect("the constructor succeeds");
    let functions: Vec<_> = contract.abi.functions().collect();
    let calls = (0..500).map(|index| {
        let function = pick(rng, &functions);
        call(rng, address, function, index)
    });
    let mut case = Case {
        rules: Rules::default(),
        accounts: accounts(&reference),
        transactions: [creation].into_iter().chain(calls).collect(),
        probes: Probes::random(rng, USERS[1]),
        warms_up: rng.random(),
    };
    case.add_gas_cuts(rng, 25);
    case
}

fn accounts(reference: &Reference) -> Vec<Account> {
    let account = |address| Account {
        address,
        balance: reference.balance(address),
        nonce: reference.nonce(address),
        code: Assembly::raw(reference.code(address)),
        storage: reference.slots(address),
    };
    let mut accounts: Vec<_> = reference.accounts().map(account).collect();
    accounts.sort_by_key(|account| account.address);
    accounts
}

fn call(rng: &mut SmallRng, contract: Address, function: &Function, index: u64) -> Transaction {
    let arguments =
        function.inputs.iter().map(|input| value(rng, &input.resolve().unwrap(), contract)).collect();
    let mut data = [function.selector().to_vec(), DynSolValue::Tuple(arguments).abi_encode_params()].concat();
    let position = rng.random_range(..data.len());
    match rng.random_range(0..20) {
        0 => data.truncate(position),
        1 => data[position] = rng.random(),
        _ => {}
    }
    let pays = function.state_mutability == StateMutability::Payable || rng.random_ratio(1, 50);
    Transaction {
        block: Block { number: index + 1, timestamp: 1_700_000_000 + 12 * index, ..Block::default() },
        caller: pick(rng, &USERS),
        origin: USERS[0],
        to: Some(contract),
        value: if pays { word(rng) & mask(70) } else { U256::ZERO },
        data: data.into(),
        gas: 2_000_000,
        is_traced: index.is_multiple_of(40),
        ..Transaction::default()
    }
}

fn value(rng: &mut SmallRng, kind: &DynSolType, contract: Address) -> DynSolValue {
    let mut values = |kind, count| (0..count).map(|_| value(rng, kind, contract)).collect::<Vec<_>>();
    match kind {
        DynSolType::FixedArray(element, count) => DynSolValue::FixedArray(values(element, *count)),
        DynSolType::Tuple(fields) => DynSolValue::Tuple(fields.iter().flat_map(|it| values(it, 1)).collect()),
        DynSolType::Array(element) => {
            let mut elements = values(element, 6);
            elements.truncate(rng.random_range(0..=6));
            DynSolValue::Array(elements)
        }
        DynSolType::Bool => DynSolValue::Bool(rng.random()),
        DynSolType::Address => DynSolValue::Address(pick(rng, &[USERS[0], USERS[1], USERS[2], contract])),
        DynSolType::Uint(bits) => DynSolValue::Uint(word(rng) & mask(*bits), *bits),
        DynSolType::Int(bits) => {
            DynSolValue::Int(I256::from_raw(word(rng) << (256 - bits)).asr(256 - bits), *bits)
        }
        DynSolType::FixedBytes(size) => {
            DynSolValue::FixedBytes((word(rng) << (256 - 8 * size)).into(), *size)
        }
        DynSolType::Bytes | DynSolType::String => {
            DynSolValue::Bytes((0..pick(rng, &[0, 1, 31, 32, 33, 70])).map(|_| rng.random()).collect())
        }
        other => panic!("no fixture takes {other}"),
    }
}
