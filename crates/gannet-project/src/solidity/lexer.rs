//! Splits Solidity of any version into words, strings and single characters, and drops comments.

/// A word, a quoted string or one other character.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Token<'a> {
    pub(crate) start: usize,
    pub(crate) text: &'a str,
}

impl<'a> Token<'a> {
    /// What stands between the quotes, if this is a string.
    pub(crate) fn string(self) -> Option<&'a str> {
        ['"', '\''].into_iter().find_map(|quote| self.text.strip_prefix(quote)?.strip_suffix(quote))
    }

    pub(crate) fn is_word(self) -> bool {
        self.text.starts_with(is_word_character)
    }
}

pub(crate) fn is_word_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '_' | '$')
}

/// Never fails: it is for the compiler to say what is wrong with a text.
pub(crate) fn tokens(text: &str) -> impl Iterator<Item = Token<'_>> {
    let mut rest = text;
    std::iter::from_fn(move || {
        rest = skip_blanks(rest);
        let length = match rest.chars().next()? {
            quote @ ('"' | '\'') => string_length(rest, quote),
            first if is_word_character(first) => rest.find(|c| !is_word_character(c)).unwrap_or(rest.len()),
            other => other.len_utf8(),
        };
        let token = Token { start: text.len() - rest.len(), text: &rest[..length] };
        rest = &rest[length..];
        Some(token)
    })
}

fn skip_blanks(mut text: &str) -> &str {
    loop {
        text = text.trim_start();
        let after_comment = match text.get(..2) {
            Some("//") => text.split_once(['\n', '\r']),
            Some("/*") => text[2..].split_once("*/"),
            _ => return text,
        };
        text = after_comment.map_or("", |(_, after)| after);
    }
}

fn string_length(text: &str, quote: char) -> usize {
    let mut characters = text.char_indices().skip(1);
    while let Some((index, character)) = characters.next() {
        if character == '\\' {
            characters.next();
        } else if character == quote || character == '\n' {
            return index + 1;
        }
    }
    text.len()
}
