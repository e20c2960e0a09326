//! The little of Solidity's syntax that is needed before a compiler is chosen, or without one.

pub(crate) mod lexer;
pub(crate) mod outline;
pub(crate) mod pragma;
