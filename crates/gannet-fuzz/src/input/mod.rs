//! Making and changing steps.

mod catalog;
mod field;
mod format;
mod generate;
mod mutate;
#[cfg(test)]
mod tests;
mod values;
mod word;

pub(crate) use catalog::{FunctionId, check_sizes};
pub(crate) use field::{Field, Part};
pub(crate) use generate::{Cast, Inputs};
pub(crate) use values::{Recent, looks_like_address};
pub(crate) use word::{Kind, low_bits, read};
