//! Branches, joins, loops, and the ways out of a unit.

use std::mem::offset_of;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I8, I64};
use cranelift_codegen::ir::{Block, InstBuilder};

use super::builder::{ACCESS, Builder};
use super::facts::Facts;
use super::value::{Flag, Limb, Word, ZERO, stored};
use super::{Decision, Lowering};
use crate::plan::{Loop, Way};
use crate::{Environment, Frame, Signal, Status};

/// A way into a node. Its block stays open until the node is lowered and its parameters are known.
pub(super) struct Arrival {
    block: Block,
    facts: Facts,
}

/// The top of a loop, which takes all four limbs of the words at `positions`.
pub(super) struct Header {
    block: Block,
    positions: Vec<usize>,
}

impl Builder<'_> {
    pub(super) fn signal(&mut self, signal: Signal) {
        let signal = self.ins().iconst(I8, i64::from(signal.0));
        self.ins().return_(&[signal]);
    }
}

impl Lowering<'_, '_> {
    pub(super) fn branch(&mut self, ways: [Way; 2], decision: &Decision, taken_if: bool) {
        let target = self.pop();
        self.pop();
        let jumps = match ways {
            [Way::Never, _] => Flag::Known(true),
            [_, Way::Never] => Flag::Known(false),
            _ if taken_if => decision.holds,
            _ => !decision.holds,
        };
        if let Flag::Known(jumps) = jumps {
            return self.follow(ways[usize::from(jumps)], &target);
        }
        let blocks = ways.map(|way| match way {
            Way::Node(index) => self.builder.block(self.plan.nodes[index].is_cold),
            _ => self.builder.block(true),
        });
        self.builder.branch(jumps, blocks[1], blocks[0]);
        let facts = std::mem::take(&mut self.facts);
        for (jumps, facts) in [(false, facts.clone()), (true, facts)] {
            self.facts = facts;
            self.facts.assume(decision.test, &decision.left, &decision.right, jumps == taken_if);
            self.builder.enter(blocks[usize::from(jumps)]);
            self.follow(ways[usize::from(jumps)], &target);
        }
    }

    pub(super) fn follow(&mut self, way: Way, target: &Word) {
        match way {
            Way::Node(index) if self.headers[index].is_some() => self.repeat(index),
            Way::Node(index) => self.arrive(index),
            Way::Leave(pc) => self.leave(Limb::Constant(pc as u64), Signal::CONTINUE),
            Way::ComputedJump => {
                let pc = self.builder.saturate(target);
                self.leave(pc, Signal::JUMP);
            }
            Way::BadJump => self.end(Status::Halt.into()),
            Way::Never => unreachable!("the plan has a way wherever control can go"),
        }
    }

    pub(super) fn arrive(&mut self, index: usize) {
        let mut facts = std::mem::take(&mut self.facts);
        let words = facts.stack.iter_mut().zip(&self.plan.nodes[index].live);
        words.filter(|(_, is_live)| !**is_live).for_each(|(word, _)| *word = Word::ZERO);
        self.arrivals[index].push(Arrival { block: self.builder.current(), facts });
    }

    /// Moves to the start of a node. False if folding has removed every way to it.
    pub(super) fn join(&mut self, index: usize) -> bool {
        let node = &self.plan.nodes[index];
        self.builder.is_cold = node.is_cold;
        let mut arrivals = std::mem::take(&mut self.arrivals[index]);
        if arrivals.len() > 1 {
            self.merge(arrivals);
        } else if let Some(Arrival { block, facts }) = arrivals.pop() {
            self.builder.enter(block);
            self.facts = facts;
        } else {
            return false;
        }
        if let Some(repeats) = &node.repeats {
            self.headers[index] = Some(self.open_loop(repeats, &node.live));
        }
        true
    }

    fn merge(&mut self, mut arrivals: Vec<Arrival>) {
        let block = self.builder.block(false);
        let mut merged = arrivals[0].facts.clone();
        arrivals.iter().for_each(|arrival| merged.intersect(&arrival.facts));

        let mut arguments = vec![Vec::new(); arrivals.len()];
        let mut carried: Vec<_> = arrivals.iter_mut().map(|arrival| arrival.facts.carried()).collect();
        for word in merged.carried() {
            let versions: Vec<&Word> = carried.iter_mut().filter_map(|words| Some(&*words.next()?)).collect();
            for (index, limb) in word.limbs.iter_mut().enumerate() {
                if versions.iter().any(|version| version.limbs[index] != *limb) {
                    *limb = self.builder.parameter(block, I64).into();
                    arguments
                        .iter_mut()
                        .zip(&versions)
                        .for_each(|(list, version)| list.push(version.limbs[index]));
                }
            }
            for version in versions {
                (word.min, word.max) = (word.min.min(version.min), word.max.max(version.max));
            }
        }
        drop(carried);

        for (arrival, arguments) in arrivals.into_iter().zip(arguments) {
            self.builder.enter(arrival.block);
            self.facts = arrival.facts;
            self.pay_gas_down_to(merged.unpaid_gas);
            if self.facts.memory_size > merged.memory_size {
                self.record_memory_size();
            }
            self.builder.jump(block, &arguments);
        }
        self.builder.enter(block);
        self.facts = merged;
    }

    fn open_loop(&mut self, repeats: &Loop, live: &[bool]) -> Header {
        let positions =
            (0..live.len()).filter(|&position| repeats.varies[position] && live[position]).collect();
        let header = Header { block: self.builder.block(false), positions };
        self.settle();
        self.builder.jump(header.block, &header.arguments(&self.facts));
        self.builder.enter(header.block);
        for &position in &header.positions {
            self.facts.stack[position] =
                Word::any(std::array::from_fn(|_| self.builder.parameter(header.block, I64).into()));
        }
        if repeats.writes {
            self.facts.forget_memory(0..u64::MAX);
            self.facts.slots.clear();
        }
        header
    }

    fn repeat(&mut self, index: usize) {
        self.settle();
        let (builder, frame) = (&mut self.builder, self.registers.frame);
        let gas = builder.load(frame, offset_of!(Frame, gas));
        let has_gas = builder.compare(IntCC::SignedGreaterThanOrEqual, gas.into(), ZERO);
        builder.require(has_gas, self.out_of_gas);
        let environment = builder.load(frame, offset_of!(Frame, environment));
        let abort = builder.load(environment, offset_of!(Environment, abort));
        let abort = builder.ins().load(I8, ACCESS, abort, 0);
        builder.require(!Flag::from(abort), self.aborted);
        let header = self.headers[index].as_ref().expect("the loop is open");
        builder.jump(header.block, &header.arguments(&self.facts));
    }

    /// Writes the stack back, so that the interpreter or another unit can go on.
    fn leave(&mut self, pc: Limb, signal: Signal) {
        let (builder, frame, window) = (&mut self.builder, self.registers.frame, self.registers.window);
        builder.store(pc, frame, offset_of!(Frame, pc));
        let words = self.facts.stack.iter().enumerate();
        let moved = words.filter(|(position, word)| word.limbs != stored(window, 32 * position, false));
        // Words that still lie in the window are read before any of it is overwritten.
        let lies_in_window = |limb: &Limb| matches!(limb, Limb::Stored { base, .. } if *base == window);
        let read = |(position, word): (usize, &Word)| match word.limbs.iter().any(lies_in_window) {
            true => (position, builder.load_limbs(word.limbs, 4)),
            false => (position, word.limbs),
        };
        for (position, limbs) in moved.map(read).collect::<Vec<_>>() {
            builder.store_limbs(limbs, window, 32 * position);
        }
        let growth = self.facts.stack.len() as i64 - i64::from(self.plan.start.window);
        self.add_to_frame(offset_of!(Frame, height), growth);
        self.end(signal);
    }

    pub(super) fn end(&mut self, signal: Signal) {
        self.settle();
        self.builder.signal(signal);
    }

    /// Brings the frame's gas and memory size up to date.
    pub(super) fn settle(&mut self) {
        self.pay_gas_down_to(0);
        self.record_memory_size();
    }

    fn pay_gas_down_to(&mut self, unpaid: u64) {
        let due = std::mem::replace(&mut self.facts.unpaid_gas, unpaid) - unpaid;
        self.add_to_frame(offset_of!(Frame, gas), -(due as i64));
    }

    fn add_to_frame(&mut self, offset: usize, amount: i64) {
        if amount != 0 {
            let old = self.builder.load(self.registers.frame, offset);
            let new = self.builder.ins().iadd_imm_s(old, amount);
            self.builder.store(new, self.registers.frame, offset);
        }
    }
}

impl Header {
    fn arguments(&self, facts: &Facts) -> Vec<Limb> {
        self.positions.iter().flat_map(|&position| facts.stack[position].limbs).collect()
    }
}
