//! Random terms against plain arithmetic, and each method against exhaustive search.

use alloy_primitives::{I256, U256, keccak256};
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

use crate::problem::{Assignment, Problem, Verdict};
use crate::sat::{self, Scope};
use crate::{Answer, Budget, Op, Term, Terms, low_mask};

/// An expression that is evaluated without `Terms`.
#[derive(Clone, Debug)]
enum Tree {
    Variable(usize),
    Constant(U256),
    Apply(&'static str, Box<[Tree; 2]>),
}

const OPERATORS: &[&str] = &[
    "+",
    "-",
    "*",
    "/",
    "%",
    "&",
    "&",
    "|",
    "^",
    "<<",
    ">>",
    "==",
    "<",
    "s/",
    "s%",
    "s>>",
    "s<",
    "extend",
    "?",
    "**",
    "overflows",
    "check",
];

fn signed(word: U256) -> I256 {
    I256::from_raw(word)
}

fn extension_bits(word: U256) -> usize {
    usize::from(word.byte(0)) + 1
}

impl Tree {
    fn random(rng: &mut SmallRng, depth: u32, variables: usize) -> Self {
        if depth == 0 || rng.random_ratio(1, 8) {
            return if rng.random_ratio(2, 3) {
                Self::Variable(rng.random_range(0..variables))
            } else {
                Self::Constant(word(rng))
            };
        }
        let operator = OPERATORS.choose(rng).unwrap();
        let left = Self::random(rng, depth - 1, variables);
        let is_constant = *operator == "extend" || rng.random();
        let right =
            if is_constant { Self::Constant(word(rng)) } else { Self::random(rng, depth - 1, variables) };
        let swaps = *operator != "extend" && rng.random_ratio(1, 4);
        Self::Apply(operator, Box::new(if swaps { [right, left] } else { [left, right] }))
    }

    fn value(&self, variables: &[U256]) -> U256 {
        let (operator, [a, b]) = match self {
            Self::Variable(index) => return variables[*index],
            Self::Constant(value) => return *value,
            Self::Apply(operator, operands) => {
                (*operator, operands.each_ref().map(|tree| tree.value(variables)))
            }
        };
        let count = b.saturating_to::<usize>().min(256);
        match operator {
            "/" | "%" | "s/" | "s%" if b.is_zero() => b,
            "+" => a.wrapping_add(b),
            "-" => a.wrapping_sub(b),
            "*" => a.wrapping_mul(b),
            "/" => a / b,
            "%" => a % b,
            "&" => a & b,
            "|" => a | b,
            "^" => a ^ b,
            "<<" => a << count,
            ">>" => a >> count,
            "==" => U256::from(a == b),
            "<" => U256::from(a < b),
            "s/" => signed(a).wrapping_div(signed(b)).into_raw(),
            "s%" => signed(a).wrapping_rem(signed(b)).into_raw(),
            "s>>" => a.arithmetic_shr(count.min(255)),
            "s<" => U256::from(signed(a) < signed(b)),
            "extend" => (a << (256 - extension_bits(b))).arithmetic_shr(256 - extension_bits(b)),
            "?" if a.bit(0) => b,
            "?" => a,
            "**" => a.wrapping_pow(b),
            "overflows" => U256::from(a.checked_mul(b).is_none()),
            _ => U256::from(a.is_zero() || a.wrapping_mul(b) / a == b),
        }
    }

    fn term(&self, terms: &mut Terms, variables: &[Term]) -> Term {
        let (operator, [a, b]) = match self {
            Self::Variable(index) => return variables[*index],
            Self::Constant(value) => return terms.constant(*value),
            Self::Apply(operator, operands) => {
                (*operator, operands.each_ref().map(|tree| tree.term(terms, variables)))
            }
        };
        let op = match operator {
            "s/" => return terms.signed_div(a, b),
            "s%" => return terms.signed_rem(a, b),
            "s>>" => return terms.signed_shr(a, b),
            "s<" => return terms.signed_less(a, b),
            "extend" => return terms.sign_extend(a, extension_bits(terms.value(b))),
            "overflows" => return terms.product_exceeds(a, b, U256::MAX),
            "?" => {
                let is_odd = terms.with(Op::And, a, U256::ONE);
                return terms.select(is_odd, b, a);
            }
            "check" => {
                let product = terms.binary(Op::Mul, a, b);
                let quotient = terms.binary(Op::Div, product, a);
                let either = [terms.is_zero(a), terms.binary(Op::Equal, quotient, b)];
                return terms.apply(Op::Or, &either);
            }
            "+" => Op::Add,
            "-" => Op::Sub,
            "*" => Op::Mul,
            "/" => Op::Div,
            "%" => Op::Rem,
            "&" => Op::And,
            "|" => Op::Or,
            "^" => Op::Xor,
            "<<" => Op::Shl,
            ">>" => Op::Shr,
            "==" => Op::Equal,
            "<" => Op::Less,
            _ => Op::Exp,
        };
        terms.binary(op, a, b)
    }
}

/// A word of one of the shapes that rewrites look for.
fn word(rng: &mut SmallRng) -> U256 {
    let bits = *[1, 3, 7, 8, 16, 64, 128, 160, 255, 256].choose(rng).unwrap();
    let word = match rng.random_range(0..5) {
        0 => U256::from(rng.random_range(0..10)),
        1 => low_mask(bits),
        2 => U256::ONE << bits,
        3 => U256::from(bits),
        _ => U256::from_limbs(rng.random()) & low_mask(bits),
    };
    if rng.random_ratio(1, 8) { !word } else { word }
}

fn applied(terms: &Terms, variables: &[Term], model: &[(Term, U256)]) -> Vec<U256> {
    let value = |&variable: &Term| {
        model.iter().find(|(term, _)| *term == variable).map_or(terms.value(variable), |it| it.1)
    };
    variables.iter().map(value).collect()
}

#[test]
fn simplified_terms_keep_their_values_intervals_and_bits() {
    let rng = &mut SmallRng::seed_from_u64(1);
    for _ in 0..60_000 {
        let mut terms = Terms::default();
        let limits = [(); 2].map(|()| word(rng) | U256::ONE);
        let variables = limits.map(|max| terms.variable(word(rng).min(max), max));
        let tree = Tree::random(rng, 4, 2);
        let term = tree.term(&mut terms, &variables);
        let problem = Problem::new(&terms, &[variables[0], variables[1], term]);
        let position = problem.parts.iter().position(|part| part.term == term).unwrap();
        let mut state = Assignment::new(&problem);
        for _ in 0..6 {
            let values = limits.map(|max| word(rng).min(max));
            state.set([(0, values[0]), (1, values[1])]);
            assert_eq!(state.values[position], tree.value(&values), "{tree:?} at {values:?}");
            for (part, &value) in problem.parts.iter().zip(&state.values) {
                assert!(
                    part.interval.contains(value) && value & part.ones == value,
                    "{tree:?} at {values:?}"
                );
            }
        }
    }
}

#[test]
fn answers_agree_with_exhaustive_search() {
    let rng = &mut SmallRng::seed_from_u64(2);
    let (mut models, mut refutations, mut sat_verdicts) = (0, 0, 0);
    for _ in 0..2500 {
        let mut terms = Terms::default();
        let limits = [11u64, 15];
        let variables =
            limits.map(|max| terms.variable(U256::from(rng.random_range(0..=max)), U256::from(max)));
        let comparison = |_| {
            let sides = [3, 1].map(|depth| Tree::random(rng, depth, 2));
            Tree::Apply(["==", "<", "s<", "^"].choose(rng).unwrap(), Box::new(sides))
        };
        let trees: Vec<Tree> = (0..2).map(comparison).collect();
        let holds = |values: &[U256]| {
            values[0] <= U256::from(limits[0]) && trees.iter().all(|tree| !tree.value(values).is_zero())
        };
        let has_model = (0..256).any(|pair| holds(&[U256::from(pair / 16), U256::from(pair % 16)]));
        let constraints: Vec<Term> = trees.iter().map(|tree| tree.term(&mut terms, &variables)).collect();
        match terms.solve(&constraints, Budget::default()) {
            Answer::Model(model) => {
                assert!(holds(&applied(&terms, &variables, &model)), "{trees:?}");
                models += 1;
            }
            answer => {
                assert!(!has_model, "{answer:?} for {trees:?}");
                refutations += usize::from(answer == Answer::Unsatisfiable);
            }
        }
        let problem = terms.problem(&constraints);
        let (verdict, _) = sat::attempt(&mut Assignment::new(&problem), Scope::Everything, Budget::default());
        assert!(verdict == Verdict::Open || (verdict == Verdict::Solved) == has_model, "{trees:?}");
        sat_verdicts += usize::from(verdict != Verdict::Open);
    }
    assert!(
        models > 400 && refutations > 400 && sat_verdicts > 2300,
        "{models} {refutations} {sat_verdicts}"
    );
}

#[test]
fn wide_constraints_with_a_planted_solution_are_mostly_solved_and_never_refuted() {
    let rng = &mut SmallRng::seed_from_u64(3);
    let mut unsolved = 0;
    for _ in 0..1500 {
        let mut terms = Terms::default();
        let masks = [(); 3].map(|()| low_mask(*[8, 32, 64, 128, 256].choose(rng).unwrap()));
        let variables = masks.map(|mask| terms.variable(word(rng) & mask, mask));
        let planted =
            masks.map(|mask| U256::from_limbs(rng.random()) & mask >> rng.random_range(0..mask.bit_len()));
        let trees = [2, 2].map(|depth| Tree::random(rng, depth, 3));
        let constraints = trees.each_ref().map(|tree| {
            let term = tree.term(&mut terms, &variables);
            terms.with(Op::Equal, term, tree.value(&planted))
        });
        match terms.solve(&constraints, Budget::default()) {
            Answer::Model(model) => {
                let values = applied(&terms, &variables, &model);
                assert!(trees.iter().all(|tree| tree.value(&values) == tree.value(&planted)), "{trees:?}");
            }
            Answer::Unsatisfiable => panic!("{trees:?} holds at {planted:?}"),
            Answer::Unknown => unsolved += 1,
        }
    }
    // Most of the rest are discrete logarithms.
    assert!(unsolved < 50, "{unsolved}");
}

#[test]
fn a_model_changes_only_what_it_must() {
    let mut terms = Terms::default();
    let [a, b, c] = [5, 6, 7].map(|value| terms.variable(U256::from(value), U256::MAX));
    let constraints =
        [terms.with(Op::Equal, a, U256::from(2)), terms.binary(Op::Less, a, b), terms.is_nonzero(c)];
    assert_eq!(terms.slice(&constraints), [0, 1]);
    assert_eq!(terms.solve(&constraints, Budget::default()), Answer::Model(vec![(a, U256::from(2))]));
}

#[test]
fn hashes_are_equal_when_their_preimages_are() {
    let mut terms = Terms::default();
    let (variable, secret) = (terms.variable(U256::ZERO, U256::MAX), terms.constant(U256::from(77)));
    let [hash, known] = [variable, secret].map(|word| terms.apply(Op::Keccak(32), &[word]));
    assert_eq!(terms.value(known), U256::from_be_bytes(keccak256(U256::from(77).to_be_bytes::<32>()).0));
    let same = terms.binary(Op::Equal, hash, known);
    assert_eq!(terms.solve(&[same], Budget::default()), Answer::Model(vec![(variable, U256::from(77))]));
    let unknown = terms.with(Op::Equal, hash, U256::from(1));
    assert_eq!(terms.solve(&[unknown], Budget::default()), Answer::Unknown);
}

#[test]
fn a_long_chain_of_operations_does_not_exhaust_the_stack() {
    let mut terms = Terms::default();
    let variable = terms.variable(U256::ZERO, U256::MAX);
    let (mut term, mut value) = (variable, U256::from(99));
    for round in 1..15_000 {
        let key = U256::from(round);
        let sum = terms.with(Op::Add, term, key);
        (term, value) = (terms.with(Op::Xor, sum, key), (value + key) ^ key);
    }
    let goal = terms.with(Op::Equal, term, value);
    assert_eq!(terms.solve(&[goal], Budget::default()), Answer::Model(vec![(variable, U256::from(99))]));
}
