//! Cuts a case down while it still shows the same kind of difference.

use std::ops::Range;

use crate::assembly::Item;
use crate::case::{Case, Probes};
use crate::compare::{Difference, Tally, compare};

/// Each attempt compiles the case again.
const ATTEMPTS: usize = 2500;

struct Shrinker {
    case: Case,
    difference: Difference,
    attempts: usize,
    successes: usize,
}

pub(crate) fn shrink(mut case: Case, difference: Difference) -> (Case, Difference) {
    case.transactions.truncate(difference.transaction + 1);
    let mut shrinker = Shrinker { case, difference, attempts: 0, successes: 0 };
    shrinker.attempt(|case| case.warms_up = false);
    shrinker.attempt(|case| case.probes = Probes::default());
    loop {
        let successes = shrinker.successes;
        shrinker.cut(&[256, 64, 16, 4, 1], |case| &mut case.transactions);
        shrinker.cut(&[1], |case| &mut case.accounts);
        for account in 0..shrinker.case.accounts.len() {
            shrinker.cut(&[4], |case| &mut case.accounts[account].storage);
            shrinker.cut_statements(account);
        }
        if shrinker.successes == successes {
            break;
        }
    }
    for account in 0..shrinker.case.accounts.len() {
        shrinker.attempt(|case| {
            case.accounts[account].code.0.retain(|it| !matches!(it, Item::Begin | Item::End))
        });
        shrinker.cut(&[8, 4, 3, 2, 1, 2], |case| &mut case.accounts[account].code.0);
    }
    (shrinker.case, shrinker.difference)
}

impl Shrinker {
    fn attempt(&mut self, change: impl FnOnce(&mut Case)) -> bool {
        if self.attempts == ATTEMPTS {
            return false;
        }
        self.attempts += 1;
        let mut case = self.case.clone();
        change(&mut case);
        match compare(&case, &mut Tally::default()) {
            Err(difference) if difference.subject == self.difference.subject => {
                (self.case, self.difference) = (case, difference);
                self.successes += 1;
                true
            }
            _ => false,
        }
    }

    /// Removes runs of these lengths from a list.
    fn cut<T>(&mut self, lengths: &[usize], list: impl Fn(&mut Case) -> &mut Vec<T>) {
        for &length in lengths {
            let mut start = 0;
            while start < list(&mut self.case).len() {
                let end = list(&mut self.case).len().min(start + length);
                if !self.attempt(|case| drop(list(case).drain(start..end))) {
                    start += length.div_ceil(3);
                }
            }
        }
    }

    fn cut_statements(&mut self, account: usize) {
        let mut from = 0;
        while let Some(statement) = next_statement(&self.case.accounts[account].code.0, from) {
            from = statement.start;
            if !self.attempt(|case| drop(case.accounts[account].code.0.drain(statement))) {
                from += 1;
            }
        }
    }
}

fn next_statement(items: &[Item], from: usize) -> Option<Range<usize>> {
    let start = from + items[from..].iter().position(|item| matches!(item, Item::Begin))?;
    let mut depth = 0;
    let length = items[start..].iter().position(|item| {
        depth += i32::from(matches!(item, Item::Begin)) - i32::from(matches!(item, Item::End));
        depth == 0
    })?;
    Some(start..start + length + 1)
}
