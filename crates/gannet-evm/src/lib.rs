//! An EVM built for fuzzing: two tiers over one host, probes and snapshots.

mod api;
mod machine;
mod reference;
mod tracer;

pub use api::*;
pub use gannet_jit::{Arithmetic, Jump, Site, Test, evaluate, is_pure};
pub use machine::{Block, Envelope, Machine, Receipt, Rules, Status, Tx};
pub use reference::Reference;
pub use revm::primitives::hardfork::SpecId;
pub use tracer::{CallKind, Entry, Exit, Step, Tracer};
