//! Whatever is done to calldata, it stays the canonical encoding of its types.

use alloy_dyn_abi::{DynSolType, DynSolValue};
use alloy_primitives::U256;

use super::format::Format;
use super::values::Values;
use super::word::{Kind, write};
use crate::rng::Rng;

fn any_type(rng: &mut Rng, depth: usize) -> DynSolType {
    match rng.below(if depth == 0 { 6 } else { 10 }) {
        0 => DynSolType::Uint(8 + 8 * rng.below(32)),
        1 => DynSolType::Int(8 + 8 * rng.below(32)),
        2 => DynSolType::Address,
        3 => DynSolType::Bool,
        4 => DynSolType::FixedBytes(1 + rng.below(32)),
        5 => DynSolType::Bytes,
        6 | 7 => DynSolType::Array(Box::new(any_type(rng, depth - 1))),
        8 => DynSolType::FixedArray(Box::new(any_type(rng, depth - 1)), 1 + rng.below(3)),
        _ => DynSolType::Tuple((0..=rng.below(3)).map(|_| any_type(rng, depth - 1)).collect()),
    }
}

/// Checks that each leaf is in its type's range, and counts the words that a layout should list.
fn count_words(value: &DynSolValue) -> usize {
    match value {
        DynSolValue::Array(elements) => 1 + elements.iter().map(count_words).sum::<usize>(),
        DynSolValue::FixedArray(parts) | DynSolValue::Tuple(parts) => parts.iter().map(count_words).sum(),
        DynSolValue::Bytes(bytes) => 1 + bytes.len().div_ceil(32),
        DynSolValue::Uint(number, bits) if number.bit_len() > *bits => panic!("{number} is no uint{bits}"),
        DynSolValue::Int(number, bits) if number.bits() as usize > *bits => {
            panic!("{number} is no int{bits}")
        }
        DynSolValue::FixedBytes(word, size) if word[*size..] != [0; 32][*size..] => panic!("{word} is dirty"),
        _ => 1,
    }
}

#[test]
fn mutated_calldata_always_decodes() {
    let (mut rng, mut values, mut words) = (Rng::new(1), Values::default(), Vec::new());
    for _ in 0..400 {
        let types: Vec<_> = (0..=rng.below(3)).map(|_| any_type(&mut rng, 3)).collect();
        let (format, tuple) = (Format::of_parameters(&types), DynSolType::Tuple(types));
        let mut data = [vec![0; 4], format.invent(&mut rng, &|rng| values.bytes(rng))].concat();
        for _ in 0..30 {
            format.words(&data, &mut words);
            let decoded =
                tuple.abi_decode_params(&data[4..]).unwrap_or_else(|error| panic!("{tuple}: {error}"));
            assert_eq!(decoded.abi_encode_params(), data[4..], "{tuple}");
            assert_eq!(count_words(&decoded), words.len(), "{tuple}");

            let word = *rng.pick(&words).unwrap();
            if let Kind::Length(nth) = word.kind {
                let length = rng.below(4);
                format.resize(&mut data, nth, length, &mut rng);
                format.words(&data, &mut words);
                let moved = words.iter().find(|other| other.kind == word.kind).unwrap();
                assert_eq!(format.get(&data, *moved), U256::from(length), "{tuple}");
            } else {
                let drawn = values.draw(word.kind, &mut rng);
                write(&mut data, word.offset, Values::nudge(drawn, word.kind, &mut rng));
            }
        }
    }
}

#[test]
fn malformed_calldata_has_a_bounded_layout() {
    let (mut rng, mut words) = (Rng::new(2), Vec::new());
    for _ in 0..2000 {
        let format = Format::of_parameters(&[DynSolType::Array(Box::new(any_type(&mut rng, 3)))]);
        let mut data = vec![0; rng.below(400)];
        for offset in (4..data.len()).step_by(32) {
            write(&mut data, offset, if rng.one_in(8) { rng.word() } else { U256::from(32 * rng.below(4)) });
        }
        format.words(&data, &mut words);
        assert!(words.len() <= 30 * 400, "{} words in {} bytes", words.len(), data.len());
        format.resize(&mut data, 0, 2, &mut rng);
    }
}
