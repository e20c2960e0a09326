//! Drawing values for typed words, from dictionaries and from thin air.

use alloy_primitives::{Address, U256, keccak256};
use rustc_hash::FxHashSet;

use super::format::filler;
use super::word::{Kind, low_bits};
use crate::rng::Rng;

const MAX_CONSTANTS: usize = 8192;
const MAX_LITERAL: usize = 128;
/// Few addresses make few mapping keys, so that calls meet each other's data and hashes are remembered.
const MAX_ADDRESSES: usize = 48;
pub(crate) const ETHER: u128 = 1_000_000_000_000_000_000;

/// The last few words of some origin.
#[derive(Clone, Default)]
pub(crate) struct Recent {
    words: [U256; Self::CAPACITY],
    pushed: usize,
}

impl Recent {
    const CAPACITY: usize = 16;

    #[inline]
    pub(crate) fn push(&mut self, word: U256) {
        self.words[self.pushed % Self::CAPACITY] = word;
        self.pushed += 1;
    }

    /// Adds a word that was not just added and that no other source would supply as readily.
    #[inline]
    pub(crate) fn push_notable(&mut self, word: U256) {
        if word > U256::ONE && word != self.back(0) {
            self.push(word);
        }
    }

    #[inline]
    fn back(&self, age: usize) -> U256 {
        self.words[self.pushed.wrapping_sub(age + 1) % Self::CAPACITY]
    }

    /// Any of the words, the newer ones more often.
    #[inline]
    pub(crate) fn pick(&self, rng: &mut Rng) -> U256 {
        let ages = self.pushed.min(if rng.one_in(2) { 4 } else { Self::CAPACITY });
        self.back(rng.below(ages))
    }
}

/// The dictionaries.
#[derive(Default)]
pub(crate) struct Values {
    /// From code and from storage after deployment.
    constants: Vec<U256>,
    known: FxHashSet<U256>,
    /// String literals of the source.
    literals: Vec<Vec<u8>>,
    /// Addresses other than the actors'.
    addresses: Vec<Address>,
    /// What the calls that led to the present state paid, returned, logged and stored.
    pub(crate) revealed: Recent,
    /// What was drawn lately, so that arguments are often equal within a call and across calls.
    drawn: Recent,
}

impl Values {
    pub(crate) fn add_constant(&mut self, word: U256) {
        if self.constants.len() < MAX_CONSTANTS && self.known.insert(word) {
            self.constants.push(word);
        }
    }

    /// Takes the text between quotes. Of a literal that is only hashed, the code holds just the hash, which
    /// marks it as one that matters. Add the code's constants first.
    pub(crate) fn add_literals(&mut self, source: &str) {
        let quoted = source.lines().flat_map(|line| line.split(['"', '\'']).skip(1).step_by(2));
        for literal in quoted.filter(|literal| literal.len() <= MAX_LITERAL) {
            let is_hashed = self.known.contains(&U256::from_be_bytes(keccak256(literal).0));
            let copies = if is_hashed { 16 } else { usize::from(self.literals.len() < MAX_CONSTANTS) };
            self.literals.extend(std::iter::repeat_n(literal.as_bytes().to_vec(), copies));
        }
    }

    pub(crate) fn add_address(&mut self, address: Address) {
        if self.addresses.len() < MAX_ADDRESSES && !self.addresses.contains(&address) {
            self.addresses.push(address);
        }
    }

    /// An address that is not picked from the actors.
    pub(crate) fn address(&self, rng: &mut Rng) -> Address {
        let word = match rng.below(16) {
            0 => self.number(160, rng),
            1..4 => {
                Some(self.revealed.pick(rng)).filter(|word| looks_like_address(*word)).unwrap_or_default()
            }
            _ => return rng.pick(&self.addresses).copied().unwrap_or_default(),
        };
        Address::from_word(word.into())
    }

    /// A value for a word of any kind but an address or a length.
    #[inline]
    pub(crate) fn draw(&mut self, kind: Kind, rng: &mut Rng) -> U256 {
        if kind == Kind::Bool {
            return U256::from(rng.next() & 1);
        }
        let mut word = self.number(kind.bits(), rng);
        match kind {
            Kind::Int(_) if rng.one_in(3) => word = word.wrapping_neg(),
            Kind::Fixed(_) | Kind::Chunk(_) if word.bit_len() <= kind.bits() => word <<= kind.lowest_bit(),
            _ => {}
        }
        word = kind.fit(word);
        self.drawn.push(word);
        word
    }

    /// A value that is small enough to bound a loop.
    pub(crate) fn modest(kind: Kind, rng: &mut Rng) -> U256 {
        kind.fit(U256::from(rng.scale(5) - 1))
    }

    #[inline]
    fn number(&self, bits: usize, rng: &mut Rng) -> U256 {
        let lot = rng.next();
        // The lot's upper half is a second random number that costs no second draw.
        let below = |limit: usize| (((lot >> 32) * limit as u64) >> 32) as usize;
        let nearby = |word: U256| match (lot >> 8) & 15 {
            0 => word.wrapping_add(U256::ONE),
            1 => word.wrapping_sub(U256::ONE),
            _ => word,
        };
        match lot & 31 {
            0..3 => U256::from(below(3)),
            3..8 => U256::from(below(4 << ((lot >> 8) & 7))),
            8..12 => nearby(self.constants.get(below(self.constants.len())).copied().unwrap_or_default()),
            12..17 => nearby(self.revealed.pick(rng)),
            17..20 => self.drawn.pick(rng),
            20 => nearby(low_bits(below(bits)).wrapping_add(U256::ONE)),
            21 => low_bits(bits - ((lot >> 8) & 1) as usize).wrapping_sub(U256::from(below(4))),
            22..24 => round_amount(rng),
            24..30 => rng.word() & low_bits(1 + below(bits)),
            _ => rng.word(),
        }
    }

    /// A value near `word`, in size or in its bits.
    pub(crate) fn nudge(word: U256, kind: Kind, rng: &mut Rng) -> U256 {
        let bit = kind.lowest_bit() + rng.below(kind.bits());
        let step = match rng.below(3) {
            0 => U256::from(rng.scale(6)) << kind.lowest_bit(),
            1 => word >> rng.scale(6),
            _ => U256::ONE << bit,
        };
        kind.fit(match rng.below(8) {
            0..3 => word.wrapping_add(step),
            3..6 => word.wrapping_sub(step),
            6 if kind.is_bytes() => word ^ (U256::from(rng.below(256)) << (bit & !7)),
            6 => word << 1,
            _ => word ^ (U256::ONE << bit),
        })
    }

    /// Wei to send along.
    pub(crate) fn wei(&self, rng: &mut Rng) -> U256 {
        match rng.below(8) {
            0 => U256::ZERO,
            1 => U256::from(ETHER),
            2 | 3 => U256::from(ETHER * rng.scale(6) as u128),
            4 => round_amount(rng),
            5 => self.revealed.pick(rng),
            _ => self.number(72, rng),
        }
    }

    /// The contents of a `bytes` or a `string`.
    pub(crate) fn bytes(&self, rng: &mut Rng) -> Vec<u8> {
        let length = match rng.below(8) {
            0 => 0,
            1 | 2 if !self.literals.is_empty() => {
                return rng.pick(&self.literals).cloned().unwrap_or_default();
            }
            1..4 => {
                // solc keeps a short literal at the top of a word.
                let mut bytes = self.number(256, rng).to_be_bytes_trimmed_vec();
                bytes.truncate(bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1));
                return bytes;
            }
            4 => 32 * rng.scale(2),
            5 => *rng.pick(&[4, 20, 36, 65, 68]).unwrap_or(&0),
            _ => rng.scale(6),
        };
        (0..length).map(|_| filler(rng)).collect()
    }
}

/// Whether a word is likelier to be an address than a number or a mask.
pub(crate) fn looks_like_address(word: U256) -> bool {
    (145..=160).contains(&word.bit_len()) && (32..128).contains(&word.count_ones())
}

/// A number such as people use for amounts: a digit or two and some zeros.
#[inline]
fn round_amount(rng: &mut Rng) -> U256 {
    const UNITS: [u128; 8] = [10, 100, 1000, 1_000_000, 1_000_000_000, ETHER / 100, ETHER, ETHER * 1000];
    U256::from(UNITS[rng.below(UNITS.len())] * rng.scale(6) as u128)
}
