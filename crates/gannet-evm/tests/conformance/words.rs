//! Random words that sit where arithmetic goes wrong: at the edges of limbs, signs and types.

use alloy_primitives::U256;
use rand::Rng;
use rand::rngs::SmallRng;

pub(crate) fn pick<T: Clone>(rng: &mut SmallRng, choices: &[T]) -> T {
    choices[rng.random_range(..choices.len())].clone()
}

/// A number of bits, from 1 to 256.
pub(crate) fn width(rng: &mut SmallRng) -> usize {
    match rng.random_range(0..4) {
        0 => rng.random_range(1..=256),
        1 => 8 * rng.random_range(1..=32),
        _ => pick(rng, &[1, 8, 31, 32, 33, 63, 64, 64, 65, 127, 128, 128, 129, 160, 191, 192, 193, 255, 256]),
    }
}

pub(crate) fn mask(bits: usize) -> U256 {
    U256::MAX >> (256 - bits)
}

/// `value`, or one of its two neighbours.
pub(crate) fn near(rng: &mut SmallRng, value: U256) -> U256 {
    value.wrapping_add(pick(rng, &[U256::MAX, U256::ZERO, U256::ONE]))
}

pub(crate) fn word(rng: &mut SmallRng) -> U256 {
    let mask = mask(width(rng));
    let value = match rng.random_range(0..10) {
        0 | 1 => U256::from(rng.random_range(0..4)),
        2 => U256::from(rng.random_range(0..260)),
        3 => mask,
        4 | 5 => near(rng, mask.wrapping_add(U256::ONE)),
        6 => {
            let limbs = [0, 0, 1, u64::MAX, u64::MAX, 1 << 63, u64::MAX >> 1, rng.random()];
            U256::from_limbs(std::array::from_fn(|_| pick(rng, &limbs)))
        }
        _ => U256::from_limbs(rng.random()) & mask,
    };
    if rng.random_ratio(1, 7) { value.wrapping_neg() } else { value }
}
