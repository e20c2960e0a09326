//! What can be learnt about code from its instructions, its source map and its AST.

pub(crate) mod arithmetic;
pub(crate) mod ast;
pub(crate) mod checks;
mod flow;
pub(crate) mod recover;
mod sums;
