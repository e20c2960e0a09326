//! The engine's interface, ahead of its implementation.
#![allow(unused_variables, missing_docs, clippy::all)]

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use alloy_primitives::{Address, B256, Bytes, U256};

use crate::*;

/// When code is compiled.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Tiering {
    /// Once interpreting it has cost about as much as compiling would.
    #[default]
    Auto,
    /// Never.
    Interpreter,
    /// Before it first runs, with Cranelift's verifier on. For tests.
    Eager,
}

/// Analysed and compiled code, shared by all the EVMs of a campaign. `Send + Sync`.
pub struct Engine;
impl Engine {
    pub fn new(rules: Rules, tiering: Tiering) -> Arc<Self> { todo!() }
    pub fn rules(&self) -> &Rules { todo!() }
    /// Adds `Test::Wraps` sites at these pcs to code of this shape. Call before such code is deployed.
    pub fn watch_arithmetic(&self, runtime_code: &[u8], operations: &[(u32, Arithmetic)]) { todo!() }
    /// Shapes in order of first appearance, starting with the `from`th. Their edge ranges are consecutive.
    pub fn shapes(&self, from: usize) -> Vec<Arc<Shape>> { todo!() }
    /// Units compiled, and the time that took.
    pub fn compiled(&self) -> (usize, std::time::Duration) { todo!() }
}

/// Identifies runtime code up to its immutables and library addresses (PUSH32 and PUSH20 data).
pub fn shape_hash(runtime_code: &[u8]) -> B256 { todo!() }

/// One outcome of one site: `shape.first_edge + 2 * site index + outcome`, so `edge ^ 1` is the other.
pub type Edge = u32;
/// Edges are below this.
pub const MAX_EDGES: usize = 1 << 22;

/// Runtime code up to its immutables. All contracts of one shape share their edges.
pub struct Shape {
    pub hash: B256,
    /// The first code seen with this shape.
    pub code: Bytes,
    pub first_edge: Edge,
    /// Sorted by pc. The selector dispatcher has none.
    pub sites: Vec<Site>,
}

/// A site that was reached with an edge that is not muted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Hit { pub left: U256, pub right: U256, pub edge: Edge }
/// A transaction records its first `MAX_HITS` hits.
pub const MAX_HITS: usize = 4096;

/// One of four independent sets of muted edges. Every edge starts unmuted in each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Channel(pub u8);
impl Channel {
    /// By convention never muted, so it records the whole path.
    pub const ALL: Self = Self(3);
}

/// An immutable world state, cheap to clone and `Send + Sync`. Any EVM of the same engine can restore it.
/// It stores only its difference from the snapshot before it. The block is not part of it.
#[derive(Clone)]
pub struct Snapshot;
impl Snapshot {
    /// Heap bytes of its own difference.
    pub fn bytes(&self) -> usize { todo!() }
}

/// A point to undo to. Valid until the next `restore`, or a rollback to before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Checkpoint;

/// A log of the last transaction, also from a call that reverted.
pub struct LogView<'a> { pub address: Address, pub topics: &'a [U256], pub data: &'a [u8], pub reverted: bool }

/// A storage write of the last transaction that stands and changed the value.
pub struct Write<'a> { pub address: Address, pub key: &'a U256, pub old: &'a U256, pub new: &'a U256 }

/// Something below the top level of the last transaction that an oracle may care about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Event { pub kind: EventKind, pub from: Address, pub to: Address, pub value: U256, pub reverted: bool }
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EventKind {
    /// A call that names a watched account or moves ether, or a creation. `from` executed it.
    Call { kind: CallKind, selector: Option<[u8; 4]>, is_static: bool, gas: u64 },
    /// `from` self-destructed in favour of `to`.
    SelfDestruct,
    /// The call from `from` to `to` ended in `0xfe`.
    Invalid,
    /// The call from `from` to `to` reverted with `Panic(value)`.
    Panic,
}

/// One worker's EVM. `Send`. It grows the thread's stack when calls nest deeply.
pub struct Evm;
impl Evm {
    pub fn new(engine: Arc<Engine>) -> Self { todo!() }
    pub fn engine(&self) -> &Arc<Engine> { todo!() }
    /// Transactions end as `Status::Aborted` soon after this flag is raised.
    pub fn abort_on(&mut self, flag: Arc<AtomicBool>) { todo!() }
    /// Calls that name this account become events.
    pub fn watch(&mut self, address: Address) { todo!() }

    /// The hot path: runs a transaction, keeps its effects if it succeeds, and allocates nothing.
    /// The accessors below describe it until the next one. A frame that ran out of gas leaves no hits,
    /// logs or events. Init code has no sites. Hits are the same under either tier.
    pub fn execute(&mut self, tx: &Tx<'_>) -> Status { todo!() }
    pub fn output(&self) -> &[u8] { todo!() }
    pub fn gas_used(&self) -> u64 { todo!() }
    pub fn hits(&self) -> &[Hit] { todo!() }
    pub fn events(&self) -> &[Event] { todo!() }
    pub fn logs(&self) -> impl Iterator<Item = LogView<'_>> { std::iter::empty() }
    pub fn writes(&self) -> impl Iterator<Item = Write<'_>> { std::iter::empty() }

    /// Chooses whose muted edges apply from now on (initially channel 0). Costs one store.
    pub fn listen(&mut self, channel: Channel) { todo!() }
    /// A muted edge records no hits and costs about a cycle. An unmuted one costs a few ns a hit.
    pub fn set_muted(&mut self, channel: Channel, edge: Edge, muted: bool) { todo!() }

    /// Equal checkpoints before and after a transaction mean that it changed nothing.
    pub fn checkpoint(&self) -> Checkpoint { todo!() }
    pub fn rollback(&mut self, checkpoint: Checkpoint) { todo!() }
    /// Costs the writes since the last `restore` or `snapshot`. Checkpoints stay valid.
    pub fn snapshot(&mut self) -> Snapshot { todo!() }
    /// Costs the writes between here and there. Also frees memory, so call it every few thousand transactions.
    pub fn restore(&mut self, snapshot: &Snapshot) { todo!() }
    /// Every account with code, in address order.
    pub fn contracts(&self) -> Vec<Address> { todo!() }
    /// An account's non-zero slots, in key order.
    pub fn slots(&self, address: Address) -> Vec<(U256, U256)> { todo!() }
}

impl Machine for Evm {
    fn set_block(&mut self, block: &Block) { todo!() }
    fn transact(&mut self, tx: &Tx<'_>, tracer: Option<&mut dyn Tracer>) -> Receipt { todo!() }
    fn simulate(&mut self, tx: &Tx<'_>, tracer: Option<&mut dyn Tracer>) -> Receipt { todo!() }
    fn balance(&self, address: Address) -> U256 { todo!() }
    fn nonce(&self, address: Address) -> u64 { todo!() }
    fn code(&self, address: Address) -> Bytes { todo!() }
    fn storage(&self, address: Address, key: U256) -> U256 { todo!() }
    fn set_balance(&mut self, address: Address, balance: U256) { todo!() }
    fn set_nonce(&mut self, address: Address, nonce: u64) { todo!() }
    fn set_code(&mut self, address: Address, code: &[u8]) { todo!() }
    fn set_storage(&mut self, address: Address, key: U256, value: U256) { todo!() }
}
