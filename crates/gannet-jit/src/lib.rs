//! EVM bytecode analysis and native code generation. It knows nothing of state or fuzzing.
//!
//! Code goes through four stages:
//!
//! 1. [`Program`] finds jump destinations, which is all that an interpreter needs.
//! 2. [`Analysis`] splits it into basic blocks, summarises what each does to the stack, and picks the probe
//!    [`Site`]s. Both tiers report these same sites, so feedback does not depend on which of them ran.
//! 3. [`Plan`] builds the graph of one unit, from one [`Start`], cloning blocks for each call context so
//!    that every jump and stack height is static.
//! 4. [`Unit::compile`] lowers the plan to Cranelift. A word is four limbs and a range; constants, narrow
//!    values, repeated storage reads and repeated hashes are folded on the way.
//!
//! A unit does not have to cover everything. Where its plan ends, it writes the stack back to the [`Frame`]
//! and returns, and the host goes on in the interpreter or in another unit. Everything that touches the
//! world is a call to one of the host's [`Helpers`].

mod blocks;
mod frame;
mod lower;
mod plan;
mod program;
mod site;
mod unit;
mod word;

pub use blocks::Analysis;
pub use frame::{
    Edge, Environment, Frame, Helpers, Hit, MAX_MEMORY_LIMIT, MIN_MEMORY_LIMIT, Operation, STACK_LIMIT,
    Signal, Status, in_register, quantity_operands, read_by_limb,
};
pub use plan::{Plan, Start};
pub use program::{OpcodeRule, OpcodeRules, Program, immediate_size, instructions, opcode_rules};
pub use site::{Arithmetic, Jump, Site, Test};
pub use unit::{Entrance, Target, Unit};
pub use word::{evaluate, is_pure};
