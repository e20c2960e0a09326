//! The scheduler through its interface.
