//! Symbolic traces of one transaction, and inputs that flip its guards.

#![forbid(unsafe_code)]
