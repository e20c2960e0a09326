//! One worker's EVM.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use alloy_primitives::{Address, B256, Bytes, Log, U256};

use crate::codes::CodeId;
use crate::host::{Conclusion, Host};
use crate::snapshot::Lineage;
use crate::state::{Account, AccountId, Field, to_address, to_word};
use crate::{Block, Channel, Edge, Engine, Event, Hit, LogView, Machine, Receipt};
use crate::{Snapshot, Status, Tracer, Tx, Write};

/// A point to undo to. Valid until the next [`Evm::restore`], or a rollback to before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Checkpoint(usize);

/// One worker's EVM. It grows the thread's stack when calls nest deeply.
#[derive(Debug)]
pub struct Evm {
    host: Box<Host>,
    lineage: Lineage,
    /// Where the last transaction began.
    last_start: Checkpoint,
    last_gas_used: u64,
}

impl Evm {
    /// An EVM with an empty world.
    pub fn new(engine: Arc<Engine>) -> Self {
        let host = Box::new(Host::new(engine));
        Self { host, lineage: Lineage::default(), last_start: Checkpoint(0), last_gas_used: 0 }
    }

    /// The engine whose code it runs.
    pub fn engine(&self) -> &Arc<Engine> {
        &self.host.engine
    }

    /// Long transactions end as [`Status::Aborted`] soon after this flag is raised.
    pub fn abort_on(&mut self, flag: Arc<AtomicBool>) {
        self.host.abort = flag;
    }

    /// Calls that name this account become events.
    pub fn watch(&mut self, address: Address) {
        self.host.state.watch(to_word(address));
    }

    /// The hot path: runs a transaction, keeps its effects if it succeeds, and allocates nothing. The
    /// accessors below describe it until the next one.
    #[inline]
    pub fn execute(&mut self, tx: &Tx<'_>) -> Status {
        self.conclude(|host| host.run(tx)).status
    }

    #[inline]
    fn conclude(&mut self, run: impl FnOnce(&mut Host) -> Conclusion) -> Conclusion {
        self.last_start = self.checkpoint();
        let conclusion = run(&mut self.host);
        self.last_gas_used = conclusion.gas_used;
        conclusion
    }

    /// Return or revert data.
    #[inline]
    pub fn output(&self) -> &[u8] {
        &self.host.return_data
    }

    /// Gas spent, before any refund.
    #[inline]
    pub fn gas_used(&self) -> u64 {
        self.last_gas_used
    }

    /// The unmuted edges taken, in order, and the same under either tier. Init code has no sites, and a
    /// frame that ran out of gas leaves no hits, logs or events.
    #[inline]
    pub fn hits(&self) -> &[Hit] {
        self.host.feedback.hits(&self.host.environment)
    }

    /// What happened below the top level.
    #[inline]
    pub fn events(&self) -> &[Event] {
        &self.host.feedback.events
    }

    /// All logs, reverted ones included.
    #[inline]
    pub fn logs(&self) -> impl Iterator<Item = LogView<'_>> {
        self.host.feedback.logs()
    }

    /// The storage writes that stand.
    #[inline]
    pub fn writes(&self) -> impl Iterator<Item = Write<'_>> {
        let state = &self.host.state;
        state.journal.get(self.last_start.0..).unwrap_or_default().iter().filter_map(|field| {
            let Field::Slot(id, old) = field else { return None };
            let slot = &state[*id];
            let address = to_address(state[slot.owner].address);
            (slot.value != *old).then_some(Write { address, key: &slot.key, old, new: &slot.value })
        })
    }

    /// Chooses whose muted edges apply from now on, channel 0 at first.
    #[inline]
    pub fn listen(&mut self, channel: Channel) {
        self.host.channel = channel;
    }

    /// A muted edge records no hits and costs about a cycle. An unmuted one costs a few ns a hit.
    #[inline]
    pub fn set_muted(&mut self, channel: Channel, edge: Edge, muted: bool) {
        self.host.feedback.channel(channel)[edge as usize] = u8::from(muted);
    }

    /// Remembers what the last transaction read, under the number `reader`. Call it right after undoing
    /// that transaction.
    #[inline]
    pub fn note_reads(&mut self, reader: usize) {
        self.host.note_reads(reader_bit(reader));
    }

    /// Whether the transaction last noted for `reader` would do just the same again, because nothing that
    /// it read has changed. It may be false without need, and always is for readers from 64 on.
    #[inline]
    pub fn would_repeat(&self, reader: usize) -> bool {
        self.host.state.fresh_readers & reader_bit(reader) != 0
    }

    /// The channel that [`Evm::listen`] chose.
    #[inline]
    pub fn channel(&self) -> Channel {
        self.host.channel
    }

    /// Equal checkpoints before and after a transaction mean that it changed nothing.
    #[inline]
    pub fn checkpoint(&self) -> Checkpoint {
        Checkpoint(self.host.state.journal.len())
    }

    /// Undoes everything since `checkpoint`.
    #[inline]
    pub fn rollback(&mut self, checkpoint: Checkpoint) {
        self.lineage.cut(checkpoint.0);
        self.host.state.undo(checkpoint.0);
    }

    /// The current state. Costs the writes since the last `restore` or `snapshot`.
    pub fn snapshot(&mut self) -> Snapshot {
        self.lineage.capture(&self.host.state, &self.host.codes)
    }

    /// Costs the writes between here and there. It also frees memory, so call it every few thousand
    /// transactions.
    pub fn restore(&mut self, snapshot: &Snapshot) {
        self.lineage.restore(&mut self.host.state, &mut self.host.codes, snapshot);
        self.last_start = self.checkpoint();
    }

    /// Every account with code, in address order.
    pub fn contracts(&self) -> Vec<Address> {
        let contracts = self.host.state.accounts().iter().filter(|account| account.code != CodeId::EMPTY);
        let mut addresses: Vec<_> = contracts.map(|account| to_address(account.address)).collect();
        addresses.sort_unstable();
        addresses
    }

    /// An account's non-zero slots, in key order.
    pub fn slots(&self, address: Address) -> Vec<(U256, U256)> {
        let state = &self.host.state;
        let account = state.find_account(to_word(address));
        let ids = state.slots_of(|owner| Some(owner) == account);
        let mut slots: Vec<_> = ids.map(|id| (state[id].key, state[id].value)).collect();
        slots.sort_unstable();
        slots
    }

    #[inline]
    fn account(&self, address: Address) -> Option<&Account> {
        self.host.state.find_account(to_word(address)).map(|id| &self.host.state[id])
    }

    fn set(&mut self, address: Address, field: impl FnOnce(&mut Host, AccountId) -> Field) {
        let account = self.host.state.account(to_word(address));
        let field = field(&mut self.host, account);
        self.host.state.set(field);
    }
}

#[inline]
fn reader_bit(reader: usize) -> u64 {
    if reader < 64 { 1 << reader } else { 0 }
}

impl Machine for Evm {
    #[inline]
    fn set_block(&mut self, block: &Block) {
        self.host.set_block(block);
    }

    fn transact(&mut self, tx: &Tx<'_>, tracer: Option<&mut dyn Tracer>) -> Receipt {
        let Conclusion { status, gas_used, created } = self.conclude(|host| host.run_traced(tx, tracer));
        let to_log = |log: LogView<'_>| {
            let topics = log.topics.iter().copied().map(B256::from).collect();
            Log::new_unchecked(log.address, topics, Bytes::copy_from_slice(log.data))
        };
        Receipt {
            status,
            output: Bytes::copy_from_slice(self.output()),
            gas_used,
            gas_refund: self.host.refund as u64,
            created: created.map(|id| to_address(self.host.state[id].address)),
            logs: self.logs().filter(|log| !log.reverted).map(to_log).collect(),
        }
    }

    fn simulate(&mut self, tx: &Tx<'_>, tracer: Option<&mut dyn Tracer>) -> Receipt {
        let receipt = self.transact(tx, tracer);
        self.rollback(self.last_start);
        receipt
    }

    #[inline]
    fn balance(&self, address: Address) -> U256 {
        self.account(address).map_or(U256::ZERO, |account| account.balance)
    }

    fn nonce(&self, address: Address) -> u64 {
        self.account(address).map_or(0, |account| account.nonce)
    }

    fn code(&self, address: Address) -> Bytes {
        let code = self.account(address).map_or(CodeId::EMPTY, |account| account.code);
        Bytes::copy_from_slice(self.host.codes[code].shared.program.code())
    }

    fn storage(&self, address: Address, key: U256) -> U256 {
        let state = &self.host.state;
        let slot = state.find_account(to_word(address)).and_then(|owner| state.find_slot(owner, key));
        slot.map_or(U256::ZERO, |id| state[id].value)
    }

    fn set_balance(&mut self, address: Address, balance: U256) {
        self.set(address, |_, account| Field::Balance(account, balance));
    }

    fn set_nonce(&mut self, address: Address, nonce: u64) {
        self.set(address, |_, account| Field::Nonce(account, nonce));
    }

    fn set_code(&mut self, address: Address, code: &[u8]) {
        self.set(address, |host, account| Field::Code(account, host.codes.load(&host.engine, code)));
    }

    fn set_storage(&mut self, address: Address, key: U256, value: U256) {
        self.set(address, |host, account| Field::Slot(host.state.slot(account, key), value));
    }
}
