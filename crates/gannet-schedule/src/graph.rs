//! The program's nodes and what it costs to get from one to the next.

use rustc_hash::FxHashSet;

use crate::{Node, entry};

/// How one node leads to another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Link {
    /// Control flow. It costs 1 if its source has several such links, and otherwise 0.
    Flow,
    /// A link with a cost of its own: 0 for a call or a dispatch, more for a dependence through state.
    Costs(u8),
}

#[derive(Default)]
struct Place {
    links: Vec<(Node, Link)>,
    flows: u32,
    blocked: bool,
}

#[derive(Default)]
pub(crate) struct Graph {
    places: Vec<Place>,
    linked: FxHashSet<(Node, Node)>,
}

impl Graph {
    /// One more than the largest node.
    pub(crate) fn nodes(&self) -> usize {
        self.places.len()
    }

    pub(crate) fn links(&self) -> usize {
        self.linked.len()
    }

    pub(crate) fn add_node(&mut self, node: Node) {
        entry(&mut self.places, node);
    }

    /// Returns whether the link is new.
    pub(crate) fn add_link(&mut self, from: Node, to: Node, link: Link) -> bool {
        let is_new = self.linked.insert((from, to));
        if is_new {
            self.add_node(to);
            let place = entry(&mut self.places, from);
            place.links.push((to, link));
            place.flows += u32::from(link == Link::Flow);
        }
        is_new
    }

    pub(crate) fn set_blocked(&mut self, node: Node, blocked: bool) {
        entry(&mut self.places, node).blocked = blocked;
    }

    pub(crate) fn is_blocked(&self, node: Node) -> bool {
        self.places[node as usize].blocked
    }

    /// The open successors of `node`, each with the cost of getting there.
    pub(crate) fn successors(&self, node: Node) -> impl Iterator<Item = (Node, u32)> {
        let place = &self.places[node as usize];
        place.links.iter().filter(|(to, _)| !self.is_blocked(*to)).map(|&(to, link)| match link {
            Link::Flow => (to, u32::from(place.flows > 1)),
            Link::Costs(cost) => (to, u32::from(cost)),
        })
    }
}
