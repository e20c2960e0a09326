//! The nearest seed of every node, from one search.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::Node;
use crate::corpus::Entry;
use crate::graph::Graph;

/// How a seed gets to a node. The smaller of two routes is the better one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Route {
    pub(crate) distance: u32,
    gap: u32,
    /// The seed's position in the list that was searched.
    pub(crate) rank: u32,
    /// The first node that the seed does not execute.
    pub(crate) via: Option<Node>,
}

const NO_GAP: u32 = u32::MAX;

/// For each node, the best route from any of `seeds`. Ties go to the earlier seed.
pub(crate) fn routes(graph: &Graph, seeds: &[&Entry]) -> Vec<Option<Route>> {
    let mut best = starts(graph, seeds);
    let mut queue = BinaryHeap::new();
    // Most nodes are starts and need no place in the queue: a start that is improved later is queued then.
    for node in 0..best.len() as Node {
        relax(graph, node, &mut best, &mut queue);
    }
    while let Some(Reverse((route, node))) = queue.pop() {
        if best[node as usize] == Some(route) {
            relax(graph, node, &mut best, &mut queue);
        }
    }
    best
}

/// The routes that need no search: to the nodes that seeds execute or narrowly miss.
fn starts(graph: &Graph, seeds: &[&Entry]) -> Vec<Option<Route>> {
    let mut best = vec![None; graph.nodes()];
    for (rank, seed) in (0..).zip(seeds) {
        for &node in &seed.nodes {
            best[node as usize].get_or_insert(Route { distance: 0, gap: NO_GAP, rank, via: None });
        }
    }
    for (rank, seed) in (0..).zip(seeds) {
        for miss in seed.misses.iter().filter(|miss| !graph.is_blocked(miss.node)) {
            let route = Route { distance: 1, gap: miss.gap, rank, via: Some(miss.node) };
            improve(&mut best[miss.node as usize], route);
        }
    }
    best
}

fn relax(
    graph: &Graph,
    node: Node,
    best: &mut [Option<Route>],
    queue: &mut BinaryHeap<Reverse<(Route, Node)>>,
) {
    let Some(route) = best[node as usize] else { return };
    for (next, cost) in graph.successors(node) {
        let longer = Route { distance: route.distance + cost, via: route.via.or(Some(next)), ..route };
        let is_executed = best[next as usize].is_some_and(|route| route.via.is_none());
        if !is_executed && improve(&mut best[next as usize], longer) {
            queue.push(Reverse((longer, next)));
        }
    }
}

fn improve(best: &mut Option<Route>, route: Route) -> bool {
    let is_better = best.is_none_or(|best| route < best);
    if is_better {
        *best = Some(route);
    }
    is_better
}
