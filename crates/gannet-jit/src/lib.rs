//! EVM bytecode analysis and native code generation.

mod blocks;
mod frame;
mod program;
mod site;
mod word;

pub use blocks::Analysis;
pub use frame::{
    Edge, Environment, Frame, Helpers, Hit, MAX_MEMORY_LIMIT, MIN_MEMORY_LIMIT, Operation, STACK_LIMIT,
    Signal, Status,
};
pub use program::{OpcodeRule, OpcodeRules, Program, immediate_size, instructions, opcode_rules};
pub use site::{Arithmetic, Jump, Site, Test};
pub use word::{evaluate, is_pure};
