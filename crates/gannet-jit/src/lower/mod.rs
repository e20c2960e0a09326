//! Turns a [`Plan`] into one Cranelift function.
//!
//! Nodes are lowered in reverse post-order, so at a join every forward way into it is already known and only
//! the limbs that differ get a block parameter. All folding happens here, and Cranelift runs without its
//! optimiser.

mod arithmetic;
mod builder;
mod control;
mod facts;
mod logic;
mod memory;
mod value;
mod world;

use std::mem::offset_of;

use cranelift_codegen::ir::types::{I8, I32, I64};
use cranelift_codegen::ir::{Block, Function, InstBuilder, Value};
use revm::bytecode::opcode::*;

use self::builder::{ACCESS, Builder};
use self::control::{Arrival, Header};
use self::facts::Facts;
use self::value::{Flag, Limb, Word, stored};
use crate::blocks::Ending;
use crate::plan::Node;
use crate::{
    Environment, Frame, Hit, MIN_MEMORY_LIMIT, Plan, Status, Target, Test, evaluate, immediate_size, is_pure,
};

/// A test that has been evaluated.
#[derive(Clone, Copy)]
struct Decision {
    test: Test,
    left: Word,
    right: Word,
    holds: Flag,
}

/// Values from the entry block.
#[derive(Clone, Copy)]
struct Registers {
    frame: Value,
    /// The bottom of the unit's window on the stack.
    window: Value,
    memory: Value,
    muted: Value,
}

struct Lowering<'a, 'f> {
    plan: &'a Plan<'a>,
    target: &'a Target<'a>,
    builder: Builder<'f>,
    registers: Registers,
    facts: Facts,
    /// For each node, the forward ways into it so far.
    arrivals: Vec<Vec<Arrival>>,
    headers: Vec<Option<Header>>,
    /// Returns its parameter.
    epilogue: Block,
    out_of_gas: Block,
    aborted: Block,
    /// The last multiplication: its product and its factors.
    product: Option<[Word; 3]>,
}

/// Fills `function`, which takes the frame and the bottom of the window, and returns a signal.
pub(crate) fn lower(plan: &Plan<'_>, target: &Target<'_>, function: &mut Function) {
    let mut builder = Builder::new(function);
    let entry = builder.block(false);
    let (frame, window) = (builder.parameter(entry, I64), builder.parameter(entry, I64));
    let [epilogue, out_of_gas, aborted] = [(); 3].map(|()| builder.block(true));
    let signal = builder.parameter(epilogue, I8);
    builder.enter(epilogue);
    builder.ins().return_(&[signal]);
    for (block, status) in [(out_of_gas, Status::OutOfGas), (aborted, Status::Aborted)] {
        builder.enter(block);
        // Writes at constant offsets may not be in the frame's size yet, and the host clears only that much.
        let (size, least) =
            (builder.load(frame, offset_of!(Frame, memory_size)), builder.number(MIN_MEMORY_LIMIT));
        let size = builder.ins().umax(size, least);
        builder.store(size, frame, offset_of!(Frame, memory_size));
        builder.signal(status.into());
    }

    builder.enter(entry);
    let memory = builder.load(frame, offset_of!(Frame, memory));
    let environment = builder.load(frame, offset_of!(Frame, environment));
    let muted = builder.load(environment, offset_of!(Environment, muted));
    let mut lowering = Lowering {
        plan,
        target,
        builder,
        registers: Registers { frame, window, memory, muted },
        facts: Facts::default(),
        arrivals: plan.nodes.iter().map(|_| Vec::new()).collect(),
        headers: plan.nodes.iter().map(|_| None).collect(),
        epilogue,
        out_of_gas,
        aborted,
        product: None,
    };
    let stack =
        (0..plan.start.window as usize).map(|position| Word::any(stored(window, 32 * position, false)));
    lowering.facts.stack.extend(stack);
    lowering.arrive(0);
    for (index, node) in plan.nodes.iter().enumerate() {
        if lowering.join(index) {
            lowering.lower_node(node);
        }
    }
}

impl Lowering<'_, '_> {
    fn lower_node(&mut self, node: &Node<'_>) {
        let decider = match &node.block.ending {
            Ending::Branch { comparison, taken_if, .. } => Some((comparison, *taken_if)),
            _ => None,
        };
        let mut decision = None;
        let mut pc = node.block.start;
        while pc < node.block.end {
            let opcode = self.plan.program.padded()[pc];
            let rule = self.target.opcodes[usize::from(opcode)];
            self.facts.unpaid_gas += u64::from(rule.gas);
            if !rule.exists {
                return self.end(Status::Halt.into());
            }
            let deciding_test = decider.filter(|(comparison, _)| comparison.pc == pc).map(|(it, _)| it.test);
            let made = self.decide_and_probe(pc, opcode, deciding_test);
            decision = deciding_test.and(made).or(decision);
            match (opcode, decision.zip(decider)) {
                (JUMP, _) => {
                    let target = self.pop();
                    return self.follow(node.ways[1], &target);
                }
                (JUMPI, Some((decision, (_, taken_if)))) => {
                    return self.branch(node.ways, &decision, taken_if);
                }
                (STOP, _) => return self.end(Status::Success.into()),
                (INVALID, _) => return self.end(Status::Invalid.into()),
                (RETURN | REVERT | SELFDESTRUCT, _) => return self.end_with_operands(opcode),
                _ => self.lower_instruction(pc, opcode, made),
            }
            pc += 1 + immediate_size(opcode);
        }
        self.follow(node.ways[0], &Word::ZERO);
    }

    /// Reports the site at `pc`, if there is one. Gives the test that a comparison or a jump needs.
    fn decide_and_probe(&mut self, pc: usize, opcode: u8, deciding_test: Option<Test>) -> Option<Decision> {
        let test = deciding_test.or(Test::of_opcode(opcode).filter(|_| !matches!(opcode, SUB | XOR)));
        let decision = test.map(|test| self.decide(test));
        if let Ok(index) = self.target.sites.binary_search_by_key(&pc, |site| site.pc as usize) {
            let test = self.target.sites[index].test;
            let reported = decision.filter(|made| made.test == test).unwrap_or_else(|| self.decide(test));
            self.probe(self.target.first_edge as usize + 2 * index, &reported);
        }
        decision
    }

    fn decide(&mut self, test: Test) -> Decision {
        let (top, second) = (self.peek(0), self.peek(1));
        let (left, right) = if test == Test::Zero { (second, Word::ZERO) } else { (top, second) };
        let holds = match (left.as_constant().zip(right.as_constant()), test) {
            (Some((left, right)), _) => Flag::Known(test.holds(&left, &right)),
            (None, Test::Equal | Test::Zero) => self.builder.equal(&left, &right),
            (None, Test::Less) => self.builder.less(&left, &right),
            (None, Test::Greater) => self.builder.less(&right, &left),
            (None, Test::SignedLess) => self.builder.signed_less(&left, &right),
            (None, Test::SignedGreater) => self.builder.signed_less(&right, &left),
            (None, Test::Wraps(arithmetic)) => self.builder.wraps(arithmetic, &left, &right),
        };
        Decision { test, left, right, holds }
    }

    /// One load and a branch if the edge is muted. The rest is out of line and calls nothing, so it
    /// disturbs no register.
    fn probe(&mut self, first_edge: usize, decision: &Decision) {
        let (builder, Registers { frame, muted, .. }) = (&mut self.builder, self.registers);
        let (base, edge, outcome) = match Limb::from(decision.holds) {
            Limb::Constant(outcome) => (muted, first_edge + outcome as usize, None),
            limb => {
                let outcome = builder.value(limb);
                (builder.ins().iadd(muted, outcome), first_edge, Some(outcome))
            }
        };
        let is_muted = builder.ins().uload8(I32, ACCESS, base, edge as i32);
        let (record, after) = (builder.block(true), builder.block(false));
        builder.ins().brif(is_muted, after, &[], record, &[]);

        builder.enter(record);
        let environment = builder.load(frame, offset_of!(Frame, environment));
        let hit = builder.load(environment, offset_of!(Environment, next_hit));
        builder.store_limbs(decision.left.limbs, hit, offset_of!(Hit, left));
        builder.store_limbs(decision.right.limbs, hit, offset_of!(Hit, right));
        let edge = match outcome {
            Some(outcome) => builder.ins().iadd_imm_u(outcome, edge as i64),
            None => builder.number(edge as u64),
        };
        builder.ins().istore32(ACCESS, edge, hit, offset_of!(Hit, edge) as i32);
        let next = builder.ins().iadd_imm_u(hit, size_of::<Hit>() as i64);
        let spare = builder.load(environment, offset_of!(Environment, spare_hit));
        let next = builder.ins().umin(next, spare);
        builder.store(next, environment, offset_of!(Environment, next_hit));
        builder.jump(after, &[]);
        builder.enter(after);
    }

    fn lower_instruction(&mut self, pc: usize, opcode: u8, decision: Option<Decision>) {
        let inputs = usize::from(self.target.opcodes[usize::from(opcode)].inputs);
        let stack = &mut self.facts.stack;
        let (height, deepest) = (stack.len(), stack.len() - inputs);
        match (opcode, decision) {
            (JUMPDEST | POP, _) => stack.truncate(deepest),
            (PUSH0..=PUSH32, _) => stack.push(Word::constant(self.plan.program.immediate(pc))),
            (DUP1..=DUP16, _) => stack.push(stack[deepest]),
            (SWAP1..=SWAP16, _) => stack.swap(deepest, height - 1),
            (LT..=EQ, Some(decision)) => drop(stack.splice(deepest.., [decision.holds.into()])),
            (PC, _) => stack.push(Word::number(pc)),
            _ => {
                let result =
                    if is_pure(opcode) { self.compute(opcode, inputs) } else { self.interact(opcode) };
                self.facts.stack.truncate(deepest);
                self.facts.stack.extend(result);
            }
        }
    }

    fn compute(&mut self, opcode: u8, inputs: usize) -> Option<Word> {
        let operands: [Word; 3] =
            std::array::from_fn(|depth| if depth < inputs { self.peek(depth) } else { Word::ZERO });
        let [a, b, _] = &operands;
        if let [Some(a), Some(b), Some(c)] = operands.each_ref().map(Word::as_constant) {
            if opcode == EXP {
                self.facts.unpaid_gas += self.target.prices.exp_cost(b);
            }
            return Some(Word::constant(evaluate(opcode, a, b, c)));
        }
        // The product's limbs are in scope wherever they are used, and so are those of its factors.
        let factors = self.product.filter(|[product, ..]| opcode == DIV && product.limbs == a.limbs);
        let result = match (opcode, factors) {
            (EXP, _) => return self.ask_host(EXP),
            (_, Some([_, x, y])) if x.limbs == b.limbs => self.builder.undo_product(a, b, &y),
            (_, Some([_, x, y])) if y.limbs == b.limbs => self.builder.undo_product(a, b, &x),
            _ => self.builder.compute(opcode, &operands),
        };
        if opcode == MUL {
            let is_new = |limb: &Limb| {
                matches!(limb, Limb::Value(_)) && !a.limbs.contains(limb) && !b.limbs.contains(limb)
            };
            self.product = result.limbs.iter().any(is_new).then_some([result, *a, *b]);
        }
        Some(result)
    }

    fn peek(&self, depth: usize) -> Word {
        self.facts.stack[self.facts.stack.len() - 1 - depth]
    }

    fn pop(&mut self) -> Word {
        self.facts.stack.pop().expect("the plan checked the height")
    }

    /// A field of the frame that stays the same while it runs, and has at most `bits` bits.
    fn frame_number(&self, offset: usize, bits: usize) -> Word {
        Word::narrow(stored(self.registers.frame, offset, false)[0], bits)
    }
}
