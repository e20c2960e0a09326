//! Seeded contracts with planted bugs. Each bug is an `assert(false)` behind guards that are built around
//! a known solution, so every one can be reached.

use alloy_primitives::{I256, U256};
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

/// What the guards are made of: arithmetic, nested data, hashes, several calls, many calls, time, a
/// table of transitions, or several calls among more than a hundred functions.
pub(crate) const KINDS: [&str; 8] =
    ["arithmetic", "shapes", "hashes", "machines", "counters", "windows", "tables", "crowd"];

pub(crate) struct Puzzles {
    pub(crate) source: String,
    pub(crate) bugs: usize,
}

pub(crate) fn generate(kind: &str, seed: u64) -> Option<Puzzles> {
    let (puzzle, bugs): (fn(&mut Planter, usize) -> String, _) = match kind {
        "arithmetic" => (Planter::arithmetic, 12),
        "shapes" => (Planter::shape, 8),
        "hashes" => (Planter::hash, 4),
        "machines" => (Planter::machine, 4),
        "counters" => (Planter::counter, 4),
        "windows" => (Planter::window, 4),
        "tables" => (Planter::table, 2),
        "crowd" => (Planter::crowd, 1),
        _ => return None,
    };
    let mut planter = Planter(SmallRng::seed_from_u64(seed));
    let body: String = (0..bugs).map(|index| puzzle(&mut planter, index)).collect();
    Some(Puzzles { source: format!("pragma solidity 0.8.19;\n\ncontract Puzzles {{\n{body}}}\n"), bugs })
}

#[derive(Clone, Copy)]
struct Type {
    signed: bool,
    bits: usize,
}

impl Type {
    fn name(self) -> String {
        format!("{}int{}", if self.signed { "" } else { "u" }, self.bits)
    }

    /// The word as this type holds it: truncated, and extended by its sign.
    fn wrap(self, word: U256) -> U256 {
        let top = word << (256 - self.bits);
        if self.signed { top.arithmetic_shr(256 - self.bits) } else { top >> (256 - self.bits) }
    }

    fn literal(self, word: U256) -> Term {
        let value = self.wrap(word);
        let number = if self.signed { I256::from_raw(value).to_string() } else { value.to_string() };
        Term { text: format!("{}({number})", self.name()), value }
    }

    fn is_less(self, left: U256, right: U256) -> bool {
        if self.signed { I256::from_raw(left) < I256::from_raw(right) } else { left < right }
    }
}

/// An expression, and its value under the planted solution.
#[derive(Clone)]
struct Term {
    text: String,
    value: U256,
}

struct Planter(SmallRng);

impl Planter {
    fn below(&mut self, limit: usize) -> usize {
        self.0.random_range(0..limit as u64) as usize
    }

    fn word(&mut self) -> U256 {
        U256::from_limbs(self.0.random())
    }

    fn any_type(&mut self) -> Type {
        Type { signed: self.below(3) == 0, bits: [16, 24, 32, 48, 64, 64, 96, 128, 160, 256][self.below(10)] }
    }

    fn variables<const N: usize>(&mut self, ty: Type, names: [&str; N]) -> [Term; N] {
        names.map(|name| Term {
            text: name.into(),
            value: ty.wrap(self.word() >> (self.below(2) * self.below(250))),
        })
    }

    fn expression(&mut self, ty: Type, variables: &[Term], depth: usize) -> Term {
        if depth == 0 {
            return variables[self.below(variables.len())].clone();
        }
        let left = self.expression(ty, variables, depth - 1);
        let (constant, variable) = (ty.literal(self.word()), self.expression(ty, variables, 0));
        let other = if self.below(2) == 0 { &constant } else { &variable };
        let small = ty.literal(U256::from(3 + self.below(30_000)));
        let shift = 1 + self.below(ty.bits / 2);
        let (a, signed) = (left.value, I256::from_raw);
        let (operator, right, value) = match self.below(10) {
            0 => ("+", other.text.clone(), a.wrapping_add(other.value)),
            1 => ("-", other.text.clone(), a.wrapping_sub(other.value)),
            2 => ("*", small.text, a.wrapping_mul(small.value)),
            3 => ("^", other.text.clone(), a ^ other.value),
            4 => ("&", constant.text, a & constant.value),
            5 => ("|", constant.text, a | constant.value),
            6 => ("<<", shift.to_string(), a << shift),
            7 => (">>", shift.to_string(), if ty.signed { a.arithmetic_shr(shift) } else { a >> shift }),
            8 if ty.signed => ("/", small.text, (signed(a) / signed(small.value)).into_raw()),
            8 => ("/", small.text, a / small.value),
            _ if ty.signed => ("%", small.text, (signed(a) % signed(small.value)).into_raw()),
            _ => ("%", small.text, a % small.value),
        };
        Term { text: format!("({} {operator} {right})", left.text), value: ty.wrap(value) }
    }

    /// Conditions that hold under the planted solution: equalities, narrow ranges and orderings.
    fn guards(&mut self, ty: Type, variables: &[Term], count: usize) -> String {
        let guard = |_| {
            let depth = 1 + self.below(3);
            let (term, other) = (self.expression(ty, variables, depth), self.expression(ty, variables, 1));
            let slack = U256::from(1 + self.below(1000));
            let [low, high] = [slack.wrapping_neg(), slack].map(|it| ty.literal(term.value.wrapping_add(it)));
            match self.below(4) {
                0 if ty.is_less(low.value, high.value) => {
                    format!("{0} > {1} && {0} < {2}", term.text, low.text, high.text)
                }
                1 if ty.is_less(term.value, other.value) => format!("{} < {}", term.text, other.text),
                1 => format!("{} >= {}", term.text, other.text),
                _ => format!("{} == {}", term.text, ty.literal(term.value).text),
            }
        };
        (0..count).map(guard).collect::<Vec<_>>().join(" && ")
    }

    fn arithmetic(&mut self, index: usize) -> String {
        let ty = self.any_type();
        let (variables, name) = (self.variables(ty, ["a", "b", "c", "d"]), ty.name());
        let guards = self.guards(ty, &variables, 2 + index % 4);
        function(&format!("solve{index}({name} a, {name} b, {name} c, {name} d)"), &guards, BUG)
    }

    fn shape(&mut self, index: usize) -> String {
        let ty = self.any_type();
        let (name, length, inner) = (ty.name(), 3 + self.below(20), 2 + self.below(4));
        let [first, second] = [(); 2].map(|()| self.below(length));
        let bytes =
            |at: usize| format!("{name}(uint{0}(bytes{1}(bytes(data)[{at}:])))", ty.bits, ty.bits / 8);
        let (parameter, lengths, places) = match index % 4 {
            0 => (
                format!("{name}[] calldata list"),
                format!("list.length == {length}"),
                [format!("list[{first}]"), format!("list[{}]", (first + 1) % length)],
            ),
            1 => (
                format!("{name}[][] memory rows"),
                format!("rows.length > {inner} && rows[{inner}].length == {length} && rows[0].length > 1"),
                [format!("rows[{inner}][{first}]"), "rows[0][1]".into()],
            ),
            2 => (
                format!("Order{index}[] calldata orders"),
                format!("orders.length == {inner} && orders[1].open && orders[1].parts.length >= {length}"),
                ["orders[0].size".into(), format!("orders[1].parts[{second}]")],
            ),
            _ => (
                format!("{} calldata data", ["bytes", "string"][self.below(2)]),
                format!("bytes(data).length == {}", 100 + length),
                [bytes(first), bytes(60 + second)],
            ),
        };
        let variables = self.variables(ty, [&places[0], &places[1]]);
        let guards = format!("{lengths} && {}", self.guards(ty, &variables, 3));
        let order =
            format!("    struct Order{index} {{ {name} size; bool open; string note; {name}[] parts; }}\n");
        order + &function(&format!("solve{index}({parameter})"), &guards, BUG)
    }

    fn hash(&mut self, index: usize) -> String {
        let ty = self.any_type();
        let (variables, name) = (self.variables(ty, ["a", "b"]), ty.name());
        let (guards, hash) = (self.guards(ty, &variables, 2), "keccak256(abi.encode(a, b, msg.sender))");
        let signature = format!("solve{index}({name} a, {name} b, bytes32 proof)");
        match index % 4 {
            0 => function(&signature, &format!("{guards} && proof == {hash}"), BUG),
            1 => function(&signature, &format!("proof == {hash} && {guards}"), BUG),
            2 => {
                let commit = "    bytes32 promised;\n".to_owned()
                    + &function("commit(bytes32 hash)", "true", "promised = hash;");
                commit + &function(&signature, &format!("promised == {hash} && {guards}"), BUG)
            }
            _ => {
                let issue =
                    "bytes32 id = keccak256(abi.encode(++serial)); tickets[id] = true; emit Issued(id);";
                let state = "    uint serial;\n    mapping(bytes32 => bool) tickets;\n    event Issued(bytes32 id);\n";
                let solve = function(&signature, &format!("tickets[proof] && {guards}"), BUG);
                state.to_owned() + &function("issue()", "true", issue) + &solve
            }
        }
    }

    fn machine(&mut self, index: usize) -> String {
        self.stages(index, 3 + index, 2)
            + &function(&format!("solve{index}()"), &format!("stage{index} == {}", 3 + index), BUG)
    }

    /// Functions to call in order. Each stores an argument that the guards of the next one read.
    fn stages(&mut self, index: usize, count: usize, guards: usize) -> String {
        let ty = self.any_type();
        let (name, kept) = (ty.name(), format!("kept{index}"));
        let mut source = format!("    uint stage{index};\n    {name} {kept};\n");
        let mut stored = Term { text: kept.clone(), value: U256::ZERO };
        for stage in 0..count {
            let [a, b] = self.variables(ty, ["a", "b"]);
            let guards =
                format!("stage{index} == {stage} && {}", self.guards(ty, &[a, stored.clone()], guards));
            let effect = format!("stage{index} = {}; {kept} = b;", stage + 1);
            source += &function(&format!("step{index}_{stage}({name} a, {name} b)"), &guards, &effect);
            stored.value = b.value;
        }
        source
    }

    fn counter(&mut self, index: usize) -> String {
        let (goal, key) = (150 + self.below(250), self.word());
        let (count, argument) = (format!("count{index}"), "uint x");
        let (state, guard, up, reset, reached) = match index % 4 {
            0 => (
                format!("uint {count}"),
                "true".into(),
                format!("{count}++;"),
                format!("{count} = 0;"),
                count,
            ),
            1 => (
                format!("uint[] {count}"),
                "x != 0".into(),
                format!("{count}.push(x);"),
                format!("delete {count};"),
                format!("{count}.length"),
            ),
            2 => {
                let own = format!("{count}[msg.sender]");
                (
                    format!("mapping(address => uint) {count}"),
                    format!("x ^ 77 == {key}"),
                    format!("{own}++;"),
                    format!("{own} /= 2;"),
                    own,
                )
            }
            _ => (
                format!("uint32 {count}"),
                "x < 4".into(),
                format!("{count} += uint32(x);"),
                format!("{count} /= 3;"),
                format!("{count} / 2"),
            ),
        };
        format!("    {state};\n")
            + &function(&format!("raise{index}({argument})"), &guard, &up)
            + &function(&format!("lower{index}()"), "true", &reset)
            + &function(&format!("solve{index}()"), &format!("{reached} == {goal}"), BUG)
    }

    fn window(&mut self, index: usize) -> String {
        let clock = ["block.timestamp", "block.number"][index % 2];
        let (wait, width, period) =
            (1000 + self.below(30_000_000), 1 + self.below(20), 50_000 + self.below(900_000));
        let (since, phase) = (format!("since{index}"), self.below(period));
        let opening = if index < 2 { "true".into() } else { format!("{clock} % {period} == {phase}") };
        let inside =
            format!("{since} != 0 && {clock} >= {since} + {wait} && {clock} - {since} < {}", wait + width);
        format!("    uint {since};\n")
            + &function(
                &format!("open{index}()"),
                &format!("{since} == 0 && {opening}"),
                &format!("{since} = {clock};"),
            )
            + &function(&format!("solve{index}()"), &inside, BUG)
    }

    /// A state machine without branches. One move in four leads on, and the others back to the start.
    fn table(&mut self, index: usize) -> String {
        let mut states: Vec<usize> = (1..64).collect();
        let (mut table, mut state) = ([0u8; 4 * 64], 0);
        for _ in 0..20 {
            let next = states.swap_remove(self.below(states.len()));
            table[4 * state + self.below(4)] = next as u8;
            state = next;
        }
        let (name, table) = (format!("state{index}"), alloy_primitives::hex::encode(table));
        let effect = format!("{name} = uint8(table{index}[4 * uint({name}) + input % 4]);");
        format!("    uint8 {name};\n    bytes constant table{index} = hex\"{table}\";\n")
            + &function(&format!("move{index}(uint8 input)"), "true", &effect)
            + &function(&format!("solve{index}()"), &format!("{name} == {state}"), BUG)
    }

    /// One machine leads to the bug. The others are just as hard and lead nowhere.
    fn crowd(&mut self, _: usize) -> String {
        let (machines, stages) = (20, 6);
        let source: String = (0..machines).map(|index| self.stages(index, stages, 2)).collect();
        source + &function("solve()", &format!("stage{} == {stages}", self.below(machines)), BUG)
    }
}

const BUG: &str = "assert(false);";

fn function(signature: &str, guards: &str, effect: &str) -> String {
    format!(
        "    function {signature} external {{\n        unchecked {{ if ({guards}) {{ {effect} }} }}\n    }}\n"
    )
}
