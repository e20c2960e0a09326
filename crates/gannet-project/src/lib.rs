//! Compilers, artifacts and source maps.

#![forbid(unsafe_code)]
