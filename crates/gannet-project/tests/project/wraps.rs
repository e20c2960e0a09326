//! Runs generated, optimised arithmetic: a watched instruction may wrap only when the source does.

use alloy_primitives::{Address, I256, U256};
use gannet_evm::{Arithmetic, Block, Machine, Reference, Rules, Status, Step, Tracer, Tx};
use gannet_project::Operation;
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use crate::Folder;

enum Term {
    Argument(usize),
    Literal(u8),
    Binary(Box<Term>, char, Box<Term>),
}

impl Term {
    /// Holds an argument, so that solc does not fold it.
    fn generate(rng: &mut SmallRng, operators: usize) -> Self {
        let Some(rest) = operators.checked_sub(1) else { return Self::Argument(rng.random_range(0..3)) };
        let (first, second) = if rng.random_bool(0.4) {
            (Self::generate(rng, rest), Self::Literal(rng.random_range(2..10)))
        } else {
            let share = rng.random_range(0..=rest);
            (Self::generate(rng, share), Self::generate(rng, rest - share))
        };
        let (left, right) = if rng.random_bool(0.8) { (first, second) } else { (second, first) };
        Self::Binary(left.into(), ['+', '-', '+', '-', '*'][rng.random_range(0..5)], right.into())
    }

    fn spell(&self) -> String {
        match self {
            Self::Argument(index) => format!("a{index}"),
            Self::Literal(value) => value.to_string(),
            Self::Binary(left, operator, right) => format!("({} {operator} {})", left.spell(), right.spell()),
        }
    }

    /// `None` if any operation wraps.
    fn evaluate(&self, arguments: &[U256], signed: bool) -> Option<U256> {
        let (left, operator, right) = match self {
            Self::Argument(index) => return Some(arguments[*index]),
            Self::Literal(value) => return Some(U256::from(*value)),
            Self::Binary(left, operator, right) => {
                (left.evaluate(arguments, signed)?, operator, right.evaluate(arguments, signed)?)
            }
        };
        let (signed_left, signed_right) = (I256::from_raw(left), I256::from_raw(right));
        match (operator, signed) {
            ('+', false) => left.checked_add(right),
            ('-', false) => left.checked_sub(right),
            (_, false) => left.checked_mul(right),
            ('+', true) => signed_left.checked_add(signed_right).map(I256::into_raw),
            ('-', true) => signed_left.checked_sub(signed_right).map(I256::into_raw),
            (_, true) => signed_left.checked_mul(signed_right).map(I256::into_raw),
        }
    }
}

struct Watcher<'a> {
    operations: &'a [Operation],
    wrapped: bool,
}

impl Tracer for Watcher<'_> {
    fn step(&mut self, step: &Step<'_>) {
        if let Ok(index) = self.operations.binary_search_by_key(&step.pc, |operation| operation.pc as usize)
            && let [.., right, left] = *step.stack
        {
            let Operation { opcode, signed, bits, inverted, .. } = self.operations[index];
            self.wrapped |= Arithmetic { opcode, signed, bits }.wraps(left, right) != inverted;
        }
    }
}

#[test]
fn optimised_arithmetic_raises_no_false_alarm_and_misses_little() {
    let mut rng = SmallRng::seed_from_u64(1);
    for (version, signed) in [("0.4.26", false), ("0.7.6", false), ("0.7.6", true)] {
        let kind = if signed { "int" } else { "uint" };
        let terms: Vec<_> = (0..200).map(|index| Term::generate(&mut rng, 1 + index % 5)).collect();
        let functions = terms.iter().enumerate().map(|(index, term)| {
            format!(
                "function f{index}({kind} a0, {kind} a1, {kind} a2) public {{ result = {}; }}\n",
                term.spell()
            )
        });
        let source = format!(
            "pragma solidity {version}; contract Sums {{ {kind} result; {} }}",
            String::from_iter(functions)
        );
        let project = Folder::with(&[("Sums.sol", &source)]).load("Sums.sol");
        let contract = project.choose(None).unwrap();
        let runtime = contract.runtime.as_ref().unwrap();
        let (operations, address) = (runtime.operations().unwrap(), Address::repeat_byte(0xaa));
        let mut evm = Reference::new(Rules::default());
        evm.set_block(&Block { gas_limit: 1 << 24, ..Block::default() });
        evm.set_code(address, &runtime.bytes);
        let (mut wrapping, mut noticed) = (0, 0);
        for (index, term) in terms.iter().enumerate() {
            let (mut wraps, mut is_noticed) = (false, false);
            for _ in 0..300 {
                let arguments = [(); 3].map(|()| near_an_edge(&mut rng, signed));
                let mut data = contract.abi.functions[&format!("f{index}")][0].selector().to_vec();
                data.extend(arguments.iter().flat_map(U256::to_be_bytes::<32>));
                let mut watcher = Watcher { operations: &operations, wrapped: false };
                let tx = Tx { to: Some(address), data: &data, gas: 1 << 20, ..Tx::default() };
                assert_eq!(evm.simulate(&tx, Some(&mut watcher)).status, Status::Success);
                let fits = term.evaluate(&arguments, signed).is_some();
                assert!(!(fits && watcher.wrapped), "{version} {kind} {} {arguments:x?}", term.spell());
                (wraps, is_noticed) = (wraps || !fits, is_noticed || watcher.wrapped);
            }
            (wrapping, noticed) = (wrapping + usize::from(wraps), noticed + usize::from(is_noticed));
        }
        println!("{version} {kind}: noticed {noticed} of {wrapping} expressions that wrap");
        assert!(noticed * 10 >= wrapping * 7, "{version} {kind}: {noticed} of {wrapping}");
    }
}

fn near_an_edge(rng: &mut SmallRng, signed: bool) -> U256 {
    let small = U256::from(rng.random_range(0..12u8));
    let edge = if signed && rng.random_bool(0.4) { U256::ONE << 255 } else { U256::ZERO };
    if rng.random_bool(0.7) { edge + small } else { edge.wrapping_sub(small) }
}
