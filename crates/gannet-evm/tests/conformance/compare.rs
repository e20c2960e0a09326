//! Runs a case on stock revm and on each tier, and finds the first difference.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fmt::{self, Debug};
use std::panic::{AssertUnwindSafe, catch_unwind};

use alloy_primitives::{Address, Bytes, U256};
use gannet_evm::{Channel, Engine, Event, Evm, Hit, Machine, Receipt, Reference, Status, Tiering, Tx};
use revm::bytecode::opcode::{LOG0, PUSH1, PUSH2};

use crate::case::{Case, Transaction};
use crate::trace::Trace;

/// Edges that a case's muting applies to. Its code has fewer.
const EDGES: u32 = 1 << 13;
/// Gas that `Tiering::Auto` may spend repeating one transaction until it compiles something.
const WARM_UP_GAS: u64 = 300_000_000;
const WARM_UP_REPETITIONS: u64 = 20_000;

#[derive(Debug)]
pub(crate) struct Difference {
    /// What differs, such as "Eager: gas".
    pub(crate) subject: String,
    detail: String,
    /// Index of the transaction that showed it.
    pub(crate) transaction: usize,
}

pub(crate) type Agreement = Result<(), Difference>;

/// What the cases so far have exercised.
#[derive(Default)]
pub(crate) struct Tally {
    cases: usize,
    pub(crate) statuses: HashMap<Status, usize>,
    pub(crate) opcodes: HashSet<u8>,
    hits: usize,
    pub(crate) eager_units: usize,
    pub(crate) auto_units: usize,
}

/// What the search reads after `Evm::execute`.
struct Feedback {
    status: Status,
    hits: Vec<Hit>,
    events: Vec<Event>,
    logs: Vec<(Address, Vec<U256>, Bytes, bool)>,
    writes: Vec<(Address, U256, U256, U256)>,
}

struct Tier {
    tiering: Tiering,
    evm: Evm,
}

pub(crate) fn compare(case: &Case, tally: &mut Tally) -> Agreement {
    let mut reference = Reference::new(case.rules);
    case.install(&mut reference);
    let tierings =
        [Tiering::Interpreter, Tiering::Eager].into_iter().chain(case.warms_up.then_some(Tiering::Auto));
    let mut tiers: Vec<_> = tierings.map(|tiering| Tier::new(case, tiering)).collect();
    for (index, transaction) in case.transactions.iter().enumerate() {
        let step = AssertUnwindSafe(|| compare_transaction(transaction, &mut reference, &mut tiers, tally));
        let agreement = catch_unwind(step).unwrap_or_else(|_| same("completion", &"no panic", &"a panic"));
        agreement.map_err(|difference| Difference { transaction: index, ..difference })?;
    }
    tally.cases += 1;
    tally.eager_units += tiers[1].units();
    tally.auto_units += tiers.get(2).map_or(0, Tier::units);
    Ok(())
}

fn compare_transaction(
    transaction: &Transaction,
    reference: &mut Reference,
    tiers: &mut [Tier],
    tally: &mut Tally,
) -> Agreement {
    reference.set_block(&transaction.block);
    tiers.iter_mut().for_each(|tier| tier.evm.set_block(&transaction.block));
    if transaction.is_traced {
        compare_traces(&transaction.as_tx(), reference, &mut tiers[0].evm, tally)?;
    }
    let expected = run(reference, transaction);
    *tally.statuses.entry(expected.status).or_default() += 1;
    let mut interpreted = None;
    for tier in tiers {
        let agreement = tier.check(transaction, &expected).and_then(|feedback| {
            same_state(reference, &tier.evm, [])?;
            match &interpreted {
                Some(interpreted) => same_feedback(interpreted, &feedback)?,
                None => interpreted = Some(feedback),
            }
            Ok(())
        });
        agreement
            .map_err(|it| Difference { subject: format!("{:?}: {}", tier.tiering, it.subject), ..it })?;
    }
    tally.hits += interpreted.map_or(0, |feedback| feedback.hits.len());
    Ok(())
}

fn compare_traces(tx: &Tx<'_>, reference: &mut Reference, evm: &mut Evm, tally: &mut Tally) -> Agreement {
    let (mut expected, mut actual) = (Trace::default(), Trace::default());
    let expected_receipt = reference.simulate(tx, Some(&mut expected));
    let actual_receipt = evm.simulate(tx, Some(&mut actual));
    tally.opcodes.extend(expected.opcodes());
    same_items("trace", &expected.records, &actual.records)?;
    same_receipt(&expected_receipt, &actual_receipt)
}

fn run(machine: &mut dyn Machine, transaction: &Transaction) -> Receipt {
    let tx = transaction.as_tx();
    if transaction.is_simulated { machine.simulate(&tx, None) } else { machine.transact(&tx, None) }
}

impl Tier {
    fn new(case: &Case, tiering: Tiering) -> Self {
        let engine = Engine::new(case.rules, tiering);
        for code in case.accounts.iter().map(|account| account.code.assemble()) {
            engine.watch_arithmetic(&code, &case.probes.watched_operations(&code));
        }
        let mut evm = Evm::new(engine);
        evm.watch(case.probes.watched_account);
        for edge in (0..EDGES).filter(|edge| case.probes.muted >> (edge % 64) & 1 == 1) {
            evm.set_muted(Channel(0), edge, true);
        }
        case.install(&mut evm);
        Self { tiering, evm }
    }

    fn units(&self) -> usize {
        self.evm.engine().compiled().0
    }

    /// Runs the transaction on the hot path, undoes it, and runs it again as a `Machine`.
    fn check(&mut self, transaction: &Transaction, expected: &Receipt) -> Result<Feedback, Difference> {
        let tx = transaction.as_tx();
        if self.tiering == Tiering::Auto && transaction.is_traced && !transaction.is_simulated {
            self.warm_up(&tx, expected.gas_used);
        }
        let checkpoint = self.evm.checkpoint();
        let status = self.evm.execute(&tx);
        same_status(expected.status, status)?;
        same_output(&expected.output, self.evm.output())?;
        same("gas", &expected.gas_used, &self.evm.gas_used())?;
        let feedback = Feedback::of(&self.evm, status);
        self.evm.rollback(checkpoint);
        same_receipt(expected, &run(&mut self.evm, transaction))?;
        if !status.is_success() {
            self.check_memory_is_clean()?;
        }
        Ok(feedback)
    }

    /// Transactions share their memory, so one that ends abruptly must leave nothing in it.
    fn check_memory_is_clean(&mut self) -> Agreement {
        let log_8_kib = [PUSH2, 0x20, 0, PUSH1, 0, LOG0];
        let receipt = self.evm.simulate(&Tx { data: &log_8_kib, gas: 1_000_000, ..Tx::default() }, None);
        same(
            "first stale byte of memory",
            &None,
            &receipt.logs[0].data.data.iter().position(|&byte| byte != 0),
        )
    }

    /// Makes one path hot, so that later transactions enter code that was compiled before they were seen.
    fn warm_up(&mut self, tx: &Tx<'_>, gas: u64) {
        let (checkpoint, units) = (self.evm.checkpoint(), self.units());
        for _ in 0..WARM_UP_REPETITIONS.min(WARM_UP_GAS / gas.max(1)) {
            self.evm.execute(tx);
            self.evm.rollback(checkpoint);
            if self.units() > units {
                break;
            }
        }
    }
}

impl Feedback {
    fn of(evm: &Evm, status: Status) -> Self {
        let logs =
            evm.logs().map(|log| (log.address, log.topics.to_vec(), log.data.to_vec().into(), log.reverted));
        Self {
            status,
            hits: evm.hits().to_vec(),
            events: evm.events().to_vec(),
            logs: logs.collect(),
            writes: evm.writes().map(|write| (write.address, *write.key, *write.old, *write.new)).collect(),
        }
    }
}

fn same_feedback(interpreted: &Feedback, compiled: &Feedback) -> Agreement {
    same("status", &interpreted.status, &compiled.status)?;
    same_items("hits", &interpreted.hits, &compiled.hits)?;
    same_items("events", &interpreted.events, &compiled.events)?;
    same_items("logs with the reverted ones", &interpreted.logs, &compiled.logs)?;
    same_items("writes", &interpreted.writes, &compiled.writes)
}

pub(crate) fn same_receipt(expected: &Receipt, actual: &Receipt) -> Agreement {
    same_status(expected.status, actual.status)?;
    same_output(&expected.output, &actual.output)?;
    same_items("logs", &expected.logs, &actual.logs)?;
    same("gas", &expected.gas_used, &actual.gas_used)?;
    same("refund", &expected.gas_refund, &actual.gas_refund)?;
    same("created address", &expected.created, &actual.created)
}

/// Only a trace shows whether revm's lack of gas came with a lack of operands, so only traces tell them apart.
fn same_status(expected: Status, actual: Status) -> Agreement {
    if (expected, actual) == (Status::OutOfGas, Status::Halt) {
        Ok(())
    } else {
        same("status", &expected, &actual)
    }
}

fn same_output(expected: &[u8], actual: &[u8]) -> Agreement {
    if expected == actual {
        return Ok(());
    }
    let words = |bytes: &[u8]| bytes.chunks(32).map(Bytes::copy_from_slice).collect::<Vec<_>>();
    same_items("output", &words(expected), &words(actual))
}

/// Compares every account that either machine knows of, and `others`.
pub(crate) fn same_state(
    reference: &Reference,
    evm: &Evm,
    others: impl IntoIterator<Item = Address>,
) -> Agreement {
    let addresses: BTreeSet<_> = reference.accounts().chain(evm.contracts()).chain(others).collect();
    for address in addresses {
        same("balance", &(address, reference.balance(address)), &(address, evm.balance(address)))?;
        same("nonce", &(address, reference.nonce(address)), &(address, evm.nonce(address)))?;
        same("code", &(address, reference.code(address)), &(address, evm.code(address)))?;
        same("storage", &(address, reference.slots(address)), &(address, evm.slots(address)))?;
    }
    Ok(())
}

fn same<T: PartialEq + Debug>(subject: &str, expected: &T, actual: &T) -> Agreement {
    if expected == actual {
        return Ok(());
    }
    let detail = format!("  expected {expected:?}\n  actual   {actual:?}");
    Err(Difference { subject: subject.into(), detail, transaction: 0 })
}

fn same_items<T: PartialEq + Debug>(subject: &str, expected: &[T], actual: &[T]) -> Agreement {
    let agreeing = expected.iter().zip(actual).take_while(|(a, b)| a == b).count();
    same(subject, &expected.get(agreeing), &actual.get(agreeing)).map_err(|it| {
        let detail = format!("  item {agreeing}, after {:?}\n{}", expected[..agreeing].last(), it.detail);
        Difference { detail, ..it }
    })
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Transaction {} differs in {}\n{}", self.transaction, self.subject, self.detail)
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { cases, statuses, hits, eager_units, auto_units, .. } = self;
        let transactions: usize = statuses.values().sum();
        write!(f, "{cases} cases, {transactions} transactions {statuses:?}, {hits} hits, ")?;
        write!(f, "{eager_units} units compiled eagerly and {auto_units} when hot")
    }
}
