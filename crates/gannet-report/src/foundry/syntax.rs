//! Spelling values, calldata and untrusted text in Solidity.

use std::cell::RefCell;
use std::collections::BTreeSet;

use alloy_dyn_abi::DynSolValue;
use alloy_primitives::{Address, U256, hex, keccak256};
use gannet_judge::DEPLOYER;
use heck::ToShoutySnakeCase;
use itertools::Itertools;

use crate::codec::Codec;
use crate::names::Names;
use crate::text::amount;
use crate::value::number;

/// More arguments than this may overflow the stack of solc's encoder.
const MAX_ARGUMENTS: usize = 6;
/// Constants of the templates.
const RESERVED: [&str; 5] = ["GAS", "LONGEST_ANSWER", "ATTACKER_CODE", "SCRIPT_CODE", "MOCK_CODE"];

/// Writes expressions, and remembers which accounts they name.
pub(super) struct Syntax<'a> {
    codec: &'a Codec,
    /// Whether the test has to compile with solc 0.4.11, which has no `abi.encode`, `pure`, `view` or
    /// constant `bytes`.
    pub(super) is_old: bool,
    constants: Names,
    used: RefCell<BTreeSet<Address>>,
}

impl<'a> Syntax<'a> {
    pub(super) fn new(codec: &'a Codec, is_old: bool) -> Self {
        let constant =
            |name: &str| match name.replace(|letter: char| !letter.is_ascii(), "_").to_shouty_snake_case() {
                name if name.starts_with(char::is_alphabetic) && !RESERVED.contains(&name.as_str()) => name,
                name => format!("THE_{name}"),
            };
        let constants = codec.names.iter().map(|(address, name)| (address, constant(name))).collect();
        Self { codec, is_old, constants, used: RefCell::new([DEPLOYER].into()) }
    }

    pub(super) fn address(&self, address: Address) -> String {
        self.used.borrow_mut().insert(address);
        match (self.constants.get(address), U256::from_be_slice(address.as_slice())) {
            (Some(name), _) => name.to_owned(),
            (None, small) if small.bit_len() <= 32 => format!("address({small})"),
            _ => address.to_string(),
        }
    }

    /// The declarations of the accounts named so far.
    pub(super) fn declarations(&self) -> Vec<String> {
        let used = self.used.borrow();
        let constants = self.constants.iter().filter(|(address, _)| used.contains(address));
        constants.map(|(address, name)| format!("address constant {name} = {address};")).collect()
    }

    pub(super) fn calldata(&self, data: &[u8]) -> String {
        let encoded = self.codec.split(data).filter(|parts| parts.rest.is_empty()).and_then(|parts| {
            let signature = parts.signature;
            let (function, first) = match keccak256(&signature.text)[..4] == signature.selector {
                true => ("encodeWithSignature", string(&signature.text)),
                false => ("encodeWithSelector", format!("bytes4({})", signature.selector)),
            };
            let arguments = self.arguments(&parts.arguments?)?;
            Some(format!("abi.{function}({})", [first].into_iter().chain(arguments).format(", ")))
        });
        encoded.unwrap_or_else(|| bytes(data))
    }

    /// `None` unless `abi.encode` is there and every value has a literal.
    pub(super) fn arguments(&self, values: &[DynSolValue]) -> Option<Vec<String>> {
        let literal = |value: &DynSolValue| match value {
            DynSolValue::Bool(flag) => Some(flag.to_string()),
            DynSolValue::Int(value, _) => Some(value.to_string()),
            DynSolValue::Uint(value, _) => Some(number(*value)),
            DynSolValue::Address(address) => Some(self.address(*address)),
            DynSolValue::FixedBytes(word, size) => Some(format!("bytes{size}({})", bytes(&word[..*size]))),
            // solc's first encoder pads an empty literal with a word too many.
            DynSolValue::Bytes(data) if data.is_empty() => Some("new bytes(0)".into()),
            DynSolValue::String(text) if text.is_empty() => Some("new string(0)".into()),
            DynSolValue::Bytes(data) => Some(bytes(data)),
            DynSolValue::String(text) => Some(string(text)),
            _ => None,
        };
        (!self.is_old && values.len() <= MAX_ARGUMENTS).then(|| values.iter().map(literal).collect())?
    }
}

pub(super) fn wei(value: U256) -> String {
    if value.is_zero() { "0".into() } else { amount(value) }
}

pub(super) fn bytes(data: &[u8]) -> String {
    if data.is_empty() { "\"\"".into() } else { format!("hex\"{}\"", hex::encode(data)) }
}

/// A string literal. It spells out all that could end it, or that forge might read as a directive.
pub(super) fn string(text: &str) -> String {
    let spell = |byte: u8| match byte {
        b'"' | b'\'' | b'\\' | b';' | b'-' | ..b' ' | 0x7f.. => format!("\\x{byte:02x}"),
        _ => char::from(byte).to_string(),
    };
    format!("\"{}\"", text.bytes().map(spell).format(""))
}

/// One line of comment, in ASCII, without the words that solc and forge act on even in comments.
pub(super) fn comment(text: &str) -> String {
    let spell = |letter: char| match letter {
        '→' => "->".to_owned(),
        '×' => "x".to_owned(),
        '\t' => " ".to_owned(),
        ' '..='~' => letter.to_string(),
        _ => letter.escape_default().to_string(),
    };
    let mut line: String = text.chars().map(spell).collect();
    for (active, inert) in
        [("SPDX-", "SPDX "), ("forge-", "forge "), ("import ", "import_"), ("pragma ", "pragma_")]
    {
        line = line.replace(active, inert);
    }
    format!("// {line}").trim_end().to_owned()
}

/// Replaces each `{{name}}` in one pass, so that no value can bring in a placeholder of its own.
pub(super) fn fill(template: &str, values: &[(&str, &str)]) -> String {
    let mut pieces = template.split("{{");
    let mut out = pieces.next().unwrap_or_default().to_owned();
    for (name, rest) in pieces.filter_map(|piece| piece.split_once("}}")) {
        out += values.iter().find(|value| value.0 == name).expect("every placeholder has a value").1;
        out += rest;
    }
    out
}

/// Lines at this depth of nesting.
pub(super) fn indent(depth: usize, lines: &[String]) -> String {
    lines.iter().map(|line| format!("{}{line}", "    ".repeat(depth)).trim_end().to_owned()).join("\n")
}
