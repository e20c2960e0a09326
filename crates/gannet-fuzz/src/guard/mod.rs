//! Getting past guards, the cheapest way first.

mod climb;
mod copy;
mod goal;
mod predict;
mod prove;
mod solve;

pub(crate) use goal::Goals;
pub(crate) use predict::Operands;
