//! Directed scheduling over an abstract graph.

#![forbid(unsafe_code)]
