//! An EVM built for fuzzing: two tiers over one host, probes and snapshots.

mod bytes;
mod call;
mod codes;
mod engine;
mod evm;
mod feedback;
mod hashing;
mod helpers;
mod host;
mod interpreter;
mod machine;
mod reference;
mod snapshot;
mod state;
mod table;
mod tiering;
mod tracer;

pub use engine::{Engine, MAX_EDGES, Shape, shape_hash};
pub use evm::{Checkpoint, Evm};
pub use feedback::{Channel, Event, EventKind, LogView, MAX_HITS, Write};
pub use gannet_jit::{Arithmetic, Edge, Hit, Jump, Site, Status, Test, evaluate, instructions, is_pure};
pub use machine::{Block, Envelope, Machine, Receipt, Rules, Tx};
pub use reference::Reference;
pub use revm::primitives::hardfork::SpecId;
pub use snapshot::Snapshot;
pub use tiering::Tiering;
pub use tracer::{CallKind, Entry, Exit, Step, Tracer};
