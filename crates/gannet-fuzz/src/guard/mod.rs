//! Getting past guards, the cheapest way first.

mod climb;
mod copy;
mod follow;
mod goal;
mod predict;
mod prove;
mod solve;
mod window;

pub(crate) use goal::Goals;
pub(crate) use predict::Operands;
