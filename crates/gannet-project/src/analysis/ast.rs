//! The arithmetic expressions of an AST, with their types.
//!
//! ASTs nest deeper than a recursive parser allows, and each artifact format keeps them somewhere else. So
//! whole documents are scanned as a stream, and every object that looks like a node of interest is kept.

use std::collections::HashMap;

use alloy_primitives::U256;
use json_event_parser::{JsonEvent, SliceJsonParser};

use crate::source_map::Span;

#[derive(Debug, Default)]
pub(crate) struct Ast {
    /// Whether the documents hold any AST.
    pub(super) exists: bool,
    /// Whether it has a field that only solc 0.8 writes.
    pub(super) is_from_checked_era: bool,
    pub(super) expressions: HashMap<Span, Expression>,
    pub(super) unchecked_blocks: Vec<Span>,
}

/// An addition, subtraction, negation, multiplication or power of integers.
#[derive(Clone, Copy, Debug)]
pub(super) struct Expression {
    pub(super) operator: char,
    pub(super) signed: bool,
    pub(super) bits: u16,
    /// Whether it also stores its result, as `+=` and `++` do.
    pub(super) assigns: bool,
    /// The magnitude of an operand that is a literal number.
    pub(super) literal: Option<U256>,
    pub(super) has_signed_term: bool,
    pub(super) is_reinterpreted: bool,
}

/// The fields of interest of an object that is being read.
#[derive(Default)]
struct Node {
    /// The key that it stands under.
    key: String,
    kind: Option<&'static str>,
    span: Option<Span>,
    operator: Option<String>,
    type_name: Option<String>,
    /// The magnitude of a child that is a literal number.
    literal: Option<U256>,
    /// Whether a child names a type, as in a conversion.
    names_type: bool,
    /// The span, signedness and width of the last child that is an integer.
    integer: Option<(Span, bool, u16)>,
    /// The width of a child that converts a signed number to an unsigned one.
    signed_term_bits: Option<u16>,
}

impl Node {
    /// Its signedness and width, if it is an integer.
    fn integer_type(&self) -> Option<(bool, u16)> {
        let name = self.type_name.as_deref()?;
        let bits = name.trim_start_matches('u').strip_prefix("int")?.parse().ok()?;
        (8..=256).contains(&bits).then_some((name.starts_with('i'), bits))
    }
}

const KINDS: [&str; 5] =
    ["BinaryOperation", "UnaryOperation", "Assignment", "UncheckedBlock", "ContractDefinition"];

impl Ast {
    pub(crate) fn read(documents: &[String]) -> Self {
        let mut ast = Self::default();
        for document in documents {
            ast.scan(document);
        }
        ast
    }

    fn scan(&mut self, document: &str) {
        let mut parser = SliceJsonParser::new(document.as_bytes());
        let (mut open, mut key) = (Vec::<Node>::new(), std::borrow::Cow::Borrowed(""));
        while let Ok(event) = parser.parse_next() {
            match (event, open.last_mut()) {
                (JsonEvent::Eof, _) => break,
                (JsonEvent::ObjectKey(next), _) => key = next,
                (JsonEvent::StartObject, _) => open.push(Node { key: key.to_string(), ..Node::default() }),
                // The legacy AST calls the kind `name`, and the type `type`.
                (JsonEvent::String(text), Some(node)) => match &*key {
                    "nodeType" => {
                        node.kind = Some(KINDS.into_iter().find(|kind| *kind == text).unwrap_or(""))
                    }
                    "name" => node.kind = node.kind.or(KINDS.into_iter().find(|kind| *kind == text)),
                    "src" => node.span = Span::parse(&text),
                    "operator" => node.operator = Some(text.into_owned()),
                    "typeString" | "type" => node.type_name = Some(text.into_owned()),
                    "nameLocation" => self.is_from_checked_era = true,
                    _ => {}
                },
                (JsonEvent::EndObject, _) => match (open.pop(), open.last_mut()) {
                    (Some(part), Some(node)) if matches!(&*part.key, "typeDescriptions" | "attributes") => {
                        node.type_name = part.type_name;
                        node.operator = node.operator.take().or(part.operator);
                    }
                    (Some(node), Some(parent)) => {
                        let digits =
                            node.type_name.as_deref().and_then(|name| name.strip_prefix("int_const "));
                        parent.literal = digits
                            .and_then(|digits| digits.trim_start_matches('-').parse().ok())
                            .or(parent.literal);
                        self.keep(&node);
                        self.note_conversion(&node, parent);
                    }
                    _ => {}
                },
                _ => {}
            }
        }
    }

    /// Tells the expressions within and around a conversion that it changes a number's signedness.
    fn note_conversion(&mut self, node: &Node, parent: &mut Node) -> Option<()> {
        parent.names_type |= node.type_name.as_deref()?.starts_with("type(");
        let (signed, bits) = node.integer_type()?;
        parent.integer = Some((node.span?, signed, bits));
        let (inner, _, inner_bits) = node.integer.filter(|inner| node.names_type && inner.1 != signed)?;
        if !signed {
            parent.signed_term_bits = Some(bits);
        }
        self.expressions.get_mut(&inner)?.is_reinterpreted = inner_bits == bits;
        Some(())
    }

    fn keep(&mut self, node: &Node) -> Option<()> {
        let (kind, span) = (node.kind?, node.span?);
        self.exists = true;
        if kind == "UncheckedBlock" {
            self.unchecked_blocks.push(span);
        }
        let (operator, assigns) = match (kind, node.operator.as_deref()?) {
            ("BinaryOperation", "+") => ('+', false),
            (_, "-") => ('-', false),
            (_, "*") => ('*', false),
            (_, "**") => ('^', false),
            (_, "+=" | "++") => ('+', true),
            (_, "-=" | "--") => ('-', true),
            (_, "*=") => ('*', true),
            _ => return None,
        };
        let (signed, bits) = node.integer_type()?;
        let has_signed_term = node.signed_term_bits == Some(bits);
        let literal = if assigns && kind == "UnaryOperation" { Some(U256::ONE) } else { node.literal };
        self.expressions.insert(
            span,
            Expression { operator, signed, bits, assigns, literal, has_signed_term, is_reinterpreted: false },
        );
        Some(())
    }
}
