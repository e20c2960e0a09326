//! Version ranges. Solidity uses npm's syntax, which differs from the Cargo syntax that `semver` reads:
//! a bare version is exact, a space means "and", and there are alternatives and hyphen ranges.

use itertools::Itertools;
use semver::{Version, VersionReq};

/// The range of one `pragma solidity`.
#[derive(Debug)]
pub(crate) struct Pragma {
    alternatives: Vec<VersionReq>,
}

impl Pragma {
    pub(crate) fn parse(range: &str) -> Option<Self> {
        let range = range.replace(['"', '\''], "");
        Some(Self { alternatives: range.split("||").map(requirement).collect::<Option<_>>()? })
    }

    pub(crate) fn allows(&self, version: &Version) -> bool {
        self.alternatives.iter().any(|alternative| alternative.matches(version))
    }

    /// The versions that it spells out, which may be newer than any that Gannet knows.
    pub(crate) fn mentions(&self) -> impl Iterator<Item = Version> {
        let bounds = self.alternatives.iter().flat_map(|alternative| &alternative.comparators);
        bounds.map(|bound| Version::new(bound.major, bound.minor.unwrap_or(0), bound.patch.unwrap_or(0)))
    }
}

fn requirement(mut text: &str) -> Option<VersionReq> {
    if let Some((low, high)) = text.split_once('-') {
        return format!(">={low}, <={high}").parse().ok();
    }
    let is_version = |character: char| character.is_ascii_digit() || ".xX*".contains(character);
    let mut bounds = Vec::new();
    while let Some(start) = text.find(is_version) {
        let (operator, rest) = text.split_at(start);
        let (version, rest) = rest.split_at(rest.find(|c| !is_version(c)).unwrap_or(rest.len()));
        // solc reads `0.8.00` as 0.8.0, and a wildcard as the end of the version.
        let numbers = version.split('.').map_while(|number| number.parse::<u64>().ok()).join(".");
        bounds.push(match operator.trim() {
            _ if numbers.is_empty() => ">=0".to_owned(),
            "" => format!("={numbers}"),
            operator => format!("{operator}{numbers}"),
        });
        text = rest;
    }
    bounds.join(", ").parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_mean_what_they_do_to_solc() {
        for (range, allowed, refused) in [
            ("0.7.6", "0.7.6", "0.7.7"),
            ("^0.7", "0.7.6", "0.8.0"),
            ("^ 0.4.11", "0.4.26", "0.4.10"),
            (">=0.4.22<0.6.0", "0.5.17", "0.6.0"),
            ("> 0.6.1 <= 0.7.0", "0.7.0", "0.6.1"),
            ("0.5.0 - 0.6", "0.6.12", "0.7.0"),
            ("^0.4.24 || ~0.6.2", "0.6.12", "0.5.0"),
            ("0.8.x", "0.8.30", "0.7.6"),
            ("0.8.00", "0.8.0", "0.8.1"),
        ] {
            let pragma = Pragma::parse(range).unwrap();
            assert!(pragma.allows(&allowed.parse().unwrap()), "{range}");
            assert!(!pragma.allows(&refused.parse().unwrap()), "{range}");
        }
        assert!(Pragma::parse("*").unwrap().allows(&Version::new(0, 8, 0)));
        assert!(Pragma::parse("banana").is_none());
    }
}
