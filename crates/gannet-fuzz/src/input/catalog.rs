//! The functions that can be called, and what a worker has learnt about each.

use std::ops::{Index, IndexMut, Range};

use alloy_primitives::{Address, Selector};
use gannet_evm::Status;
use gannet_judge::{Call, Callback, Entry, Function, Step, Target, World};
use rustc_hash::FxHashMap;

use super::field::size;
use super::format::{Format, least_words};
use super::values::Values;
use super::word::Word;
use crate::feedback::feature;
use crate::rng::Rng;
use crate::{Error, FunctionCalls, Result};

/// A function's arguments may not take more words than this.
const MAX_ARGUMENT_WORDS: usize = 1 << 16;
const MAX_TEMPLATES: usize = 8;
const MAX_EXAMPLES: usize = 32;
/// A factory can create contracts without end.
const MAX_INSTANCES: usize = 4;
const MAX_CREATED: usize = 32;
/// A call that burns more gas than this makes its function sit out some turns.
pub(crate) const HEAVY_GAS: u64 = 2_000_000;
/// It sits out this many for each unit of work.
const REST: u32 = 8;

/// An index into the [`Catalog`].
pub(crate) type FunctionId = usize;

/// Encoded calldata of one shape, whose words are overwritten to make a call.
pub(super) struct Template {
    pub(super) data: Vec<u8>,
    pub(super) words: Vec<Word>,
}

/// One function of one contract.
pub(crate) struct Callable {
    pub(crate) target: Address,
    entry: Entry,
    pub(super) format: Format,
    pub(crate) payable: bool,
    /// Equal for the same function of two instances.
    pub(crate) family: u64,
    pub(super) templates: Vec<Template>,
    /// Steps that succeeded and showed something new.
    pub(crate) examples: Vec<Step>,
    /// The calls to attackers that one call of it has made, for the call that made most.
    pub(crate) callbacks: Vec<Callback>,
    /// The size of the attackers' best gain after it paid them.
    pub(crate) best_gain: Option<i32>,
    /// Turns for which it gets only small numbers, and turns that it sits out, for burning gas.
    pub(super) modest_turns: u32,
    pub(super) idle_turns: u32,
    /// Whether the call that is about to run was made with small numbers.
    pub(super) is_modest: bool,
    /// A bit for each way in which its calls have gone: see [`Callable::is_first`].
    endings: u8,
    /// Whether it has paid an attacker under a stipend, who can only accept or refuse.
    pub(super) sends_ether: bool,
    calls: FunctionCalls,
}

impl Callable {
    fn new(target: Address, name: String, function: &Function) -> Self {
        let format = match function.entry {
            Entry::Selector(_) | Entry::Receive => Format::of_parameters(&function.inputs),
            Entry::Fallback => Format::Untyped,
        };
        Self {
            target,
            entry: function.entry,
            format,
            payable: function.payable,
            family: feature(&name),
            templates: Vec::new(),
            examples: Vec::new(),
            callbacks: Vec::new(),
            best_gain: None,
            modest_turns: 0,
            idle_turns: 0,
            is_modest: false,
            endings: 0,
            sends_ether: false,
            calls: FunctionCalls { name, view: function.view, calls: 0, reverted: 0 },
        }
    }

    /// Whether it has burnt much gas lately, so that its old calls are not worth repeating.
    #[inline]
    pub(crate) fn is_heavy(&self) -> bool {
        self.modest_turns > 0
    }

    pub(crate) fn is_view(&self) -> bool {
        self.calls.view
    }

    pub(super) fn add_template(&mut self, values: &Values, rng: &mut Rng) {
        let mut data =
            if let Entry::Selector(selector) = self.entry { selector.to_vec() } else { Vec::new() };
        data.extend(self.format.invent(rng, &|rng| values.bytes(rng)));
        let mut words = Vec::new();
        self.format.words(&data, &mut words);
        rng.keep(&mut self.templates, MAX_TEMPLATES, Template { data, words });
    }

    /// A spare example never displaces another.
    pub(crate) fn add_example(&mut self, step: &Step, is_spare: bool, rng: &mut Rng) {
        if !is_spare || self.examples.len() < MAX_EXAMPLES / 2 {
            rng.keep(&mut self.examples, MAX_EXAMPLES, step.clone());
        }
    }

    /// Returns whether an attacker could do anything in one of the callbacks.
    pub(crate) fn note_callbacks(&mut self, call: &Call, callbacks: &[Callback]) -> bool {
        let useful: Vec<_> = callbacks.iter().filter(|callback| !callback.stipend).take(8).copied().collect();
        if useful.len() > self.callbacks.len() && (self.callbacks.is_empty() || size(call) == 1) {
            self.callbacks.clone_from(&useful);
        }
        !useful.is_empty()
    }

    #[inline]
    pub(crate) fn count(&mut self, status: Status) {
        self.calls.calls += 1;
        self.calls.reverted += u64::from(!status.is_success());
    }

    /// Whether no call has gone like this before, which no edge need show: failing or not, and calling an
    /// attacker or not.
    #[inline]
    pub(crate) fn is_first(&mut self, status: Status, callbacks: &[Callback]) -> bool {
        self.sends_ether |= callbacks.iter().any(|callback| callback.stipend);
        let calls_back = callbacks.iter().any(|callback| !callback.stipend);
        let ending = 1 << (u8::from(status.is_success()) + 2 * u8::from(calls_back));
        let is_first = self.endings & ending == 0;
        self.endings |= ending;
        is_first
    }

    /// Notes the gas of a call, and returns the work that it stands for.
    #[inline]
    pub(crate) fn charge(&mut self, gas: u64, status: Status) -> u64 {
        let was_modest = std::mem::take(&mut self.is_modest);
        if gas < HEAVY_GAS {
            return 1 + gas / 65_536;
        }
        // These forfeit their gas without running for it.
        if matches!(status, Status::Invalid | Status::Halt) {
            return 1;
        }
        let work = (gas / if status == Status::OutOfGas { 1024 } else { 16_384 }) as u32;
        if was_modest {
            self.idle_turns = work * REST;
        }
        self.modest_turns = work * REST;
        work.into()
    }
}

/// The functions of a contract that was created while fuzzing, and so exists only in some states.
pub(crate) struct Created {
    pub(crate) address: Address,
    name: String,
    pub(crate) functions: Range<FunctionId>,
}

pub(crate) struct Catalog {
    /// The first stands for any call that matches no other, as in a hand-written seed.
    functions: Vec<Callable>,
    by_entry: FxHashMap<(Address, Option<Option<Selector>>), FunctionId>,
    /// The functions of the root's contracts. Those that the user named come several times.
    pub(crate) lasting: Vec<FunctionId>,
    pub(crate) created: Vec<Created>,
}

impl Default for Catalog {
    fn default() -> Self {
        let (inputs, outputs, signature) = Default::default();
        let any = Function { signature, entry: Entry::Fallback, inputs, outputs, payable: true, view: false };
        let mut unknown = Callable::new(Address::ZERO, "unknown function".into(), &any);
        unknown.templates.push(Template { data: Vec::new(), words: Vec::new() });
        Self {
            functions: vec![unknown],
            by_entry: FxHashMap::default(),
            lasting: Vec::new(),
            created: Vec::new(),
        }
    }
}

impl Catalog {
    /// Lists a target's functions, unless it is known or one too many, and returns their ids.
    pub(super) fn add(&mut self, target: &Target, is_created: bool) -> Range<FunctionId> {
        let (start, name) = (self.functions.len(), &target.contract.name);
        let instances = || self.created.iter().filter(|created| created.name == *name);
        let is_full = self.created.len() >= MAX_CREATED || instances().count() >= MAX_INSTANCES;
        if is_created && (is_full || instances().any(|created| created.address == target.address)) {
            return start..start;
        }
        for function in target.functions.iter().filter(|function| !is_oversized(function)) {
            let key = match function.entry {
                Entry::Selector(selector) => Some(Some(selector)),
                Entry::Receive => Some(None),
                Entry::Fallback => None,
            };
            self.by_entry.insert((target.address, key), self.functions.len());
            self.functions.push(Callable::new(
                target.address,
                format!("{name}.{}", function.signature),
                function,
            ));
        }
        let functions = start..self.functions.len();
        if is_created {
            self.created.push(Created {
                address: target.address,
                name: name.clone(),
                functions: functions.clone(),
            });
        } else {
            self.lasting.extend(functions.clone());
        }
        functions
    }

    pub(crate) fn function_of(&self, call: &Call) -> FunctionId {
        let selector = call.data.first_chunk().map(Selector::from);
        let find = |key| self.by_entry.get(&(call.target, key)).copied();
        let exact = find(Some(selector)).filter(|_| selector.is_some() || call.data.is_empty());
        exact.or_else(|| find(None)).unwrap_or(0)
    }

    /// Such as `Bank.withdraw()`.
    pub(super) fn name(&self, function: FunctionId) -> &str {
        &self[function].calls.name
    }

    pub(crate) fn calls(&self) -> impl Iterator<Item = &FunctionCalls> {
        let unknown_is_unused = usize::from(self.functions[0].calls.calls == 0);
        self.functions.iter().skip(unknown_is_unused).map(|function| &function.calls)
    }
}

impl Index<FunctionId> for Catalog {
    type Output = Callable;

    #[inline]
    fn index(&self, function: FunctionId) -> &Callable {
        &self.functions[function]
    }
}

impl IndexMut<FunctionId> for Catalog {
    #[inline]
    fn index_mut(&mut self, function: FunctionId) -> &mut Callable {
        &mut self.functions[function]
    }
}

fn is_oversized(function: &Function) -> bool {
    function.inputs.iter().map(least_words).fold(0, usize::saturating_add) > MAX_ARGUMENT_WORDS
}

/// Refuses a target with a function whose arguments are too large to make.
pub(crate) fn check_sizes(world: &World) -> Result<()> {
    match world.targets.iter().flat_map(|target| target.functions.iter()).find(|it| is_oversized(it)) {
        None => Ok(()),
        Some(function) => Err(Error::Input(format!(
            "the arguments of {} take more than {MAX_ARGUMENT_WORDS} words, which is more than a call can carry",
            function.signature
        ))),
    }
}
