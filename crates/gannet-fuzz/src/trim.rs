//! Dropping what a candidate's news do not need. Short sequences are quick to run and to solve, and time
//! that was not spent keeps later time windows open.

use gannet_evm::Edge;
use gannet_judge::Advance;

use crate::admit::Candidate;
use crate::input::{nth_call, size};
use crate::tree::Case;
use crate::worker::{Run, Worker};

/// The work that trimming one candidate may take.
const TRIM_WORK: u64 = 1500;

struct Trimmer<'t, 'w> {
    worker: &'t mut Worker<'w>,
    candidate: &'t mut Candidate,
    limit: u64,
}

impl Worker<'_> {
    pub(crate) fn trim(&mut self, candidate: &mut Candidate) -> Run<()> {
        let mut trimmer = Trimmer { limit: self.work + TRIM_WORK, worker: self, candidate };
        trimmer.drop_steps()?;
        trimmer.limit += TRIM_WORK;
        trimmer.drop_nested_calls()?;
        trimmer.drop_details()
    }
}

impl Trimmer<'_, '_> {
    fn drop_steps(&mut self) -> Run<()> {
        let mut count = self.candidate.case.lead.len();
        while count > 0 {
            let mut end = self.candidate.case.lead.len();
            while end > 0 {
                let start = end.saturating_sub(count);
                self.attempt(|case| case.lead.drain(start..end).count() > 0)?;
                end = start;
            }
            count = (count / 2).min(self.candidate.case.lead.len());
        }
        Ok(())
    }

    fn drop_nested_calls(&mut self) -> Run<()> {
        let mut host = 0;
        while host < size(&self.candidate.case.step.call) {
            let replies = &nth_call(&mut self.candidate.case.step.call, host).replies;
            let counts: Vec<_> = replies.iter().map(|reply| reply.calls.len()).collect();
            for (reply, count) in counts.into_iter().enumerate() {
                for index in (0..count).rev() {
                    self.attempt(|case| {
                        nth_call(&mut case.step.call, host).replies[reply].calls.drain(index..=index).count()
                            > 0
                    })?;
                }
            }
            self.attempt(|case| nth_call(&mut case.step.call, host).replies.drain(..).count() > 0)?;
            host += 1;
        }
        Ok(())
    }

    fn drop_details(&mut self) -> Run<()> {
        self.attempt(|case| case.step.answers.drain(..).count() > 0)?;
        for index in 0..=self.candidate.case.lead.len() {
            self.attempt(|case| {
                let step = case.lead.get_mut(index).unwrap_or(&mut case.step);
                std::mem::take(&mut step.advance) != Advance::default()
            })?;
            // A solver's answer may be decades where a day will do.
            for shift in [16, 8, 4] {
                self.attempt(|case| {
                    let advance = &mut case.lead.get_mut(index).unwrap_or(&mut case.step).advance;
                    (advance.seconds, advance.blocks) = (advance.seconds >> shift, advance.blocks >> shift);
                    advance.seconds | advance.blocks > 0xff
                })?;
            }
        }
        Ok(())
    }

    /// Makes a cut, which returns whether it cut anything, and undoes it if the news are lost.
    fn attempt(&mut self, cut: impl FnOnce(&mut Case) -> bool) -> Run<()> {
        if self.worker.work >= self.limit {
            return Ok(());
        }
        let mut case = self.candidate.case.clone();
        self.worker.work += case.lead.len() as u64 / 4;
        if !cut(&mut case) {
            return Ok(());
        }
        self.worker.go_before(&case);
        let outcome = self.worker.replay(&case.step)?;
        let Worker { feedback, features, .. } = &*self.worker;
        let is_taken = |edge: &Edge| feedback.log.iter().any(|logged| logged.turn.edge == *edge);
        let is_kept = match &self.candidate.edges[..] {
            [] => self.candidate.features.iter().all(|feature| features.contains(feature)),
            edges => edges.iter().all(is_taken) && outcome.status.is_success() == self.candidate.succeeded,
        };
        if is_kept {
            self.candidate.case = case;
        }
        Ok(())
    }
}
