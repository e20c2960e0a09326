//! Judging whole sequences outside a search.

use gannet_evm::Machine;

use crate::docket::Docket;
use crate::lab::Lab;
use crate::oracle::payment;
use crate::recording::Recording;
use crate::shrink::{Taste, shrink};
use crate::{BalanceChange, Error, Finding, Result, Step, Trace, Verdict, World};

/// A sequence as it ran on stock revm.
#[derive(Clone, Debug)]
pub struct Replay {
    /// One trace for each step.
    pub traces: Vec<Trace>,
    /// Every account whose balance changed.
    pub changes: Vec<BalanceChange>,
}

impl World {
    /// Runs `steps` on stock revm and decodes what happens.
    pub fn replay(&self, steps: &[Step]) -> Result<Replay> {
        let (mut reference, mut block) = (self.reference()?, self.first_block);
        let trace = |step| {
            self.stage(&mut reference, &mut block, step, |reference, tx| {
                let recording = Recording::of(self, reference, tx);
                reference.transact(tx, None);
                Trace::of(self, &recording, 0)
            })
        };
        let traces = steps.iter().map(trace).collect();
        let mut accounts: Vec<_> = reference.accounts().collect();
        accounts.sort();
        Ok(Replay { traces, changes: payment::changes(self, &reference, accounts) })
    }

    /// The finding as it is now, if `steps` still show it. The source may have been edited since. A search
    /// in this world then does not report it again.
    pub fn recheck(&self, verdict: &Verdict, steps: &[Step]) -> Result<Option<Finding>> {
        let mut lab = Lab::new(self);
        let Some(seen) = lab.recognise(verdict, steps) else { return Ok(None) };
        let finding = lab.sentence(steps.to_vec(), seen)?;
        Ok(finding.inspect(|finding| _ = self.docket.enter(&finding.verdict)))
    }

    /// Every finding and note that `steps` show at any point, minimised.
    pub fn findings(&self, steps: &[Step]) -> Result<Vec<Finding>> {
        let (mut lab, docket) = (Lab::new(self), Docket::default());
        let each = (0..=steps.len()).map(|length| lab.investigate(&steps[..length], &docket));
        Ok(each.collect::<Result<Vec<_>>>()?.concat())
    }

    /// Minimises a finding.
    pub fn shrink(&self, finding: &Finding) -> Result<Finding> {
        let (mut lab, steps) = (Lab::new(self), &finding.sequence.steps);
        let seen = lab.recognise(&finding.verdict, steps);
        let shrunk = seen.map(|seen| lab.pursue(steps, &seen)).transpose()?.flatten();
        let shrunk = shrunk.ok_or_else(|| {
            Error::Input(format!("the sequence no longer shows \"{}\"", finding.verdict.title))
        })?;
        // A theft is not to be traded for a shorter sequence that only gives a note.
        Ok(if shrunk.verdict.excuse.is_some() && finding.verdict.excuse.is_none() {
            finding.clone()
        } else {
            shrunk
        })
    }

    /// Minimises `steps` while they still reach every edge that they reach now.
    pub fn shrink_keeping_coverage(&self, steps: &[Step]) -> Vec<Step> {
        let mut lab = Lab::new(self);
        let covered = lab.coverage(steps);
        shrink(self, steps.to_vec(), Taste::Plain, &mut |steps| lab.coverage(steps).is_superset(&covered))
    }
}
