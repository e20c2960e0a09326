//! Styles, amounts, and making a contract's text safe to show.

use std::borrow::Cow;
use std::fmt::Display;

use alloy_primitives::U256;
use alloy_primitives::utils::format_ether;
use anstyle::{AnsiColor, Style};

pub(crate) const BAD: Style = AnsiColor::Red.on_default().bold();
pub(crate) const DOUBTFUL: Style = AnsiColor::Yellow.on_default().bold();
pub(crate) const GOOD: Style = AnsiColor::Green.on_default();
pub(crate) const NAME: Style = AnsiColor::Cyan.on_default();
pub(crate) const STRONG: Style = Style::new().bold();
pub(crate) const FAINT: Style = Style::new().dimmed();

/// Styles one line of text, which may come from a contract.
pub(crate) fn paint(style: Style, text: impl Display) -> String {
    format!("{style}{}{style:#}", inert(&text.to_string()))
}

/// One line of untrusted text, with whatever a terminal would act on spelled as an escape.
pub fn inert(text: &str) -> Cow<'_, str> {
    if !text.chars().any(is_active) {
        return text.into();
    }
    let spell = |character: char| match is_active(character) {
        true => character.escape_default().to_string(),
        false => character.to_string(),
    };
    text.chars().map(spell).collect()
}

/// Control characters, and the invisible ones that break lines or reorder text.
fn is_active(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{61c}' | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{2069}')
}

/// Text of a length that people read. A contract can make megabytes of it.
pub(crate) fn abridged(text: &str) -> Cow<'_, str> {
    const LONGEST: usize = 2000;
    match text.char_indices().nth(LONGEST) {
        Some((end, _)) => format!("{}… {} more", &text[..end], text[end..].chars().count()).into(),
        None => text.into(),
    }
}

/// An exact amount: in ether where that is the shorter way to say it, otherwise in wei.
pub(crate) fn amount(wei: U256) -> String {
    let ether = format_ether(wei);
    let ether = ether.trim_end_matches('0').trim_end_matches('.');
    let digits = wei.to_string();
    if !wei.is_zero() && ether.len() <= digits.len() + 1 {
        format!("{ether} ether")
    } else {
        format!("{digits} wei")
    }
}

/// A count to about three digits: `950`, `41.3k`, `2.10M`.
pub fn rounded(number: u64) -> String {
    let units = [(1e9, "G"), (1e6, "M"), (1e3, "k")];
    let Some((size, unit)) = units.into_iter().find(|(size, _)| number as f64 >= *size) else {
        return number.to_string();
    };
    let scaled = number as f64 / size;
    format!("{scaled:.*}{unit}", 2usize.saturating_sub(scaled.log10() as usize))
}

/// `1 call`, `2 calls`.
pub fn count(number: impl Display, noun: &str) -> String {
    let number = number.to_string();
    let plural = if number == "1" { "" } else { "s" };
    format!("{number} {noun}{plural}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn amounts_are_exact_and_short() {
        let of = |wei: u128| amount(U256::from(wei));
        assert_eq!(of(0), "0 wei");
        assert_eq!(of(1), "1 wei");
        assert_eq!(of(10u128.pow(15)), "0.001 ether");
        assert_eq!(of(10u128.pow(20)), "100 ether");
        assert_eq!(of(10u128.pow(18) + 1), "1.000000000000000001 ether");
        assert_eq!(of(123_456_789_012), "123456789012 wei");
    }

    #[test]
    fn escapes_and_reordering_marks_are_spelled_out() {
        assert_eq!(inert("a\u{1b}[2J\n\u{9b}\u{202e}é"), "a\\u{1b}[2J\\n\\u{9b}\\u{202e}é");
    }
}
