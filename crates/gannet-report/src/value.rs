//! ABI values as JSON that people can edit, and as text.

use alloy_dyn_abi::{DynSolType, DynSolValue};
use alloy_primitives::{U256, hex};
use itertools::Itertools;
use serde_json::Value;

use crate::names::Names;
use crate::text::inert;

/// Numbers become strings, since many JSON tools round them above 2^53.
pub(crate) fn to_json(value: &DynSolValue, names: &Names) -> Value {
    match value {
        DynSolValue::Bool(flag) => (*flag).into(),
        DynSolValue::Int(number, _) => number.to_string().into(),
        DynSolValue::Uint(number, _) => number.to_string().into(),
        DynSolValue::FixedBytes(word, size) => hex::encode_prefixed(&word[..*size]).into(),
        DynSolValue::Address(address) => names.of(*address).into(),
        DynSolValue::Function(function) => hex::encode_prefixed(function).into(),
        DynSolValue::Bytes(bytes) => hex::encode_prefixed(bytes).into(),
        DynSolValue::String(text) => text.as_str().into(),
        DynSolValue::Array(items) | DynSolValue::FixedArray(items) | DynSolValue::Tuple(items) => {
            items.iter().map(|item| to_json(item, names)).collect()
        }
    }
}

pub(crate) fn from_json(kind: &DynSolType, json: &Value, names: &Names) -> Result<DynSolValue, String> {
    let each = |kind, items: &[Value]| items.iter().map(|item| from_json(kind, item, names)).try_collect();
    let invalid = || format!("{json} is not a valid {kind}");
    match (kind, json) {
        (DynSolType::Array(kind), Value::Array(items)) => each(kind, items).map(DynSolValue::Array),
        (DynSolType::FixedArray(kind, length), Value::Array(items)) if items.len() == *length => {
            each(kind, items).map(DynSolValue::FixedArray)
        }
        (DynSolType::Tuple(kinds), Value::Array(items)) if items.len() == kinds.len() => {
            let fields = kinds.iter().zip(items).map(|(kind, item)| from_json(kind, item, names));
            fields.try_collect().map(DynSolValue::Tuple)
        }
        (DynSolType::Array(_) | DynSolType::FixedArray(..) | DynSolType::Tuple(_), _) => Err(invalid()),
        (DynSolType::String, Value::String(text)) => Ok(DynSolValue::String(text.clone())),
        (DynSolType::Address, Value::String(text)) => names.address(text).map(DynSolValue::Address),
        (DynSolType::String, _) => Err(invalid()),
        _ => kind.coerce_str(&plain(json)?).map_err(|_| invalid()),
    }
}

/// The text of a scalar, quoted or not.
pub(crate) fn plain(json: &Value) -> Result<String, String> {
    match json {
        Value::String(text) => Ok(text.trim().to_owned()),
        _ if json.is_f64() => Err(format!("{json} may have been rounded as a JSON number; put it in quotes")),
        _ => Ok(json.to_string()),
    }
}

/// Reads an amount such as `5`, `5 wei`, `3 gwei` or `1.5 ether`.
pub fn parse_amount(text: &str) -> Result<U256, String> {
    let number = DynSolType::Uint(256).coerce_str(text.trim()).ok().and_then(|value| value.as_uint());
    number.map(|(wei, _)| wei).ok_or_else(|| format!("\"{text}\" is not an amount like 5, 3gwei or 1.5ether"))
}

/// A value as one line.
pub(crate) fn describe(value: &DynSolValue, names: &Names) -> String {
    // An empty array does not know its type, and then any will do.
    display(&value.as_type().unwrap_or(DynSolType::Bool), &to_json(value, names))
}

/// A written value as one line. It takes JSON, so that a saved file can be shown without its contract.
pub(crate) fn display(kind: &DynSolType, json: &Value) -> String {
    match (kind, json) {
        (DynSolType::Array(kind) | DynSolType::FixedArray(kind, _), Value::Array(items)) => {
            let runs = items.iter().dedup_with_count().map(|(repeats, item)| match repeats {
                ..=4 => vec![display(kind, item); repeats].join(", "),
                _ => format!("{} × {repeats}", display(kind, item)),
            });
            format!("[{}]", runs.format(", "))
        }
        (DynSolType::Tuple(kinds), Value::Array(items)) => {
            format!("({})", kinds.iter().zip(items).map(|(kind, item)| display(kind, item)).format(", "))
        }
        (DynSolType::String, Value::String(text)) => format!("{text:?}"),
        (DynSolType::Uint(_), Value::String(text)) => {
            text.parse().map_or_else(|_| inert(text).into(), number)
        }
        (_, Value::String(text)) => inert(text).into(),
        _ => inert(&json.to_string()).into(),
    }
}

/// An exact number in a form that shows its shape, such as `5e18` or `2**256 - 3`. It is valid Solidity.
pub(crate) fn number(value: U256) -> String {
    const NEAR: u64 = 100_000;
    let digits = value.to_string();
    let significant = digits.trim_end_matches('0');
    let zeros = digits.len() - significant.len();
    if zeros >= 6 {
        return format!("{significant}e{zeros}");
    }
    let bits = value.bit_len();
    if bits < 60 {
        return digits;
    }
    let above = value - (U256::ONE << (bits - 1));
    let below = (U256::MAX >> (256 - bits)) - value + U256::ONE;
    match (above, below) {
        (U256::ZERO, _) => format!("2**{}", bits - 1),
        _ if above < NEAR => format!("2**{} + {above}", bits - 1),
        _ if below < NEAR => format!("2**{bits} - {below}"),
        _ => digits,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn numbers_show_their_shape() {
        assert_eq!(number(U256::from(1234)), "1234");
        assert_eq!(number(U256::from(15 * 10u64.pow(17))), "15e17");
        assert_eq!(number(U256::ONE << 255), "2**255");
        assert_eq!(number((U256::ONE << 128) + U256::from(2)), "2**128 + 2");
        assert_eq!(number(U256::MAX), "2**256 - 1");
    }

    #[test]
    fn values_out_of_range_or_rounded_are_refused() {
        let read = |kind: &str, json| from_json(&kind.parse().unwrap(), &json, &Names::default());
        assert_eq!(read("uint8", json!(255)), Ok(DynSolValue::Uint(U256::from(255), 8)));
        assert!(read("uint8", json!("256")).is_err());
        assert!(read("uint256", json!(1e30)).unwrap_err().contains("quotes"));
        assert!(read("uint8[2]", json!([1])).is_err());
    }
}
