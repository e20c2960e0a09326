//! Terminal text, the output folder and Foundry tests.

#![forbid(unsafe_code)]
