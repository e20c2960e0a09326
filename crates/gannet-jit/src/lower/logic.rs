//! Comparisons, bit operations and shifts on words.

use alloy_primitives::U256;
use cranelift_codegen::ir::InstBuilder;
use cranelift_codegen::ir::condcodes::IntCC;
use smallvec::SmallVec;

use super::builder::Builder;
use super::value::{Flag, Limb, Limbs, Word, ZERO, ones};

const SIGN: U256 = U256::from_limbs([0, 0, 0, 1 << 63]);

impl Builder<'_> {
    pub(super) fn equal(&mut self, a: &Word, b: &Word) -> Flag {
        if a.max < b.min || b.max < a.min {
            return Flag::Known(false);
        }
        let differing: SmallVec<[_; 4]> = a.limbs.into_iter().zip(b.limbs).filter(|(a, b)| a != b).collect();
        match differing[..] {
            [(Limb::Flag(flag), Limb::Constant(1)) | (Limb::Constant(1), Limb::Flag(flag))] => flag,
            [(a, b)] if a != ZERO && b != ZERO => self.compare(IntCC::Equal, a, b),
            _ => {
                let differences: SmallVec<[_; 4]> = differing.iter().map(|&(a, b)| self.xor(a, b)).collect();
                self.all_zero(&differences)
            }
        }
    }

    pub(super) fn less(&mut self, a: &Word, b: &Word) -> Flag {
        if a.max < b.min || a.min >= b.max || a.limbs == b.limbs {
            return Flag::Known(a.max < b.min);
        }
        // Above the narrower word, it only matters whether the wider one is zero.
        let width = a.width().min(b.width());
        let low = self.less_in_limbs(&a.limbs[..width], &b.limbs[..width]);
        let (a_fits, b_fits) = (self.all_zero(&a.limbs[width..]), self.all_zero(&b.limbs[width..]));
        let low = self.both(low, a_fits);
        !self.both(!low, b_fits)
    }

    /// Each 128-bit comparison takes the borrow of the one before as its low half.
    fn less_in_limbs(&mut self, a: &[Limb], b: &[Limb]) -> Flag {
        let (mut low_a, mut low_b) = match (a, b) {
            ([], _) => return Flag::Known(false),
            ([a], [b]) => return self.compare(IntCC::UnsignedLessThan, *a, *b),
            _ => (a[0], b[0]),
        };
        let mut borrow = Flag::Known(false);
        for (&high_a, &high_b) in a[1..].iter().zip(&b[1..]) {
            let (a, b) = (self.pair(low_a, high_a), self.pair(low_b, high_b));
            borrow = self.ins().icmp(IntCC::UnsignedLessThan, a, b).into();
            (low_a, low_b) = (ZERO, borrow.into());
        }
        borrow
    }

    pub(super) fn signed_less(&mut self, a: &Word, b: &Word) -> Flag {
        if a.max < SIGN && b.max < SIGN {
            return self.less(a, b);
        }
        let sign = Word::constant(SIGN);
        let (a, b) = (self.xor_words(a, &sign), self.xor_words(b, &sign));
        self.less(&a, &b)
    }

    pub(super) fn and_words(&mut self, a: &Word, b: &Word) -> Word {
        let covers = |mask: &Word, word: &Word| {
            mask.as_constant().is_some_and(|mask| mask.trailing_ones() >= word.max.bit_len())
        };
        match (covers(a, b), covers(b, a)) {
            (true, _) => *b,
            (_, true) => *a,
            _ => Word::up_to(self.limbwise(a, b, Self::and), a.max.min(b.max)),
        }
    }

    pub(super) fn or_words(&mut self, a: &Word, b: &Word) -> Word {
        Word::new(self.limbwise(a, b, Self::or), a.min.max(b.min), ones((a.max | b.max).bit_len()))
    }

    pub(super) fn xor_words(&mut self, a: &Word, b: &Word) -> Word {
        Word::up_to(self.limbwise(a, b, Self::xor), ones((a.max | b.max).bit_len()))
    }

    pub(super) fn not_word(&mut self, a: &Word) -> Word {
        self.xor_words(a, &Word::constant(U256::MAX)).within(!a.max, !a.min)
    }

    fn limbwise(&mut self, a: &Word, b: &Word, operation: fn(&mut Self, Limb, Limb) -> Limb) -> Limbs {
        std::array::from_fn(|index| operation(self, a.limbs[index], b.limbs[index]))
    }

    /// The 256 bits from bit `first` on, with zeros below the word and `fill` above it.
    fn window(&mut self, word: &Word, first: i64, fill: Limb) -> Limbs {
        let limb =
            |index: i64| usize::try_from(index).map_or(ZERO, |index| *word.limbs.get(index).unwrap_or(&fill));
        std::array::from_fn(|index| {
            let (index, bits) = (index as i64 + first.div_euclid(64), first.rem_euclid(64));
            if index >= 4 {
                return fill;
            }
            let (low, high) = (self.shift(limb(index), -bits), self.shift(limb(index + 1), 64 - bits));
            self.or(low, high)
        })
    }

    pub(super) fn shift_left(&mut self, word: &Word, bits: usize) -> Word {
        let limbs = self.window(word, -(bits as i64), ZERO);
        match word.max.checked_shl(bits) {
            Some(max) => Word::new(limbs, word.min << bits, max),
            None => Word::any(limbs),
        }
    }

    pub(super) fn shift_right(&mut self, word: &Word, bits: usize) -> Word {
        Word::new(self.window(word, bits as i64, ZERO), word.min >> bits, word.max >> bits)
    }

    pub(super) fn shift_right_signed(&mut self, word: &Word, bits: usize) -> Word {
        if word.max < SIGN {
            return self.shift_right(word, bits);
        }
        let sign = self.shift_signed(word.limbs[3], 63);
        Word::any(self.window(word, bits as i64, sign))
    }

    /// Extends the sign of the low `bits` bits.
    pub(super) fn extend_sign(&mut self, word: &Word, bits: usize) -> Word {
        if bits >= 256 || word.max.bit_len() < bits {
            return *word;
        }
        let (index, unused) = ((bits - 1) / 64, 63 - (bits as i64 - 1) % 64);
        let raised = self.shift(word.limbs[index], unused);
        let mut limbs = word.limbs;
        limbs[index] = self.shift_signed(raised, unused);
        limbs[index + 1..].fill(self.shift_signed(raised, 63));
        Word::any(limbs)
    }
}
