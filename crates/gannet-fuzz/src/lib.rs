//! The search for sequences that break something.

#![forbid(unsafe_code)]
