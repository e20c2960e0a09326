//! Making and changing steps.

mod catalog;
mod field;
mod format;
mod generate;
mod mutate;
mod script;
#[cfg(test)]
mod tests;
mod values;
mod word;

pub(crate) use catalog::{FunctionId, HEAVY_GAS, check_sizes};
pub(crate) use field::{Field, Part, nth_call, size};
pub(crate) use generate::{Cast, Inputs};
pub(crate) use script::named_attackers;
pub(crate) use values::{ETHER, Recent, looks_like_address};
pub(crate) use word::{Kind, low_bits, read};
