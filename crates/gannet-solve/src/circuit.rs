//! Gates and word circuits as clauses.
//!
//! A literal is positive exactly if it is true under a reference assignment. CaDiCaL first tries every
//! variable as true, so it starts from that assignment and its models stay close to it.

use rustc_hash::FxHashMap;

/// A DIMACS literal.
pub(crate) type Bit = i32;
pub(crate) const TRUE: Bit = 1;
pub(crate) const FALSE: Bit = -1;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Gate {
    And([Bit; 2]),
    Xor([Bit; 2]),
    Majority([Bit; 3]),
    Select([Bit; 3]),
}

pub(crate) struct Circuit {
    pub(crate) variables: Bit,
    gates: FxHashMap<Gate, Bit>,
    /// Clauses that the solver has not seen yet, padded with zeros.
    pub(crate) pending: Vec<[Bit; 3]>,
    pub(crate) clauses: usize,
}

impl Circuit {
    pub(crate) fn new() -> Self {
        Self { variables: TRUE, gates: FxHashMap::default(), pending: vec![[TRUE, 0, 0]], clauses: 1 }
    }

    /// A free bit that has `value` in the reference assignment.
    pub(crate) fn input(&mut self, value: bool) -> Bit {
        self.variables += 1;
        if value { self.variables } else { -self.variables }
    }

    pub(crate) fn require(&mut self, bit: Bit) {
        self.pending.push([bit, 0, 0]);
    }

    fn gate<const N: usize>(
        &mut self,
        gate: Gate,
        value: bool,
        clauses: impl Fn(Bit) -> [[Bit; 3]; N],
    ) -> Bit {
        if let Some(&out) = self.gates.get(&gate) {
            return out;
        }
        let out = self.input(value);
        self.gates.insert(gate, out);
        self.pending.extend(clauses(out));
        self.clauses += N;
        out
    }

    pub(crate) fn and(&mut self, a: Bit, b: Bit) -> Bit {
        match (a.min(b), a.max(b)) {
            (a, b) if a == FALSE || b == FALSE || a == -b => FALSE,
            (TRUE, other) | (other, TRUE) => other,
            (a, b) if a == b => a,
            (a, b) => self.gate(Gate::And([a, b]), a > 0, |out| [[-out, a, 0], [-out, b, 0], [out, -a, -b]]),
        }
    }

    pub(crate) fn or(&mut self, a: Bit, b: Bit) -> Bit {
        -self.and(-a, -b)
    }

    pub(crate) fn xor(&mut self, a: Bit, b: Bit) -> Bit {
        let sign = a.signum() * b.signum();
        sign * match (a.abs().min(b.abs()), a.abs().max(b.abs())) {
            (a, b) if a == b => FALSE,
            (TRUE, other) => -other,
            (a, b) => self.gate(Gate::Xor([a, b]), false, |out| {
                [[-out, a, b], [-out, -a, -b], [out, -a, b], [out, a, -b]]
            }),
        }
    }

    fn majority(&mut self, mut inputs: [Bit; 3]) -> Bit {
        inputs.sort_unstable_by_key(|bit| bit.abs());
        match inputs {
            [TRUE, a, b] => self.or(a, b),
            [FALSE, a, b] => self.and(a, b),
            [a, b, _] | [_, a, b] if a == b => a,
            [a, b, other] | [other, a, b] if a == -b => other,
            [a, b, c] => self.gate(Gate::Majority(inputs), a.signum() + b.signum() + c.signum() > 0, |out| {
                [[-out, a, b], [-out, a, c], [-out, b, c], [out, -a, -b], [out, -a, -c], [out, -b, -c]]
            }),
        }
    }

    pub(crate) fn select(&mut self, condition: Bit, then: Bit, otherwise: Bit) -> Bit {
        match (condition, then, otherwise) {
            (TRUE, ..) => then,
            (FALSE, ..) => otherwise,
            _ if then == otherwise => then,
            (_, FALSE, _) => self.and(-condition, otherwise),
            (_, _, FALSE) => self.and(condition, then),
            (c, a, b) => self.gate(Gate::Select([c, a, b]), if c > 0 { a > 0 } else { b > 0 }, |out| {
                [[-c, -a, out], [-c, a, -out], [c, -b, out], [c, b, -out]]
            }),
        }
    }

    /// Adds `addend` to `sum`, or subtracts it. Words start with their lowest bit. Returns the last carry,
    /// which for a subtraction says that nothing was borrowed.
    pub(crate) fn accumulate(&mut self, sum: &mut [Bit], addend: &[Bit], subtracts: bool) -> Bit {
        let sign = if subtracts { -1 } else { 1 };
        let mut carry = sign * FALSE;
        for (position, a) in sum.iter_mut().enumerate() {
            let b = sign * addend.get(position).copied().unwrap_or(FALSE);
            let (half, next) = (self.xor(*a, b), self.majority([*a, b, carry]));
            *a = self.xor(half, carry);
            carry = next;
        }
        carry
    }

    pub(crate) fn less(&mut self, a: &[Bit], b: &[Bit]) -> Bit {
        a.iter().zip(b).fold(FALSE, |is_less, (&a, &b)| self.majority([-a, b, is_less]))
    }

    pub(crate) fn equal(&mut self, a: &[Bit], b: &[Bit]) -> Bit {
        a.iter().zip(b).fold(TRUE, |all, (&a, &b)| {
            let differs = self.xor(a, b);
            self.and(all, -differs)
        })
    }

    pub(crate) fn any(&mut self, bits: &[Bit]) -> Bit {
        bits.iter().fold(FALSE, |any, &bit| self.or(any, bit))
    }

    /// The low half of the product: one addition per row that `rows` gives.
    pub(crate) fn multiply(&mut self, a: &[Bit], rows: &[Row]) -> Vec<Bit> {
        let mut product = vec![FALSE; a.len()];
        for row in rows {
            let addend: Vec<Bit> =
                a[..a.len() - row.shift].iter().map(|&bit| self.and(bit, row.enabled)).collect();
            self.accumulate(&mut product[row.shift..], &addend, row.subtracts);
        }
        product
    }

    /// Quotient and remainder by long division, both zero for a zero divisor. The cost grows with the
    /// divisor's own width, so small constants are cheap.
    pub(crate) fn divide(&mut self, dividend: &[Bit], divisor: &[Bit]) -> [Vec<Bit>; 2] {
        let divisor = significant(divisor);
        let mut quotient = vec![FALSE; dividend.len()];
        let mut remainder = vec![FALSE; divisor.len()];
        for position in (0..significant(dividend).len()).rev() {
            remainder.insert(0, dividend[position]);
            let mut reduced = remainder.clone();
            let fits = self.accumulate(&mut reduced, divisor, true);
            quotient[position] = fits;
            remainder.pop();
            remainder
                .iter_mut()
                .zip(reduced)
                .for_each(|(bit, reduced)| *bit = self.select(fits, reduced, *bit));
        }
        let is_defined = self.any(divisor);
        [quotient, remainder].map(|word| word.into_iter().map(|bit| self.and(bit, is_defined)).collect())
    }

    /// `word` shifted towards its high bits, by a barrel shifter.
    pub(crate) fn shift_up(&mut self, mut word: Vec<Bit>, count: &[Bit]) -> Vec<Bit> {
        for (stage, &enabled) in count[..8].iter().enumerate() {
            for position in (0..word.len()).rev() {
                let moved = position.checked_sub(1 << stage).map_or(FALSE, |from| word[from]);
                word[position] = self.select(enabled, moved, word[position]);
            }
        }
        let is_too_far = self.any(&count[8..]);
        word.into_iter().map(|bit| self.and(bit, -is_too_far)).collect()
    }
}

/// One shifted copy of a factor within a product.
pub(crate) struct Row {
    shift: usize,
    enabled: Bit,
    subtracts: bool,
}

/// The rows that multiply by `factor`. A run of ones in a constant takes only two: 0111 is 1000 - 1.
pub(crate) fn rows(factor: &[Bit]) -> Vec<Row> {
    let is_constant = factor.iter().all(|bit| bit.abs() == TRUE);
    let mut rows = Vec::new();
    let mut carry = false;
    for (shift, &bit) in factor.iter().enumerate() {
        if !is_constant {
            rows.extend((bit != FALSE).then_some(Row { shift, enabled: bit, subtracts: false }));
        } else if (bit == TRUE) != carry {
            carry = factor.get(shift + 1) == Some(&TRUE);
            rows.push(Row { shift, enabled: TRUE, subtracts: carry });
        }
    }
    rows
}

/// `word` without its leading zeros.
pub(crate) fn significant(word: &[Bit]) -> &[Bit] {
    &word[..word.iter().rposition(|&bit| bit != FALSE).map_or(0, |last| last + 1)]
}
