//! Which functions write what others read.

use alloy_primitives::U256;
use rustc_hash::FxHashMap;

use crate::feedback::feature;
use crate::input::FunctionId;

/// A state variable of one shape of code. A whole mapping or array is one variable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Variable(u64);

impl Variable {
    /// Stands for every account's ether.
    pub(super) const ETHER: Self = Self(0);

    pub(super) fn new(region: usize, slot: U256) -> Self {
        // Far slots are hashes that the compiler has worked out, plus an index or a member's offset.
        Self(feature((region + 1, if slot.bit_len() > 32 { slot >> 32 } else { slot })))
    }
}

/// Who reads something.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Reader {
    Function(FunctionId),
    Property(usize),
}

#[derive(Default)]
pub(crate) struct Flow {
    reads: FxHashMap<Reader, Vec<Variable>>,
    readers: FxHashMap<Variable, Vec<FunctionId>>,
    writers: FxHashMap<Variable, Vec<FunctionId>>,
}

fn add<T: PartialEq>(items: &mut Vec<T>, item: T) {
    if !items.contains(&item) {
        items.push(item);
    }
}

impl Flow {
    pub(super) fn note_reads(&mut self, reader: Reader, variables: &[Variable]) {
        for &variable in variables {
            add(self.reads.entry(reader).or_default(), variable);
            if let Reader::Function(function) = reader {
                add(self.readers.entry(variable).or_default(), function);
            }
        }
    }

    pub(super) fn note_writes(&mut self, function: FunctionId, variables: &[Variable]) {
        variables.iter().for_each(|&variable| add(self.writers.entry(variable).or_default(), function));
    }

    /// What a guard may depend on: all that its property reads if it lies in one, or else its function.
    pub(super) fn reads(&self, function: FunctionId, property: Option<usize>) -> &[Variable] {
        self.reads
            .get(&property.map_or(Reader::Function(function), Reader::Property))
            .map_or(&[], Vec::as_slice)
    }

    /// Adds the functions that read any of `variables`, once for each.
    pub(crate) fn readers(&self, variables: &[Variable], functions: &mut Vec<FunctionId>) {
        functions.extend(variables.iter().filter_map(|variable| self.readers.get(variable)).flatten());
    }

    /// Adds the functions that write what a guard may depend on, once for each variable.
    pub(crate) fn writers(
        &self,
        function: FunctionId,
        property: Option<usize>,
        functions: &mut Vec<FunctionId>,
    ) {
        functions
            .extend(self.reads(function, property).iter().filter_map(|it| self.writers.get(it)).flatten());
    }
}
