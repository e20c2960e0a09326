//! Flips on real compiler output. Nothing but flips leads to the fixture's assertions.

use std::collections::{BTreeSet, VecDeque};

use alloy_primitives::{Address, U256, address, hex};
use gannet_evm::{Arithmetic, Block, Engine, Evm, Machine, Rules, Status, Test, Tiering, Tx};
use gannet_project::{Options, selector};
use gannet_solve::Terms;
use revm::bytecode::opcode::{ADD, EXP, MUL, SUB};

use crate::*;

const SENDERS: [Address; 2] = [
    address!("0x0000000000000000000000000000000000001001"),
    address!("0x0000000000000000000000000000000000002002"),
];
const FUNDS: U256 = U256::from_limbs([0, 1 << 20, 0, 0]);

#[derive(Clone, Debug, Default)]
struct Call {
    data: Vec<u8>,
    arguments: Vec<Input>,
    sender: Option<Address>,
    value: U256,
    seconds: u64,
}

impl Call {
    /// A call with all arguments zero. A dynamic one must stand alone, and has three words or 40 bytes.
    fn new(selector: &[u8], types: &[&str]) -> Self {
        let mut call = Self { data: selector.to_vec(), ..Self::default() };
        for ty in types {
            let offset = call.data.len();
            let width = |prefix| ty.strip_prefix(prefix).and_then(|digits: &str| digits.parse::<u16>().ok());
            let (words, inputs) = match *ty {
                "bytes" => (
                    vec![32, 40, 0, 0],
                    vec![Input::Bytes { offset: 68, len: 32 }, Input::Bytes { offset: 100, len: 8 }],
                ),
                "uint256[]" => (
                    vec![32, 3, 0, 0, 0],
                    [68, 100, 132].map(|offset| Input::Unsigned { offset, bits: 256 }).into(),
                ),
                "bool" => (vec![0], vec![Input::Unsigned { offset, bits: 1 }]),
                _ => (
                    vec![0],
                    vec![match (width("int"), width("bytes")) {
                        (Some(bits), _) => Input::Signed { offset, bits },
                        (_, Some(len)) => Input::Bytes { offset, len: len.into() },
                        _ => Input::Unsigned { offset, bits: width("uint").unwrap_or(160) },
                    }],
                ),
            };
            call.data.extend(words.into_iter().flat_map(|word: u8| U256::from(word).to_be_bytes::<32>()));
            call.arguments.extend(inputs);
        }
        call
    }

    fn apply(&mut self, change: &Change) {
        match change.input {
            Input::Value { .. } => self.value = change.value,
            Input::Seconds { .. } => self.seconds = change.value.to(),
            Input::Sender { .. } => self.sender = Some(Address::from_word(change.value.into())),
            _ => change.patch(&mut self.data),
        }
    }
}

struct Bench {
    evm: Evm,
    recorder: Recorder,
    contract: Address,
}

impl Bench {
    fn new() -> Self {
        let engine = Engine::new(Rules::default(), Tiering::Interpreter);
        let mut evm = Evm::new(engine.clone());
        SENDERS.iter().for_each(|&sender| evm.set_balance(sender, FUNDS * U256::from(4)));
        Self { evm, recorder: Recorder::new(engine), contract: Address::repeat_byte(7) }
    }

    /// The trace of `calls`, and whether the last one fails an assertion.
    fn run(&mut self, calls: &[Call]) -> (Trace, bool) {
        let (checkpoint, mut block, mut fails) =
            (self.evm.checkpoint(), Block { timestamp: 1000, ..Block::default() }, false);
        for call in calls {
            let mut inputs = call.arguments.clone();
            inputs.push(Input::Value { max: FUNDS });
            inputs.push(Input::Seconds { current: call.seconds, max: 1 << 30 });
            inputs.push(Input::Sender { among: SENDERS.into() });
            self.recorder.begin(&inputs);
            block.timestamp += call.seconds;
            self.evm.set_block(&block);
            let caller = call.sender.unwrap_or(SENDERS[0]);
            let tx = Tx {
                caller,
                to: Some(self.contract),
                value: call.value,
                data: &call.data,
                gas: 1 << 24,
                ..Tx::default()
            };
            let receipt = self.evm.transact(&tx, Some(&mut self.recorder));
            let is_assertion =
                receipt.output.starts_with(&hex!("4e487b71")) && receipt.output.ends_with(&[1]);
            fails = is_assertion || receipt.status == Status::Invalid;
        }
        self.evm.rollback(checkpoint);
        (self.recorder.finish(), fails)
    }

    /// Flips every guard of every path that flips lead to. Returns whether an assertion failed, and
    /// otherwise whether every flip was decided.
    fn explore(&mut self, calls: Vec<Call>) -> Result<(), bool> {
        let (mut queue, mut seen, mut is_decided) = (VecDeque::from([calls]), BTreeSet::new(), true);
        while let Some(calls) = queue.pop_front() {
            let (mut trace, fails) = self.run(&calls);
            if fails {
                return Ok(());
            }
            let guards = trace.guards().to_vec();
            seen.extend(guards.iter().map(|guard| (guard.tx, guard.edge, guard.nth)));
            for (index, guard) in guards.into_iter().enumerate() {
                if seen.contains(&(guard.tx, guard.edge ^ 1, guard.nth)) {
                    continue;
                }
                let flip = trace.flip(index, Budget::default());
                is_decided &= flip != Flip::Unknown;
                let (Flip::Solved(changes) | Flip::Guess(changes)) = &flip else { continue };
                let mut next = calls.clone();
                changes.iter().for_each(|change| next[change.tx].apply(change));
                let flipped = Guard { edge: guard.edge ^ 1, ..guard };
                let is_flipped = self.run(&next).0.guards().contains(&flipped);
                assert!(is_flipped || matches!(flip, Flip::Guess(_)), "{flip:?} of {guard:?} in {calls:?}");
                seen.insert((flipped.tx, flipped.edge, flipped.nth));
                queue.push_back(next);
            }
        }
        Err(is_decided)
    }
}

fn check_fixture(version: &str, settings: &str) {
    let mut source = include_str!("../fixtures/Guards.sol").replace("^0.8.0", version);
    if !version.starts_with("0.8") {
        source = source.replace("unchecked {", "{");
    }
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("foundry.toml"), format!("[profile.default]\n{settings}")).unwrap();
    std::fs::write(folder.path().join("Guards.sol"), source).unwrap();
    let options = Options { no_download: true, ..Options::default() };
    let project = gannet_project::load(&folder.path().join("Guards.sol"), &options).unwrap();
    let contract = project.choose(Some("Guards")).unwrap();
    let mut bench = Bench::new();
    let creation = Tx {
        caller: SENDERS[0],
        data: &contract.deploy.as_ref().unwrap().bytes,
        gas: 1 << 28,
        ..Tx::default()
    };
    bench.contract = bench.evm.transact(&creation, None).created.unwrap();
    let call = |name: &str| {
        let function = &contract.abi.function(name).unwrap()[0];
        Call::new(
            &selector(function)[..],
            &Vec::from_iter(function.inputs.iter().map(|input| input.ty.as_str())),
        )
    };
    let mut wrong = Vec::new();
    for name in contract.abi.functions.keys().filter(|name| *name != "store") {
        let calls = name.starts_with("then").then(|| call("store")).into_iter().chain([call(name)]);
        let expected = if name.starts_with("never") { Err(true) } else { Ok(()) };
        wrong.extend((bench.explore(calls.collect()) != expected).then_some(name));
    }
    assert!(wrong.is_empty(), "{wrong:?}");
}

#[test]
fn flips_reach_every_assertion_in_legacy_code() {
    check_fixture("0.8.19", "optimizer = false");
}

#[test]
fn flips_reach_every_assertion_in_code_from_ir() {
    check_fixture("0.8.19", "optimizer = true\nvia_ir = true");
}

#[test]
fn flips_reach_every_assertion_in_old_code() {
    check_fixture("0.4.26", "optimizer = true");
}

/// The trace of bare code on two zero words.
fn trace_of(code: &[u8]) -> (Trace, Address) {
    let mut bench = Bench::new();
    bench.evm.set_code(bench.contract, code);
    (bench.run(&[Call::new(&[], &["uint256", "uint256"])]).0, bench.contract)
}

#[test]
fn a_refutation_says_what_it_rests_on() {
    let flip = |code: &[u8]| {
        let (mut trace, _) = trace_of(code);
        trace.reach(trace.guards().last().map_or(0, |guard| guard.edge ^ 1), Budget::default())
    };
    // a < 0
    assert_eq!(flip(&hex!("5f 602035 10")), Flip::Impossible { on_any_path: true, in_any_state: true });
    // a < sload(0)
    assert_eq!(flip(&hex!("5f54 602035 10")), Flip::Impossible { on_any_path: true, in_any_state: false });
    // if (a) fail; a > 5
    assert_eq!(
        flip(&hex!("602035 60ff57 6005 602035 11")),
        Flip::Impossible { on_any_path: false, in_any_state: true }
    );
    // sstore(b, 9); a < sload(1)
    assert_eq!(flip(&hex!("6009 5f35 55 600154 602035 10")), Flip::Unknown);
    // mstore(b, 9); a < mload(64)
    assert_eq!(flip(&hex!("6009 5f35 52 604051 602035 10")), Flip::Unknown);
    // 1 < 2
    assert_eq!(flip(&hex!("6002 6001 10")), Flip::Independent);
}

#[test]
fn a_write_is_aimed_at_a_slot() {
    // sstore(a + 9, 1)
    let (mut trace, contract) = trace_of(&hex!("6001 6009 602035 01 55"));
    let change = Change { tx: 0, input: Input::Unsigned { offset: 32, bits: 256 }, value: U256::MAX };
    assert_eq!(trace.aim_write(contract, U256::from(8), Budget::default()), Flip::Solved(vec![change]));
}

#[test]
fn terms_for_wrapping_agree_with_the_engine() {
    let edges = |bits: usize| {
        [0, bits / 2, bits - 1].into_iter().flat_map(|bit| {
            let power = U256::ONE << bit;
            [power - U256::ONE, power, power + U256::ONE, power.wrapping_neg(), !power]
        })
    };
    for (bits, signed) in [8, 128, 200, 256].into_iter().flat_map(|bits| [(bits, false), (bits, true)]) {
        for opcode in [ADD, SUB, MUL, EXP].into_iter().filter(|&opcode| opcode != EXP || !signed) {
            let arithmetic = Arithmetic { opcode, signed, bits: bits as u16 };
            for (left, right) in edges(bits).flat_map(|left| edges(bits).map(move |right| (left, right))) {
                let mut terms = Terms::default();
                let [a, b] = [left, right].map(|value| terms.variable(value, U256::MAX));
                let fixed = [(terms.constant(left), b), (a, terms.constant(right))];
                for (a, b) in fixed.into_iter().chain((opcode != EXP).then_some((a, b))) {
                    let wraps = arithmetic::holds(&mut terms, Test::Wraps(arithmetic), a, b).unwrap();
                    assert_eq!(
                        terms.value(wraps).bit(0),
                        arithmetic.wraps(left, right),
                        "{arithmetic:?} {left} {right}"
                    );
                }
            }
        }
    }
}
