//! The tree of states. A state lives as long as a seed, a guard or a later state refers to it.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use gannet_judge::{Call, State, Step};

use crate::input::Recent;

/// A state, and the steps that lead to it from its parent.
pub(crate) struct Node {
    pub(crate) parent: Option<Arc<Node>>,
    pub(crate) steps: Vec<Step>,
    /// The number of steps from the root.
    pub(crate) depth: usize,
    pub(crate) state: State,
    pub(crate) revealed: Recent,
    bytes: usize,
    /// The bytes of all live nodes.
    total: Arc<AtomicUsize>,
}

impl Node {
    pub(crate) fn root(state: State, total: Arc<AtomicUsize>) -> Arc<Self> {
        let revealed = Recent::default();
        Arc::new(Self { parent: None, steps: Vec::new(), depth: 0, state, revealed, bytes: 0, total })
    }

    pub(crate) fn child(self: &Arc<Self>, steps: &[Step], state: State, revealed: Recent) -> Arc<Self> {
        let mut bytes = size_of::<Self>() + size_of_val(steps) + state.snapshot.bytes();
        steps
            .iter()
            .for_each(|step| step.call.visit(&mut |call| bytes += size_of::<Call>() + call.data.len()));
        self.total.fetch_add(bytes, Relaxed);
        let (parent, depth, total) = (Some(self.clone()), self.depth + steps.len(), self.total.clone());
        Arc::new(Self { parent, steps: steps.to_vec(), depth, state, revealed, bytes, total })
    }

    /// The nearest ancestor that is at least `distance` steps back, or the root, and the steps from there.
    pub(crate) fn history(self: &Arc<Self>, distance: usize) -> (&Arc<Self>, Vec<Step>) {
        let (mut node, mut steps) = (self, Vec::new());
        while let Some(parent) = node.parent.as_ref().filter(|_| steps.len() < distance) {
            steps.extend(node.steps.iter().rev().cloned());
            node = parent;
        }
        steps.reverse();
        (node, steps)
    }

    /// The steps from the root to here, and then `more`.
    pub(crate) fn sequence(self: &Arc<Self>, more: &[Step]) -> Vec<Step> {
        let (_, mut steps) = self.history(usize::MAX);
        steps.extend_from_slice(more);
        steps
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        self.total.fetch_sub(self.bytes, Relaxed);
    }
}

/// A step of interest and the way to it.
#[derive(Clone)]
pub(crate) struct Case {
    pub(crate) from: Arc<Node>,
    /// The steps between `from` and `step`.
    pub(crate) lead: Vec<Step>,
    pub(crate) step: Step,
}

impl Case {
    /// The last of `steps`, which start at the root.
    pub(crate) fn from_root(root: &Arc<Node>, steps: &[Step]) -> Option<Self> {
        let (step, lead) = steps.split_last()?;
        Some(Self { from: root.clone(), lead: lead.to_vec(), step: step.clone() })
    }
}
