//! The body of the test: the sequence, and what the attackers do during it.

use gannet_judge::{Advance, Call, SCRIPT, Step};
use itertools::Itertools;

use super::harm::Assertion;
use super::syntax::{bytes, comment, indent, wei};
use super::{Draft, Helper};
use crate::tree;

const COINBASE: u8 = 0x41;
const CHAINID: u8 = 0x46;

impl Draft<'_> {
    pub(super) fn steps(&mut self, steps: &[Step], assertion: Assertion) -> Vec<String> {
        let mut paragraphs = vec![assertion.at_start];
        let mut elapsed = Advance::default();
        if steps.iter().any(|step| step.advance.gas_limit.is_some()) {
            paragraphs.push(self.take_over_gas_limit());
        }
        let (mut number, mut counter) = (1, None);
        if let Some((last, earlier)) = steps.split_last() {
            // Blocks are set outright, so only steps that leave the block alone can share a loop.
            let runs = earlier.iter().dedup_by_with_count(|one, other| one == other && one.advance.is_none());
            for (times, step) in runs {
                let mut lines = self.step(step, &mut elapsed, &[], "");
                if times > 1 {
                    let head = format!("for (i = 0; i < {times}; i++) {{");
                    // One counter for all: old solc keeps each on the stack until the function ends.
                    counter = Some("uint256 i;".to_owned());
                    lines = [head].into_iter().chain(lines.chunks(1).map(|line| indent(1, line))).collect();
                    lines.push("}".into());
                }
                paragraphs.push([vec![self.heading(number, step, times)], lines].concat());
                number += times;
            }
            let keep = if assertion.needs_result { "Result memory last = " } else { "" };
            let lines = self.step(last, &mut elapsed, &assertion.before_last, keep);
            paragraphs.push([vec![self.heading(number, last, 1)], lines].concat());
        }
        paragraphs[0].extend(counter);
        paragraphs.push(assertion.at_end);
        paragraphs.retain(|lines| !lines.is_empty());
        paragraphs.join(&String::new())
    }

    fn heading(&self, number: usize, step: &Step, times: usize) -> String {
        let written = self.codec.write_step(step, times);
        let wait = tree::describe_wait(&written.wait).map(|wait| format!("{wait}: ")).unwrap_or_default();
        comment(&format!("{number}. {wait}{}", anstream::adapter::strip_str(&tree::headline(&written))))
    }

    fn step(&mut self, step: &Step, elapsed: &mut Advance, before: &[String], keep: &str) -> Vec<String> {
        let mut lines = self.advance(&step.advance, elapsed);
        for answer in &step.answers {
            lines.push(format!("answer({}, {}, {});", answer.selector, answer.success, bytes(&answer.data)));
        }
        self.replies(&step.call, 1, &mut lines);
        lines.extend_from_slice(before);
        lines.push(format!("{keep}send({});", self.call(&step.call)));
        if step.is_scripted() {
            self.need(Helper::Script);
            lines.push(format!("AttackScript({}).clear();", self.syntax.address(SCRIPT)));
        }
        lines
    }

    fn replies(&self, call: &Call, depth: usize, lines: &mut Vec<String>) {
        let margin = "    ".repeat(2 * depth - 2);
        for reply in &call.replies {
            lines.push(format!("{margin}reply({depth}, {}, {});", reply.success, bytes(&reply.data)));
            for nested in &reply.calls {
                let (text, written) = (self.call(nested), self.codec.write_step(&nested.clone().into(), 1));
                if text.contains(", hex\"") {
                    let headline = anstream::adapter::strip_str(&tree::headline(&written)).to_string();
                    lines.push(format!("{margin}    {}", comment(&headline)));
                }
                lines.push(format!("{margin}    reenter({depth}, {text});"));
                self.replies(nested, depth + 1, lines);
            }
        }
    }

    fn call(&self, call: &Call) -> String {
        let (from, to) = (self.syntax.address(call.sender), self.syntax.address(call.target));
        format!("{from}, {to}, {}, {}", wei(call.value), self.syntax.calldata(&call.data))
    }

    fn advance(&self, advance: &Advance, elapsed: &mut Advance) -> Vec<String> {
        *elapsed = elapsed.then(*advance);
        let first = self.world.first_block;
        let lines = [
            (advance.seconds > 0)
                .then(|| format!("vm.warp({});", first.timestamp.saturating_add(elapsed.seconds))),
            (advance.blocks > 0)
                .then(|| format!("vm.roll({});", first.number.saturating_add(elapsed.blocks))),
            advance.prevrandao.map(|value| self.set_randomness(value)),
            advance.gas_limit.map(|limit| self.set_gas_limit(limit)),
        ];
        lines.into_iter().flatten().collect()
    }

    /// The opcode that stands in for `GASLIMIT`: one that the targets do not read themselves.
    fn spare_opcode(&self) -> u8 {
        let code = self.world.targets.iter().filter_map(|target| target.contract.runtime.as_ref());
        let mut instructions = code.flat_map(|code| code.instructions());
        if instructions.any(|instruction| instruction.opcode == COINBASE) { CHAINID } else { COINBASE }
    }

    fn take_over_gas_limit(&mut self) -> Vec<String> {
        self.need(Helper::GasLimit);
        let opcode = self.spare_opcode();
        let targets = self.world.targets.iter().map(|target| self.syntax.address(target.address));
        let lines = targets.map(|target| format!("replaceGasLimit({target}, {opcode:#x});"));
        lines.chain([self.set_gas_limit(self.world.first_block.gas_limit)]).collect()
    }

    fn set_gas_limit(&self, limit: u64) -> String {
        match self.spare_opcode() {
            COINBASE => format!("vm.coinbase(address({limit})); // Read as block.gaslimit."),
            _ => format!("vm.chainId({limit}); // Read as block.gaslimit."),
        }
    }
}
