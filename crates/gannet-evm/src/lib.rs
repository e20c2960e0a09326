//! An EVM built for fuzzing: two tiers over one host, probes and snapshots. It knows nothing of ABIs or of
//! the search.
//!
//! An [`Engine`] holds a campaign's code, analysed and compiled once. Each worker has an [`Evm`] with its own
//! state: flat tables of accounts and slots, and a journal. Undoing is cheap, and a [`Snapshot`] is only the
//! difference from the one before, which any worker can apply.
//!
//! Whatever an instruction does to the world is in `host`. The `interpreter` calls it directly and native
//! code through `helpers`; `tiering` chooses between them. The interpreter is not revm's, because it shares
//! native code's frame: the tiers can change in mid-call without converting anything, and stock revm stays
//! an independent judge. That judge is [`Reference`], which has [`Machine`] and [`Tracer`] in common with
//! [`Evm`].
//!
//! Calls recurse on the thread's stack, with EVM stacks and memory in one arena. A transaction leaves its
//! feedback in buffers that the next one reuses.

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
