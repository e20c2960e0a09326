//! Choosing a tier for each frame.

use gannet_jit::Status;

use crate::call::Call;
use crate::host::Host;
use crate::interpreter::interpret;

/// When code is compiled.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Tiering {
    /// Once interpreting it has cost about as much as compiling would.
    #[default]
    Auto,
    /// Never.
    Interpreter,
    /// Before it first runs, with Cranelift's verifier on. For tests.
    Eager,
}

#[derive(Debug, Default)]
pub(crate) struct SharedUnits;
#[derive(Debug, Default)]
pub(crate) struct LocalUnits;

impl Host {
    pub(crate) fn drive(&mut self, call: &mut Call) -> Status {
        interpret(self, call).0
    }
}
