//! Which versions of solc to try for a set of pragmas.

use itertools::Itertools;
use semver::Version;

use crate::solidity::pragma::Pragma;

/// The first version with standard JSON.
pub(crate) const OLDEST: Version = Version::new(0, 4, 11);

/// The last release of each series. A pragma that names a later one still gets it.
const LAST_RELEASES: [(u64, u64); 5] = [(4, 26), (5, 17), (6, 12), (7, 6), (8, 39)];

/// The versions to try in turn: the newest series first, since an open range may hide old syntax. Within a
/// series, the newest allowed compiler that is installed comes before the newest allowed release.
pub(crate) fn candidates(pragmas: &[Pragma], installed: &[Version]) -> Vec<Version> {
    let allowed =
        |version: &Version| *version >= OLDEST && pragmas.iter().all(|pragma| pragma.allows(version));
    let released = LAST_RELEASES
        .iter()
        .flat_map(|&(minor, last)| (0..=last).map(move |patch| Version::new(0, minor, patch)));
    let mut releases = released.filter(allowed).collect_vec();
    if releases.is_empty() {
        releases.extend(pragmas.iter().flat_map(Pragma::mentions).filter(allowed).min());
    }
    let newest_of_each_series =
        |versions: Vec<Version>| versions.into_iter().sorted().rev().unique_by(series);
    let installed =
        newest_of_each_series(installed.iter().filter(|version| allowed(version)).cloned().collect());
    let both = installed.chain(newest_of_each_series(releases));
    both.sorted_by_key(|version| std::cmp::Reverse(series(version))).dedup().collect()
}

/// Versions of one series accept the same language, give or take new features.
pub(crate) fn series(version: &Version) -> (u64, u64) {
    (version.major, version.minor)
}

/// The release in a text such as `v0.8.19+commit.7dd6d404`.
pub(crate) fn release(text: &str) -> Option<Version> {
    text.trim().trim_start_matches(['v', '=']).split(['+', '-']).next()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tried(ranges: &[&str], installed: &[&str]) -> String {
        let pragmas = ranges.iter().map(|range| Pragma::parse(range).unwrap()).collect_vec();
        candidates(&pragmas, &installed.iter().map(|text| text.parse().unwrap()).collect_vec())
            .iter()
            .join(" ")
    }

    #[test]
    fn candidates_go_from_the_newest_series_to_the_oldest() {
        assert_eq!(tried(&["<0.7.0"], &[]), "0.6.12 0.5.17 0.4.26");
        assert_eq!(
            tried(&["<0.7.0", ">=0.5.3"], &["0.5.1", "0.5.4", "0.5.9", "0.8.0"]),
            "0.6.12 0.5.9 0.5.17"
        );
        assert_eq!(tried(&["^0.8.99"], &[]), "0.8.99");
        assert_eq!(tried(&["^0.7.0", "^0.8.0"], &[]), "");
        assert_eq!(tried(&["0.4.10"], &[]), "");
    }
}
