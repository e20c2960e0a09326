//! Finding one operand of a guard in an input, and putting the other in its place.

use alloy_primitives::U256;
use gannet_evm::Test;

use super::predict::Operands;
use crate::input::Kind;

/// Values for an input that now holds `current`, each of which flips the test if the guess behind it is
/// right: that the input is an operand, or that some of its bytes are.
pub(super) fn copies(test: Test, operands: Operands, kind: Kind, current: U256) -> Vec<U256> {
    let Operands { left, right } = operands;
    let wanted = operands.wanted_difference(test);
    let mut values = Vec::new();
    for (found, needed) in [(left, right.wrapping_add(wanted)), (right, left.wrapping_sub(wanted))] {
        if found == current {
            values.push(needed);
        } else if kind.is_bytes() || found > U256::from(u8::MAX) {
            values.extend(replace_bytes(current, found, needed));
        }
    }
    values.retain(|&value| value != current && kind.fit(value) == value);
    values
}

/// `word` with each run of the significant bytes of `found` replaced by those of `needed`, one at a time.
fn replace_bytes(word: U256, found: U256, needed: U256) -> impl Iterator<Item = U256> {
    let both = found | needed;
    let significant = both.leading_zeros() / 8..32 - both.trailing_zeros().min(255) / 8;
    let [word, found, needed] = [word, found, needed].map(|word| word.to_be_bytes::<32>());
    let width = significant.len();
    (0..=32 - width).filter_map(move |start| {
        let mut bytes = word;
        bytes[start..start + width].copy_from_slice(needed.get(significant.clone())?);
        (word[start..start + width] == found[significant.clone()]).then(|| U256::from_be_bytes(bytes))
    })
}
