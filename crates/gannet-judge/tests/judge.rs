//! The committed bytecode, and seeded properties of the runner and the shrinker.

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::{env, fs};

use alloy_primitives::{U256, keccak256};
use alloy_sol_types::SolValue;
use gannet_evm::{Machine, Status, Tiering};
use gannet_judge::*;
use gannet_project::{Options, Version};
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use serde_json::{Value, json};

const ETHER: u128 = 10u128.pow(18);

fn options() -> Options {
    Options { no_download: true, ..Options::default() }
}

fn world(file: &str, contract: &str) -> World {
    let path =
        Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("../gannet/tests/fixtures/oracles/{file}.sol"));
    let project = Arc::new(gannet_project::load(&path, &options()).unwrap());
    World::new(project, Settings { contract: Some(contract.into()), ..Settings::default() }, Tiering::Auto)
        .unwrap()
}

fn call(world: &World, sender: &str, signature: &str, arguments: Vec<u8>) -> Call {
    let data = [&keccak256(signature)[..4], &arguments].concat();
    Call {
        sender: world.address_of(sender).unwrap(),
        target: world.targets[0].address,
        data,
        ..Call::default()
    }
}

/// Set `GANNET_BLESS=1` to rewrite the bytecode after changing its source.
#[test]
fn committed_bytecode_is_what_its_source_compiles_to() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("contracts");
    let source = |file| json!({ "content": fs::read_to_string(folder.join(file)).unwrap() });
    let input = json!({
        "language": "Solidity",
        "sources": { "Attacker.sol": source("Attacker.sol"), "Mock.sol": source("Mock.sol") },
        "settings": {
            "optimizer": { "enabled": true, "runs": 200 },
            "evmVersion": "byzantium",
            "metadata": { "appendCBOR": false },
            "outputSelection": { "*": { "*": ["evm.deployedBytecode.object"] } },
        },
    });
    let mut solc =
        Command::new(gannet_project::solc_executable(&Version::new(0, 8, 19), &options()).unwrap());
    let mut solc = solc.arg("--standard-json").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    solc.stdin.take().unwrap().write_all(input.to_string().as_bytes()).unwrap();
    let output: Value = serde_json::from_slice(&solc.wait_with_output().unwrap().stdout).unwrap();
    for (file, name) in [("Attacker.sol", "Attacker"), ("Attacker.sol", "Script"), ("Mock.sol", "Mock")] {
        let compiled = output["contracts"][file][name]["evm"]["deployedBytecode"]["object"].as_str();
        let compiled = compiled.unwrap_or_else(|| panic!("{}", output["errors"]));
        let path = folder.join(format!("{name}.hex"));
        if env::var_os("GANNET_BLESS").is_some() {
            fs::write(&path, format!("{compiled}\n")).unwrap();
        }
        assert_eq!(fs::read_to_string(path).unwrap().trim(), compiled, "{name}");
    }
}

fn random_call(world: &World, rng: &mut SmallRng, depth: usize) -> Call {
    let target = world.targets.choose(rng).unwrap();
    let function = target.functions.choose(rng).unwrap();
    let senders = if depth == 0 { &ACTORS[..] } else { &ACTORS[..2] };
    let sender = senders.choose(rng).unwrap().address;
    let Entry::Selector(selector) = function.entry else { panic!("the fixtures have no fallback") };
    let named = if world.is_attacker(sender) { ACTORS[..2].choose(rng).unwrap().address } else { sender };
    let data = [&selector[..], &named.abi_encode().repeat(function.inputs.len())].concat();
    let value = U256::from(if function.payable { rng.random_range(1..9 * ETHER) } else { 0 });
    let replies = (0..if depth < 2 { rng.random_range(0..3) } else { 0 }).map(|_| Reply {
        success: rng.random_ratio(9, 10),
        data: Vec::new(),
        calls: (0..rng.random_range(0..3)).map(|_| random_call(world, rng, depth + 1)).collect(),
    });
    Call { sender, target: target.address, value, data, replies: replies.collect() }
}

fn random_steps(world: &World, seed: u64, length: usize) -> Vec<Step> {
    let mut rng = SmallRng::seed_from_u64(seed);
    let step = |_| {
        let advance = Advance { seconds: rng.random_range(0..2), ..Advance::default() };
        Step { advance, ..random_call(world, &mut rng, 0).into() }
    };
    (0..length).map(step).collect()
}

#[test]
fn the_watcher_agrees_with_stock_revm_on_random_trees_and_leaves_the_script_empty() {
    let world = world("Thefts", "CrossFunction");
    let (mut watcher, mut evm) = Watcher::new(&world);
    let script = evm.slots(SCRIPT);
    for seed in 0..30 {
        watcher.restore(&mut evm, &world.root);
        let steps = random_steps(&world, seed, 12);
        let statuses: Vec<Status> =
            steps.iter().map(|it| watcher.run(&mut evm, it, |_, _| {}).status).collect();
        let replay = world.replay(&steps).unwrap();
        assert_eq!(
            statuses,
            replay.traces.iter().map(|trace| trace.status).collect::<Vec<_>>(),
            "seed {seed}"
        );
        let of_attackers = replay.changes.iter().filter(|change| world.is_attacker(change.account));
        let gain: i128 =
            of_attackers.map(|change| change.after.to::<i128>() - change.before.to::<i128>()).sum();
        assert_eq!(watcher.position().gain, gain, "seed {seed}");
        assert!(
            replay.changes.iter().all(|change| evm.balance(change.account) == change.after),
            "seed {seed}"
        );
        assert_eq!(evm.slots(SCRIPT), script, "seed {seed}");
    }
}

#[test]
fn any_sequence_with_a_simple_reentrancy_shrinks_to_four_calls() {
    let world = world("Thefts", "Reentrant");
    let pay = |sender, ether| Call {
        value: U256::from(ether * ETHER + 7),
        ..call(&world, sender, "deposit()", vec![])
    };
    let withdraw = call(&world, "attacker4", "withdraw()", vec![]);
    let replies = vec![Reply { success: true, data: vec![1], calls: vec![withdraw.clone()] }];
    let attack = [pay("attacker4", 900), pay("user2", 5000), Call { replies, ..withdraw }];
    let hidden = |seed| {
        let mut steps = random_steps(&world, seed, 24);
        steps.retain(|step| !["attacker4", "user2"].contains(&world.name_of(step.call.sender).unwrap()));
        let third = steps.len() / 3;
        (0..3).for_each(|index| steps.insert(index * third + index, attack[index].clone().into()));
        steps
    };
    let findings: Vec<_> = (0..40).flat_map(|seed| world.findings(&hidden(seed)).unwrap()).collect();
    assert_eq!(findings.len(), 40);
    for Finding { verdict, sequence } in findings {
        assert_eq!(verdict.title, "attacker gains 1 ether through re-entry into withdraw()", "{sequence:?}");
        assert_eq!(sequence.calls(), 4, "{sequence:?}");
        assert!(sequence.steps.iter().all(|step| step.advance.is_none()), "{sequence:?}");
    }
}

#[test]
fn shrinking_for_coverage_is_stable_and_removes_repeats() {
    let world = world("Thefts", "CrossFunction");
    for seed in 0..5 {
        let shrunk = world.shrink_keeping_coverage(&random_steps(&world, seed, 40));
        assert!((1..20).contains(&shrunk.len()), "seed {seed}: {} steps", shrunk.len());
        assert_eq!(world.shrink_keeping_coverage(&shrunk), shrunk, "seed {seed}");
    }
}

#[test]
fn each_argument_shrinks_to_the_plainest_that_fails() {
    let world = world("Assertions", "Arguments");
    let signature = "run(uint256,int8,bytes,uint16[],bool,address)";
    let run = |sender, large: u64, negative: i8, blob: &[u8], list: &[u16], flag: bool, named| {
        let (blob, named) =
            (alloy_primitives::Bytes::copy_from_slice(blob), world.address_of(named).unwrap());
        call(&world, sender, signature, (large, negative, blob, list, flag, named).abi_encode_params())
    };
    let messy = Call {
        value: U256::from(12345),
        ..run("deployer", u64::MAX, -100, &[9; 70], &[1, 2, 900], true, "attacker3")
    };
    let findings = world.findings(&[messy.into()]).unwrap();
    assert_eq!(findings[0].sequence.steps, [run("user", 1001, -6, &[0, 0], &[8], false, "user").into()]);
}

#[test]
fn static_calls_are_answered_in_turn() {
    let world = world("Assertions", "AsksTwice");
    let answer = |price: u64| Answer {
        selector: keccak256("price()")[..4].try_into().unwrap(),
        success: true,
        data: price.abi_encode(),
    };
    let compare = call(&world, "user", "compare(address)", ACTORS[0].address.abi_encode());
    let fails = |answers| !world.findings(&[Step { answers, ..compare.clone().into() }]).unwrap().is_empty();
    assert!(!fails(vec![answer(5)]));
    assert!(fails(vec![answer(5), answer(6)]));
}

#[test]
fn attackers_can_refuse_ether_under_a_stipend() {
    let world = world("Assertions", "RefusedEther");
    let refund = call(&world, "attacker2", "refund()", vec![]);
    let fails = |answers| !world.findings(&[Step { answers, ..refund.clone().into() }]).unwrap().is_empty();
    assert!(!fails(vec![]));
    assert!(fails(vec![Answer::default()]));
}

#[test]
fn an_attacker_is_seen_at_every_offset_of_a_call() {
    let world = world("Thefts", "Reentrant");
    for actor in ACTORS {
        for (before, after) in (0..60).flat_map(|before| [(before, 0), (before, 7)]) {
            let data = [&vec![0; before], &actor.address[..], &vec![0; after]].concat();
            assert_eq!(world.names_attacker(&Call { data, ..Call::default() }), actor.role.is_attacker());
        }
    }
}
