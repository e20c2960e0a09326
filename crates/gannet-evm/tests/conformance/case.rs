//! A world and the transactions to run in it.

use std::fmt;

use alloy_primitives::{Address, Bytes, U256, hex};
use gannet_evm::{Arithmetic, Block, Envelope, Machine, Reference, Rules, Tx};
use rand::Rng;
use rand::rngs::SmallRng;
use revm::bytecode::opcode::{ADD, EXP, MUL, PUSH0, PUSH1, PUSH32, SUB};

use crate::assembly::Assembly;
use crate::trace::Trace;
use crate::words::pick;

#[derive(Clone, Debug, Default)]
pub(crate) struct Case {
    pub(crate) rules: Rules,
    pub(crate) accounts: Vec<Account>,
    pub(crate) transactions: Vec<Transaction>,
    pub(crate) probes: Probes,
    /// Whether `Tiering::Auto` takes part, which costs many repetitions.
    pub(crate) warms_up: bool,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Account {
    pub(crate) address: Address,
    pub(crate) balance: U256,
    pub(crate) nonce: u64,
    pub(crate) code: Assembly,
    pub(crate) storage: Vec<(U256, U256)>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Transaction {
    pub(crate) block: Block,
    pub(crate) caller: Address,
    pub(crate) origin: Address,
    pub(crate) to: Option<Address>,
    pub(crate) value: U256,
    pub(crate) data: Bytes,
    pub(crate) gas: u64,
    pub(crate) envelope: Option<Envelope>,
    /// Whether its effects are discarded.
    pub(crate) is_simulated: bool,
    pub(crate) is_traced: bool,
}

/// What the engines are asked to report.
#[derive(Clone, Debug, Default)]
pub(crate) struct Probes {
    /// Edge `e` is muted if bit `e % 64` is set.
    pub(crate) muted: u64,
    /// The type that all arithmetic is watched as: whether it is signed, and its width.
    pub(crate) watched_type: Option<(bool, u16)>,
    pub(crate) watched_account: Address,
}

impl Transaction {
    pub(crate) fn as_tx(&self) -> Tx<'_> {
        let Self { caller, origin, to, value, gas, .. } = *self;
        Tx { caller, origin, to, value, gas, data: &self.data, envelope: self.envelope.as_ref() }
    }
}

impl Probes {
    pub(crate) fn random(rng: &mut SmallRng, watched_account: Address) -> Self {
        let some = rng.random();
        let watched_type = (rng.random(), pick(rng, &[8, 64, 72, 128, 160, 248, 256, 256]));
        Self {
            muted: pick(rng, &[0, 0, some, u64::MAX]),
            watched_type: rng.random_ratio(1, 3).then_some(watched_type),
            watched_account,
        }
    }

    pub(crate) fn watched_operations(&self, code: &[u8]) -> Vec<(u32, Arithmetic)> {
        let Some((signed, bits)) = self.watched_type else { return Vec::new() };
        let mut operations = Vec::new();
        let mut pc = 0;
        while let Some(&opcode) = code.get(pc) {
            match opcode {
                ADD | SUB | MUL | EXP => operations.push((pc as u32, Arithmetic { opcode, signed, bits })),
                PUSH1..=PUSH32 => pc += usize::from(opcode - PUSH0),
                _ => {}
            }
            pc += 1;
        }
        operations
    }
}

impl Case {
    pub(crate) fn install(&self, machine: &mut dyn Machine) {
        for account in &self.accounts {
            machine.set_balance(account.address, account.balance);
            machine.set_nonce(account.address, account.nonce);
            machine.set_code(account.address, &account.code.assemble());
            for &(key, value) in &account.storage {
                machine.set_storage(account.address, key, value);
            }
        }
    }

    /// Puts simulated copies before one transaction in `one_in`, each with just enough gas to reach
    /// some instruction, or one too little.
    pub(crate) fn add_gas_cuts(&mut self, rng: &mut SmallRng, one_in: u32) {
        let mut reference = Reference::new(self.rules);
        self.install(&mut reference);
        for transaction in std::mem::take(&mut self.transactions) {
            reference.set_block(&transaction.block);
            if rng.random_ratio(1, one_in) {
                let mut trace = Trace::default();
                let total = reference.simulate(&transaction.as_tx(), Some(&mut trace)).gas_used;
                let mut points: Vec<_> =
                    trace.gas_of_first_frame().map(|left| transaction.gas - left).collect();
                points.push(total);
                let mut cuts = vec![total, total.saturating_sub(1), rng.random_range(0..=total)];
                cuts.extend((0..8).map(|_| pick(rng, &points).saturating_sub(rng.random_range(0..2))));
                let cut = |gas| Transaction { gas, is_simulated: true, ..transaction.clone() };
                self.transactions.extend(cuts.into_iter().map(cut));
            }
            reference.transact(&transaction.as_tx(), None);
            self.transactions.push(transaction);
        }
    }
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{:?}\n{:?}", self.rules, self.probes)?;
        for Account { address, balance, nonce, code, storage } in &self.accounts {
            writeln!(f, "account {address:#x}: balance {balance}, nonce {nonce}, storage {storage:?}")?;
            writeln!(f, "  code 0x{}\n   {code}", hex::encode(code.assemble()))?;
        }
        for Transaction { caller, origin, to, value, data, gas, is_simulated, .. } in &self.transactions {
            let verb = if *is_simulated { "simulate" } else { "transact" };
            writeln!(f, "{verb} from {caller:#x} (origin {origin:#x}) to {to:?}, value {value}, gas {gas}")?;
            writeln!(f, "  data {data}")?;
        }
        Ok(())
    }
}
