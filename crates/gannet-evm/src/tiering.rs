//! Chooses a tier for each frame, and compiles what has become hot.
//!
//! A unit starts at a contract's entry, for one selector, or wherever another unit leaves off. It is
//! compiled once interpreting from there has cost about as much as compiling will, so no code ever takes
//! much more than twice the time that hindsight would have given it.

use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Instant;

use alloy_primitives::U256;
use gannet_jit::{Analysis, Entrance, Plan, Signal, Start, Status, Target, Unit};
use rustc_hash::FxHashMap;

use crate::call::{Call, Flow};
use crate::codes::CodeId;
use crate::engine::Code;
use crate::helpers::HELPERS;
use crate::host::Host;
use crate::interpreter::interpret;
use crate::table::spread;

/// Interpreted instructions before a unit is first planned.
const FIRST_LOOK: u64 = 100_000;
/// Compiling one instruction takes about as long as interpreting this many.
const COMPILE_COST: u64 = 400;
/// Starting the interpreter counts as this many instructions.
const ENTRY_COST: u64 = 20;
/// The words that a unit in mid-call can see: all that one instruction can reach, and some.
const WINDOW: u64 = 24;
/// The most starts that one piece of code is tracked at. Calls with random selectors could add any number.
const MAX_STARTS: usize = 4096;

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

/// The units of one piece of code, for all workers. A start that is present but has no unit is being
/// compiled, or cannot be.
#[derive(Debug, Default)]
pub(crate) struct SharedUnits {
    analysis: OnceLock<Analysis>,
    units: Mutex<FxHashMap<Start, Option<Unit>>>,
}

impl SharedUnits {
    fn lock(&self) -> MutexGuard<'_, FxHashMap<Start, Option<Unit>>> {
        self.units.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// One worker's view of one piece of code.
#[derive(Debug, Default)]
pub(crate) struct LocalUnits {
    compiled: FxHashMap<u64, Entrance>,
    warming: FxHashMap<u64, Heat>,
}

/// The units that a worker ran last, one load away. The target of a call is hard to predict, so every load
/// on the way to it is felt.
#[derive(Debug)]
pub(crate) struct Dispatch(Box<[Option<(u64, CodeId, Entrance)>; 1 << Self::BITS]>);

impl Dispatch {
    const BITS: u32 = 11;

    pub(crate) fn new() -> Self {
        Self(Box::new([None; 1 << Self::BITS]))
    }

    #[inline(always)]
    fn index(code: CodeId, key: u64) -> usize {
        spread(key ^ u64::from(code.0) << 40, Self::BITS)
    }

    #[inline(always)]
    fn get(&self, code: CodeId, key: u64) -> Option<Entrance> {
        self.0[Self::index(code, key)].filter(|entry| (entry.0, entry.1) == (key, code)).map(|entry| entry.2)
    }

    fn insert(&mut self, code: CodeId, key: u64, entrance: Entrance) {
        self.0[Self::index(code, key)] = Some((key, code, entrance));
    }
}

#[derive(Clone, Copy, Debug)]
struct Heat {
    /// Instructions interpreted from this start.
    spent: u64,
    /// When to look at it again.
    due: u64,
}

#[inline(always)]
fn key(start: Start) -> u64 {
    match start.selector {
        Some(selector) => 1 << 63 | u64::from(selector),
        None => u64::from(start.window) << 32 | u64::from(start.pc),
    }
}

impl Host {
    /// Runs a frame's code to its end.
    #[inline(always)]
    pub(crate) fn drive(&mut self, call: &mut Call) -> Status {
        let selector = call.calldata().first_chunk().copied().map(u32::from_be_bytes);
        let signal = self.run_from(call, Start { pc: 0, window: 0, selector });
        signal.status().unwrap_or_else(|| self.drive_on(call, signal))
    }

    /// Goes from unit to unit.
    #[inline(never)]
    fn drive_on(&mut self, call: &mut Call, mut signal: Signal) -> Status {
        loop {
            if let Err(status) = self.check_exit(call, signal) {
                return status;
            }
            let window = call.height.min(WINDOW) as u32;
            signal = self.run_from(call, Start { pc: call.pc as u32, window, selector: None });
        }
    }

    fn check_exit(&self, call: &Call, signal: Signal) -> Flow {
        signal.status().map_or(Ok(()), Err)?;
        if signal == Signal::JUMP {
            self.codes[call.code].shared.program.destination(U256::from(call.pc)).ok_or(Status::Halt)?;
        }
        self.poll(call)
    }

    #[inline(always)]
    fn run_from(&mut self, call: &mut Call, start: Start) -> Signal {
        match self.codes.dispatch.get(call.code, key(start)) {
            Some(entrance) if self.tracer().is_none() => self.run_native(call, entrance),
            _ => self.run_cold(call, start),
        }
    }

    #[inline(always)]
    fn run_native(&mut self, call: &mut Call, entrance: Entrance) -> Signal {
        if !entrance.accepts(call.height) {
            return interpret(self, call).0.into();
        }
        call.environment = std::ptr::from_mut(self).cast();
        // SAFETY: the unit was compiled for this code and start, against these helpers and the engine's
        // edges. The code owns it, and the worker keeps the code until the next `restore`.
        unsafe { entrance.run(std::ptr::from_mut(call).cast()) }
    }

    #[inline(never)]
    fn run_cold(&mut self, call: &mut Call, start: Start) -> Signal {
        if self.engine.tiering == Tiering::Interpreter || self.tracer().is_some() {
            return interpret(self, call).0.into();
        }
        let units = &self.codes[call.code].units;
        if let Some(&entrance) = units.compiled.get(&key(start)) {
            self.codes.dispatch.insert(call.code, key(start), entrance);
            return self.run_native(call, entrance);
        }
        let heat = *self.heat(call, start);
        if heat.spent >= heat.due && self.codes[call.code].units.compiled.len() < MAX_STARTS {
            let code = self.codes[call.code].shared.clone();
            match self.obtain(&code, start, heat.spent) {
                Ok(entrance) => {
                    self.codes[call.code].units.compiled.insert(key(start), entrance);
                    return self.run_native(call, entrance);
                }
                Err(due) => self.heat(call, start).due = due,
            }
        }
        let (status, steps) = interpret(self, call);
        self.heat(call, start).spent += steps + ENTRY_COST;
        status.into()
    }

    fn heat(&mut self, call: &Call, start: Start) -> &mut Heat {
        let due = if self.engine.tiering == Tiering::Eager { 0 } else { FIRST_LOOK };
        let warming = &mut self.codes[call.code].units.warming;
        if warming.len() > MAX_STARTS {
            warming.clear();
        }
        warming.entry(key(start)).or_insert(Heat { spent: 0, due })
    }

    /// The unit for `start`, or the heat at which to ask again.
    fn obtain(&self, code: &Code, start: Start, spent: u64) -> Result<Entrance, u64> {
        let later = spent + FIRST_LOOK;
        if let Some(unit) = code.units.lock().get(&start) {
            return unit.as_ref().map(|unit| unit.entrance).ok_or(later);
        }
        let is_eager = self.engine.tiering == Tiering::Eager;
        let analysis = code.units.analysis.get_or_init(|| Analysis::new(&code.program, &self.engine.opcodes));
        let plan =
            Plan::new(&code.program, analysis, start, &|pc| is_eager || code.has_seen(pc)).ok_or(u64::MAX)?;
        let cost = plan.size() as u64 * COMPILE_COST;
        if spent < cost && !is_eager {
            return Err(cost);
        }
        match code.units.lock().entry(start) {
            std::collections::hash_map::Entry::Occupied(_) => return Err(later),
            vacant => vacant.or_default(),
        };
        let unit = match self.compile(code, &plan) {
            Ok(unit) => unit,
            Err(error) if is_eager => panic!("cannot compile from {start:?}: {error}"),
            Err(_) => return Err(u64::MAX),
        };
        let entrance = unit.entrance;
        code.units.lock().insert(start, Some(unit));
        Ok(entrance)
    }

    fn compile(&self, code: &Code, plan: &Plan<'_>) -> Result<Unit, String> {
        let began = Instant::now();
        let target = Target {
            opcodes: &self.engine.opcodes,
            prices: &self.prices,
            sites: code.shape.as_ref().map_or(&[], |shape| &shape.sites),
            first_edge: code.shape.as_ref().map_or(0, |shape| shape.first_edge),
            helpers: &HELPERS,
            verify: self.engine.tiering == Tiering::Eager,
        };
        Unit::compile(plan, &target).inspect(|_| self.engine.count_compilation(began.elapsed()))
    }
}
