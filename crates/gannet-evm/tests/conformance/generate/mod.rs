//! Random worlds whose code is aimed at what an optimising compiler assumes.
//!
//! Programs are well formed by construction, so that they run far: the builder tracks the stack and
//! bounds its loops. Faults are then put in on purpose. Each program draws its own weights for the kinds
//! of statement, because a feature that is absent often lets another reach its fault.

mod builder;
mod calls;
mod control;
mod expressions;
mod memory;

use alloy_primitives::{Address, B256, Bytes, U256};
use gannet_evm::{Block, Envelope, Rules, SpecId};
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use crate::assembly::{Assembly, Item};
use crate::case::{Account, Case, Probes, Transaction};
use crate::words::{near, pick, word};
use builder::Builder;

const fn address(last: u8) -> Address {
    let mut bytes = [0xa0; 20];
    bytes[19] = last;
    Address::new(bytes)
}

const CONTRACTS: [Address; 3] = [address(1), address(2), address(3)];
/// The first contract's code with other immutables.
const TWIN: Address = address(4);
/// Holds an EIP-7702 designator.
const DELEGATOR: Address = address(5);
const USER: Address = address(6);
const ABSENT: Address = address(7);
const MINER: Address = address(8);
const SELECTORS: [u32; 4] = [0, 0x0000_0100, 0x70a0_8231, 0xffff_ffff];
/// Words of calldata after the selector.
const ARGUMENTS: usize = 4;
const BLOCK_NUMBER: u64 = 300;

/// Contracts that use every instruction and call one another.
pub(crate) fn programs(seed: u64) -> Case {
    let rng = &mut SmallRng::seed_from_u64(seed);
    let rules = Rules { spec: spec(rng), chain_id: rng.random(), limit_code_size: rng.random() };
    let mut constants = Vec::new();
    let mut accounts = Vec::new();
    for (address, size) in CONTRACTS.into_iter().zip([pick(rng, &[6, 15, 40]), 8, 3]) {
        let code = Builder::new(rng, rules.spec, &mut constants).program(size);
        accounts.push(account(rng, address, code));
    }
    let twin = with_other_immutables(rng, &accounts[0].code);
    let delegate = pick(rng, &[CONTRACTS[1], CONTRACTS[2], DELEGATOR, ABSENT, Address::with_last_byte(4)]);
    accounts.push(account(rng, TWIN, twin));
    accounts.push(account(rng, DELEGATOR, Assembly::raw([&[0xef, 1, 0], delegate.as_slice()].concat())));
    accounts.push(Account { address: USER, balance: U256::ONE << 130, ..Account::default() });
    if rng.random_ratio(1, 4) {
        // Where the first contract's next creation lands: a collision, or an account funded beforehand.
        let address = CONTRACTS[0].create(accounts[0].nonce);
        accounts.push(Account {
            address,
            balance: U256::ONE,
            nonce: rng.random_range(0..2),
            ..Account::default()
        });
    }
    let transactions = (0..30).map(|index| transaction(rng, rules.spec, &mut constants, index)).collect();
    let watched = pick(rng, &[CONTRACTS[1], USER]);
    let probes = Probes::random(rng, watched);
    let mut case = Case { rules, accounts, transactions, probes, warms_up: seed.is_multiple_of(8) };
    case.add_gas_cuts(rng, 6);
    case
}

/// One contract that only computes, mostly with the opcode that the seed selects, and many operands for it.
pub(crate) fn arithmetic(seed: u64) -> Case {
    let rng = &mut SmallRng::seed_from_u64(seed);
    let rules = Rules::default();
    let opcodes = expressions::pure_opcodes();
    let mut constants = Vec::new();
    let code =
        Builder::new(rng, rules.spec, &mut constants).calculation(opcodes[seed as usize % opcodes.len()]);
    let twin = with_other_immutables(rng, &code);
    let accounts = vec![account(rng, CONTRACTS[0], code), account(rng, TWIN, twin)];
    let transaction = |index: usize| Transaction {
        to: Some(pick(rng, &[CONTRACTS[0], CONTRACTS[0], CONTRACTS[0], TWIN])),
        data: calldata(rng, &constants),
        gas: 1_000_000,
        is_traced: index == 0,
        ..Transaction::default()
    };
    let transactions = (0..300).map(transaction).collect();
    Case {
        rules,
        accounts,
        transactions,
        probes: Probes::random(rng, USER),
        warms_up: seed.is_multiple_of(8),
    }
}

fn spec(rng: &mut SmallRng) -> SpecId {
    let specs: Vec<_> =
        (0..=u8::MAX).filter_map(SpecId::try_from_u8).filter(|it| Rules::SPECS.contains(it)).collect();
    if rng.random() { *Rules::SPECS.end() } else { pick(rng, &specs) }
}

fn account(rng: &mut SmallRng, address: Address, code: Assembly) -> Account {
    Account {
        address,
        balance: pick(rng, &[U256::ZERO, U256::from(5), U256::ONE << 64, U256::ONE << 128]),
        nonce: if rng.random_ratio(1, 30) { u64::MAX - 1 } else { 1 },
        code,
        storage: (0..3).map(|key| (U256::from(key), word(rng))).collect(),
    }
}

/// Code of the same shape, which the engine may be tempted to treat as the same code.
fn with_other_immutables(rng: &mut SmallRng, code: &Assembly) -> Assembly {
    let change = |item: &Item| match *item {
        Item::Push(_, 32) if rng.random_ratio(1, 3) => Item::Push(word(rng), 32),
        Item::Push(value, 20) => Item::Push(value ^ U256::from(rng.random_range(0..4)), 20),
        _ => item.clone(),
    };
    Assembly(code.0.iter().map(change).collect())
}

fn transaction(rng: &mut SmallRng, spec: SpecId, constants: &mut Vec<U256>, index: u64) -> Transaction {
    let (to, data) = match rng.random_range(0..20) {
        0 => (None, Builder::new(rng, spec, constants).init_code().assemble().into()),
        1 => (
            Some(pick(rng, &[DELEGATOR, ABSENT, USER, Address::with_last_byte(2)])),
            calldata(rng, constants),
        ),
        2..8 => (Some(pick(rng, &[CONTRACTS[1], CONTRACTS[2], TWIN])), calldata(rng, constants)),
        _ => (Some(CONTRACTS[0]), calldata(rng, constants)),
    };
    Transaction {
        block: block(rng, index),
        caller: pick(rng, &[USER, USER, USER, CONTRACTS[1]]),
        origin: pick(rng, &[USER, USER, ABSENT]),
        to,
        value: pick(rng, &[U256::ZERO, U256::ZERO, U256::ZERO, U256::ZERO, U256::ONE, U256::ONE << 65]),
        data,
        gas: pick(rng, &[300_000, 1_000_000]),
        envelope: rng.random_ratio(1, 4).then(|| envelope(rng)),
        is_simulated: false,
        is_traced: index.is_multiple_of(10),
    }
}

fn block(rng: &mut SmallRng, index: u64) -> Block {
    Block {
        number: BLOCK_NUMBER + index,
        timestamp: word(rng).wrapping_to(),
        gas_limit: word(rng).wrapping_to(),
        prevrandao: word(rng),
        coinbase: MINER,
        basefee: word(rng).wrapping_to(),
        blob_basefee: word(rng).wrapping_to(),
        hash_salt: rng.random_range(0..2),
    }
}

fn envelope(rng: &mut SmallRng) -> Envelope {
    Envelope {
        gas_price: word(rng).wrapping_to(),
        blob_hashes: vec![B256::from(word(rng)), B256::from(word(rng))],
        access_list: vec![(pick(rng, &CONTRACTS), vec![U256::ONE]), (ABSENT, Vec::new())],
    }
}

/// Arguments often lie next to one another or to a constant of the code, where comparisons turn.
fn calldata(rng: &mut SmallRng, constants: &[U256]) -> Bytes {
    let selector = if rng.random_ratio(1, 15) { rng.random() } else { pick(rng, &SELECTORS) };
    let mut data = selector.to_be_bytes().to_vec();
    let mut argument = U256::ZERO;
    for _ in 0..ARGUMENTS {
        argument = match rng.random_range(0..8) {
            0 => near(rng, argument),
            1 | 2 if !constants.is_empty() => {
                let constant = pick(rng, constants);
                near(rng, constant)
            }
            _ => word(rng),
        };
        data.extend(argument.to_be_bytes::<32>());
    }
    if rng.random_ratio(1, 10) {
        let anywhere = rng.random_range(..data.len());
        data.truncate(pick(rng, &[0, 1, 3, 4, anywhere, anywhere]));
    }
    data.into()
}
