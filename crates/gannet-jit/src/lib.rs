//! EVM bytecode analysis and native code generation.

mod site;
mod word;

pub use site::{Arithmetic, Jump, Site, Test};
pub use word::{evaluate, is_pure};
