//! The tracer: its frames, and the guards that it finds at sites.

use std::ops::Range;
use std::sync::Arc;

use alloy_primitives::{Address, U256};
use gannet_evm::{Edge, Engine, Entry, Exit, Shape, Step, Test, Tracer};
use gannet_solve::Op;
use revm::bytecode::opcode::OpCode;
use rustc_hash::FxHashMap;

use crate::calls::Call;
use crate::path::Path;
use crate::shadow::{Cells, Shadow, Taint, Word};
use crate::storage::{Checkpoint, Storage};
use crate::{Guard, Input, Trace, arithmetic};

const MAX_GUARDS_PER_TRANSACTION: usize = 4096;

/// A [`Tracer`] that follows inputs through transactions. Keep one per worker.
pub struct Recorder {
    engine: Arc<Engine>,
    run: Run,
}

/// The state of one trace.
#[derive(Default)]
pub(crate) struct Run {
    pub(crate) path: Path,
    pub(crate) storage: Storage,
    /// The frames that wait for `frame` to return.
    pub(crate) callers: Vec<Frame>,
    pub(crate) frame: Frame,
    pub(crate) transaction: Transaction,
    /// The number of transactions begun.
    pub(crate) transactions: usize,
    /// The timestamp and the block number, each up to a constant.
    pub(crate) seconds: Shadow,
    pub(crate) blocks: Shadow,
}

#[derive(Default)]
pub(crate) struct Transaction {
    pub(crate) index: usize,
    pub(crate) inputs: Vec<Input>,
    pub(crate) origin: Shadow,
    /// How often each site has run, by the edge of its false outcome.
    visits: FxHashMap<Edge, u32>,
    guards: usize,
}

#[derive(Default)]
pub(crate) struct Frame {
    pub(crate) shape: Option<Arc<Shape>>,
    pub(crate) address: Address,
    pub(crate) caller: Shadow,
    pub(crate) value: Shadow,
    pub(crate) input: Vec<u8>,
    pub(crate) calldata: Cells,
    /// The size of calldata, up to a constant.
    pub(crate) calldata_size: Shadow,
    pub(crate) stack: Vec<Shadow>,
    pub(crate) memory: Cells,
    pub(crate) return_data: Cells,
    /// What the frame returns.
    pub(crate) output: Cells,
    /// The call that it is making.
    pub(crate) call: Option<Call>,
    pub(crate) pending: Option<Pending>,
    pub(crate) checkpoint: Checkpoint,
}

/// How the top of the stack gets its shadow once the last instruction's result is known.
pub(crate) enum Pending {
    /// Its term needs a constant added.
    Offset,
    /// It was read from this slot.
    Loaded(Word),
}

pub(crate) fn span(offset: &Word, size: &Word) -> Range<usize> {
    offset.size()..offset.size() + size.size()
}

impl Recorder {
    /// A recorder that names guards by this engine's edges.
    pub fn new(engine: Arc<Engine>) -> Self {
        Self { engine, run: Run::default() }
    }

    /// Declares the inputs of the next transaction. Then run it with `Machine::transact` and this tracer.
    /// Repeat for each transaction of the sequence, in order.
    pub fn begin(&mut self, inputs: &[Input]) {
        let run = &mut self.run;
        run.transaction =
            Transaction { index: run.transactions, inputs: inputs.to_vec(), ..Transaction::default() };
        run.transactions += 1;
    }

    /// Ends the trace and makes the recorder ready for another.
    pub fn finish(&mut self) -> Trace {
        Trace::new(std::mem::take(&mut self.run).path)
    }
}

impl Tracer for Recorder {
    fn enter(&mut self, entry: &Entry<'_>) {
        let has_sites = entry.kind != gannet_evm::CallKind::Create && !entry.code.is_empty();
        let shape = if has_sites { self.engine.shape_of(entry.code) } else { None };
        self.run.enter(entry, shape);
    }

    fn step(&mut self, step: &Step<'_>) {
        let run = &mut self.run;
        run.path.steps += 1;
        run.settle(step.stack);
        let Some(opcode) = OpCode::new(step.opcode) else { return };
        if step.stack.len() < usize::from(opcode.inputs()) {
            return;
        }
        if let Some((test, edge)) = run.frame.shape.as_ref().and_then(|shape| shape.probe(step.pc)) {
            run.visit(test, edge, step.stack);
        }
        run.execute(step, opcode);
    }

    fn exit(&mut self, exit: &Exit<'_>) {
        self.run.exit(exit);
    }
}

impl Run {
    /// Completes the shadow of the last instruction's result.
    fn settle(&mut self, stack: &[U256]) {
        self.frame.stack.resize(stack.len(), Shadow::STATE);
        let pending = self.frame.pending.take();
        let (Some(top), Some(&value)) = (self.frame.stack.last_mut(), stack.last()) else { return };
        let has_room = pending.is_some() && self.path.has_room();
        let terms = &mut self.path.terms;
        match (pending, top.term) {
            (Some(Pending::Offset), Some(term)) => {
                top.term = Some(terms.with(Op::Add, term, value.wrapping_sub(terms.value(term))));
            }
            (Some(Pending::Loaded(slot)), _) if has_room => {
                *top =
                    self.storage.with_aliases(terms, self.frame.address, slot, Word { value, shadow: *top });
            }
            _ => {}
        }
        // The state can change unseen, as it does between two traced transactions.
        if top.term.is_some_and(|term| terms.value(term) != value) {
            *top = Shadow::concrete(top.taint | Taint::INEXACT | Taint::STATE);
        }
    }

    /// The word `depth` below the top of the stack.
    pub(crate) fn operand(&self, stack: &[U256], depth: usize) -> Word {
        let position = stack.len() - 1 - depth;
        Word { value: stack[position], shadow: self.frame.stack[position] }
    }

    fn visit(&mut self, test: Test, false_edge: Edge, stack: &[U256]) {
        let visits = self.transaction.visits.entry(false_edge).or_default();
        let nth = std::mem::replace(visits, *visits + 1);
        let (left, right) = match test {
            Test::Zero => (self.operand(stack, 1), Word::default()),
            _ => (self.operand(stack, 0), self.operand(stack, 1)),
        };
        let taint = left.shadow.taint | right.shadow.taint;
        let is_symbolic = left.shadow.term.or(right.shadow.term).is_some();
        if !is_symbolic && !taint.has_any(Taint::INEXACT) {
            return;
        }
        let outcome = test.holds(&left.value, &right.value);
        let edge = false_edge + Edge::from(outcome);
        let path = &mut self.path;
        let is_kept = is_symbolic && self.transaction.guards < MAX_GUARDS_PER_TRANSACTION && path.has_room();
        let holds = is_kept.then(|| {
            let (left, right) = (left.term(&mut path.terms), right.term(&mut path.terms));
            arithmetic::holds(&mut path.terms, test, left, right)
        });
        if let Some(holds) = holds.flatten() {
            let goal = path.terms.with(Op::Equal, holds, U256::from(!outcome));
            path.goals.push(path.point(goal, taint));
            path.guards.push(Guard { tx: self.transaction.index, edge, nth });
            self.transaction.guards += 1;
        } else {
            path.unmodelled.insert(edge);
        }
    }
}
