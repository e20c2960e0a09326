//! Where the words of encoded arguments lie, and how to change a dynamic length.
//!
//! Values are changed in place, word by word. Only a new length decodes and encodes again.

use alloy_dyn_abi::{DynSolType, DynSolValue};
use alloy_primitives::{B256, I256, U256};

use super::word::{Kind, Word, read};
use crate::rng::Rng;

/// Data does not grow past this many bytes.
const MAX_DATA: usize = 32 * 1024;
/// A made-up value gets no more elements once it has about this many words.
const INVENTED_WORDS: usize = 96;

/// The structure of calldata or of return data.
#[derive(Debug)]
pub(crate) enum Format {
    /// A selector and arguments of fixed size.
    Fixed { parameters: DynSolType, words: Vec<Word> },
    /// A selector and arguments, some of which have a length.
    Dynamic { parameters: DynSolType },
    /// Any bytes.
    Untyped,
}

impl Format {
    pub(crate) fn of_parameters(types: &[DynSolType]) -> Self {
        let parameters = DynSolType::Tuple(types.iter().map(strings_as_bytes).collect());
        if is_dynamic(&parameters) {
            return Self::Dynamic { parameters };
        }
        let mut words = Vec::new();
        Walk { data: &[], words: &mut words, lengths: 0 }.value(&parameters, 4);
        Self::Fixed { parameters, words }
    }

    /// Replaces the contents of `words` with those of `data`.
    pub(crate) fn words(&self, data: &[u8], words: &mut Vec<Word>) {
        words.clear();
        let mut walk = Walk { data, words, lengths: 0 };
        match self {
            Self::Fixed { words: fixed, .. } => words.extend_from_slice(fixed),
            // Hand-written data may be malformed, which leaves the words found until then.
            Self::Dynamic { parameters } => _ = walk.value(parameters, 4),
            Self::Untyped => {
                walk.length(0);
                walk.chunks(0, data.len());
            }
        }
    }

    /// The value of one of the words of `data`.
    #[inline]
    pub(crate) fn get(&self, data: &[u8], word: Word) -> U256 {
        match (self, word.kind) {
            (Self::Untyped, Kind::Length(_)) => U256::from(data.len()),
            _ => read(data, word.offset),
        }
    }

    /// Arguments of some shape, without the selector. `bytes` supplies contents; all else is zero.
    pub(crate) fn invent(&self, rng: &mut Rng, bytes: &impl Fn(&mut Rng) -> Vec<u8>) -> Vec<u8> {
        match self {
            Self::Fixed { parameters, .. } | Self::Dynamic { parameters } => {
                invent(parameters, rng, bytes, &mut { INVENTED_WORDS }).abi_encode_params()
            }
            Self::Untyped => bytes(rng),
        }
    }

    /// Gives the `nth` dynamic value a new length. Malformed or oversized data is left as it was.
    pub(crate) fn resize(&self, data: &mut Vec<u8>, nth: u16, length: usize, rng: &mut Rng) {
        match self {
            Self::Untyped if length <= MAX_DATA => data.resize_with(length, || filler(rng)),
            Self::Dynamic { parameters } => {
                let Some(Ok(mut value)) = data.get(4..).map(|data| parameters.abi_decode_params(data)) else {
                    return;
                };
                resize(parameters, &mut value, &mut i32::from(nth), length, rng);
                let encoded = value.abi_encode_params();
                if encoded.len() <= MAX_DATA {
                    data.truncate(4);
                    data.extend(encoded);
                }
            }
            _ => {}
        }
    }
}

/// The words that a value of this type takes at least, were each dynamic array to hold one element.
pub(crate) fn least_words(ty: &DynSolType) -> usize {
    match ty {
        DynSolType::Tuple(fields) => fields.iter().map(least_words).fold(0, usize::saturating_add),
        DynSolType::FixedArray(element, length) => least_words(element).saturating_mul(*length),
        DynSolType::Array(element) => least_words(element).saturating_add(2),
        _ => 1,
    }
}

/// New bytes are varied, so that a comparison's operand can be found in them, and printable.
pub(crate) fn filler(rng: &mut Rng) -> u8 {
    b'0' + rng.below(usize::from(b'z' - b'0') + 1) as u8
}

/// Both encode alike, and a contract may be sent a string that is not UTF-8.
fn strings_as_bytes(ty: &DynSolType) -> DynSolType {
    match ty {
        DynSolType::String => DynSolType::Bytes,
        DynSolType::Function => DynSolType::FixedBytes(24),
        DynSolType::Array(element) => DynSolType::Array(Box::new(strings_as_bytes(element))),
        DynSolType::FixedArray(element, length) => {
            DynSolType::FixedArray(Box::new(strings_as_bytes(element)), *length)
        }
        DynSolType::Tuple(fields) => DynSolType::Tuple(fields.iter().map(strings_as_bytes).collect()),
        other => other.clone(),
    }
}

fn is_dynamic(ty: &DynSolType) -> bool {
    match ty {
        DynSolType::Bytes | DynSolType::Array(_) => true,
        DynSolType::FixedArray(element, _) => is_dynamic(element),
        DynSolType::Tuple(fields) => fields.iter().any(is_dynamic),
        _ => false,
    }
}

/// Lists words depth first, which is also the order in which lengths are numbered.
struct Walk<'a> {
    data: &'a [u8],
    words: &'a mut Vec<Word>,
    lengths: u16,
}

impl Walk<'_> {
    fn value(&mut self, ty: &DynSolType, offset: usize) -> Option<()> {
        let kind = match ty {
            DynSolType::Tuple(fields) => return self.sequence(fields.iter(), offset),
            DynSolType::FixedArray(element, length) => {
                return self.sequence(std::iter::repeat_n(&**element, *length), offset);
            }
            DynSolType::Array(element) => {
                let length = self.size_at(offset)?;
                self.length(offset);
                return self.sequence(std::iter::repeat_n(&**element, length), offset + 32);
            }
            DynSolType::Bytes => {
                let length = self.size_at(offset)?;
                self.length(offset);
                self.chunks(offset + 32, length);
                return Some(());
            }
            DynSolType::Bool => Kind::Bool,
            DynSolType::Address => Kind::Address,
            DynSolType::Int(bits) => Kind::Int(*bits as u16),
            DynSolType::Uint(bits) => Kind::Uint(*bits as u16),
            DynSolType::FixedBytes(bytes) => Kind::Fixed(*bytes as u8),
            _ => return None,
        };
        self.words.push(Word { offset, kind });
        Some(())
    }

    fn sequence<'t>(&mut self, types: impl Iterator<Item = &'t DynSolType>, start: usize) -> Option<()> {
        let mut head = start;
        for ty in types {
            if is_dynamic(ty) {
                self.value(ty, start + self.size_at(head)?)?;
                head += 32;
            } else {
                self.value(ty, head)?;
                head += 32 * least_words(ty);
            }
        }
        Some(())
    }

    /// An offset or a length, if it can be true. Offsets that overlap could list words without end.
    fn size_at(&self, offset: usize) -> Option<usize> {
        let size = usize::try_from(read(self.data, offset)).ok()?;
        (size.max(offset).max(self.words.len()) <= self.data.len()).then_some(size)
    }

    fn length(&mut self, offset: usize) {
        self.words.push(Word { offset, kind: Kind::Length(self.lengths) });
        self.lengths = self.lengths.wrapping_add(1);
    }

    fn chunks(&mut self, start: usize, length: usize) {
        let chunk = |at: usize| Word { offset: start + at, kind: Kind::Chunk((length - at).min(32) as u8) };
        self.words.extend((0..length).step_by(32).map(chunk));
    }
}

fn invent(
    ty: &DynSolType,
    rng: &mut Rng,
    bytes: &impl Fn(&mut Rng) -> Vec<u8>,
    room: &mut usize,
) -> DynSolValue {
    *room = room.saturating_sub(1);
    match ty {
        DynSolType::Tuple(fields) => {
            DynSolValue::Tuple(fields.iter().map(|field| invent(field, rng, bytes, room)).collect())
        }
        DynSolType::FixedArray(element, length) => {
            DynSolValue::FixedArray((0..*length).map(|_| invent(element, rng, bytes, room)).collect())
        }
        DynSolType::Array(element) => {
            let length = if rng.one_in(8) { 0 } else { rng.scale(3) };
            let elements = (0..length).map_while(|_| (*room > 0).then(|| invent(element, rng, bytes, room)));
            DynSolValue::Array(elements.collect())
        }
        DynSolType::Bytes => DynSolValue::Bytes(bytes(rng)),
        DynSolType::Int(bits) => DynSolValue::Int(I256::ZERO, *bits),
        DynSolType::FixedBytes(size) => DynSolValue::FixedBytes(B256::ZERO, *size),
        // Every other type encodes its zero as this word.
        _ => DynSolValue::Uint(U256::ZERO, 256),
    }
}

/// Counts `skip` down at each dynamic value, and resizes the one at which it is zero.
fn resize(ty: &DynSolType, value: &mut DynSolValue, skip: &mut i32, length: usize, rng: &mut Rng) {
    let is_chosen = *skip == 0;
    *skip -= i32::from(matches!(ty, DynSolType::Bytes | DynSolType::Array(_)));
    match (ty, value) {
        (_, DynSolValue::Bytes(bytes)) if is_chosen => {
            bytes.resize_with(length.min(MAX_DATA), || filler(rng))
        }
        (DynSolType::Array(element), DynSolValue::Array(elements)) if is_chosen => {
            let pattern = elements.last().cloned();
            let pattern = pattern.unwrap_or_else(|| invent(element, rng, &|_| Vec::new(), &mut 4));
            let fitting = MAX_DATA / pattern.abi_encode().len().max(32);
            elements.resize(length.min(fitting), pattern);
        }
        (
            DynSolType::Array(element) | DynSolType::FixedArray(element, _),
            DynSolValue::Array(elements) | DynSolValue::FixedArray(elements),
        ) => elements.iter_mut().for_each(|value| resize(element, value, skip, length, rng)),
        (DynSolType::Tuple(types), DynSolValue::Tuple(fields)) => {
            types.iter().zip(fields).for_each(|(ty, value)| resize(ty, value, skip, length, rng));
        }
        _ => {}
    }
}
