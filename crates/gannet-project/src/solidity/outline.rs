//! A file's imports, pragmas, contracts and functions.
//!
//! They come from the text rather than from an AST, because most artifacts have no AST and because
//! imports and pragmas decide which compiler can make one.

use std::ops::Range;

use super::lexer::{Token, tokens};
use crate::{Definition, Kind};

#[derive(Debug, Default)]
pub(crate) struct Outline {
    /// The offset and path of each import.
    pub(crate) imports: Vec<(usize, String)>,
    /// What follows each `pragma solidity`.
    pub(crate) pragmas: Vec<String>,
    pub(crate) contracts: Vec<Declaration>,
    /// In order of position.
    pub(crate) functions: Vec<Definition>,
    /// The deepest nesting of brackets.
    pub(crate) depth: usize,
}

/// A contract, interface or library.
#[derive(Debug)]
pub(crate) struct Declaration {
    pub(crate) name: String,
    pub(crate) kind: Kind,
    pub(crate) bases: Vec<String>,
    pub(crate) start: usize,
}

impl Outline {
    pub(crate) fn of(text: &str) -> Self {
        let tokens: Vec<_> = tokens(text).collect();
        let mut outline = Self::default();
        let mut depth = 0;
        for token in &tokens {
            depth = nest(depth, token);
            outline.depth = outline.depth.max(depth);
        }
        for item in items(&tokens) {
            match item.head {
                [Token { text: "import", start }, rest @ ..] => {
                    let path = rest.iter().find_map(|token| token.string());
                    outline.imports.extend(path.map(|path| (*start, path.to_owned())));
                }
                [Token { text: "pragma", .. }, Token { text: "solidity", .. }, range @ ..] => {
                    outline.pragmas.push(spell(range));
                }
                _ => outline.declare(&item),
            }
        }
        outline
    }

    fn declare(&mut self, item: &Item<'_>) {
        let (kind, rest) = match item.head {
            [Token { text: "abstract", .. }, _, rest @ ..] => (Kind::Abstract, rest),
            [Token { text: "contract", .. }, rest @ ..] => (Kind::Concrete, rest),
            [Token { text: "interface", .. }, rest @ ..] => (Kind::Interface, rest),
            [Token { text: "library", .. }, rest @ ..] => (Kind::Library, rest),
            _ => return self.functions.extend(function("", item)),
        };
        let Some((name, heritage)) = rest.split_first() else { return };
        self.functions.extend(items(item.body).filter_map(|member| function(name.text, &member)));
        let (name, bases) = (name.text.to_owned(), bases(heritage));
        self.contracts.push(Declaration { name, kind, bases, start: item.span.start });
    }
}

/// Tokens up to a semicolon, or up to and including a block.
struct Item<'a> {
    head: &'a [Token<'a>],
    body: &'a [Token<'a>],
    has_body: bool,
    span: Range<usize>,
}

fn nest(depth: usize, token: &Token<'_>) -> usize {
    match token.text {
        "(" | "[" | "{" => depth + 1,
        ")" | "]" | "}" => depth.saturating_sub(1),
        _ => depth,
    }
}

fn items<'a>(mut rest: &'a [Token<'a>]) -> impl Iterator<Item = Item<'a>> {
    std::iter::from_fn(move || {
        let first = rest.first()?;
        let braces_list_names = matches!(first.text, "import" | "using");
        let (mut depth, mut opening) = (0, None);
        let end = rest.iter().enumerate().position(|(index, token)| {
            if depth == 0 && token.text == "{" && !braces_list_names {
                opening = Some(index);
            }
            depth = nest(depth, token);
            depth == 0 && (token.text == ";" || opening.is_some())
        })?;
        let item = Item {
            head: &rest[..opening.unwrap_or(end)],
            body: opening.map_or(&[], |opening| &rest[opening + 1..end]),
            has_body: opening.is_some(),
            span: first.start..rest[end].start + 1,
        };
        rest = &rest[end + 1..];
        Some(item)
    })
}

fn function(contract: &str, item: &Item<'_>) -> Option<Definition> {
    let name = match (item.head.first()?.text, item.head.get(1)?.text) {
        ("function", "(") => "fallback",
        ("function", name) if name == contract => "constructor",
        ("function" | "modifier", name) => name,
        (name @ ("constructor" | "fallback" | "receive"), _) => name,
        _ => return None,
    };
    item.has_body.then(|| Definition {
        contract: contract.into(),
        name: name.into(),
        span: item.span.clone(),
    })
}

/// The names in `is A, B(1), Module.C`.
fn bases(heritage: &[Token<'_>]) -> Vec<String> {
    let (mut names, mut depth) = (Vec::new(), 0);
    for (before, token) in heritage.iter().zip(heritage.iter().skip(1)) {
        depth = nest(depth, before);
        if depth == 0 && token.is_word() && matches!(before.text, "is" | "," | ".") {
            if before.text == "." {
                names.pop();
            }
            names.push(token.text.to_owned());
        }
    }
    names
}

/// The tokens' text with one space wherever blanks or comments parted them.
fn spell(tokens: &[Token<'_>]) -> String {
    let (mut text, mut end) = (String::new(), None);
    for token in tokens {
        if end.is_some_and(|end| end < token.start) {
            text.push(' ');
        }
        text.push_str(token.text);
        end = Some(token.start + token.text.len());
    }
    text
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;
    use rand::rngs::SmallRng;
    use rand::seq::IndexedRandom;

    use super::*;

    #[test]
    fn comments_and_strings_hide_nothing_and_add_nothing() {
        let outline = Outline::of(
            r#"pragma solidity >=0.4.22 /* why */ <0.9.0; // import "no.sol";
            import {A as B} from './a.sol'; /* contract No {} */
            function free() {}
            abstract contract C is B(f(1, x)), M.D { string s = "}\"{"; function(uint) f; function g();
                modifier m { _; } function() payable {} function C() m {} receive() external {} }"#,
        );
        assert_eq!(outline.pragmas, [">=0.4.22 <0.9.0"]);
        assert_eq!(outline.imports.iter().map(|(_, path)| path).collect::<Vec<_>>(), ["./a.sol"]);
        let [contract] = &outline.contracts[..] else { panic!("{outline:?}") };
        assert_eq!((contract.kind, &contract.bases[..]), (Kind::Abstract, &["B".into(), "D".into()][..]));
        let names: Vec<_> = outline.functions.iter().map(|function| &function.name).collect();
        assert_eq!(names, ["free", "m", "fallback", "constructor", "receive"]);
    }

    #[test]
    fn spans_of_any_text_lie_within_it() {
        let pieces: Vec<_> =
            "contract |function |import |is |a |{|}|(|)|]|;|\"|\\|/*|*/|//|\n|é".split('|').collect();
        let mut rng = SmallRng::seed_from_u64(1);
        for _ in 0..20_000 {
            let text: String = (0..16).map(|_| *pieces.choose(&mut rng).unwrap()).collect();
            for function in Outline::of(&text).functions {
                assert!(text[function.span].starts_with("function"), "{text}");
            }
        }
    }
}
