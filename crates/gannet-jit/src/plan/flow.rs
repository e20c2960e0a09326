//! Order, loops and liveness of a unit's graph.

use std::collections::BTreeSet;

use revm::bytecode::opcode::{INVALID, REVERT};

use super::{Loop, Node, Way};
use crate::Program;
use crate::blocks::{Ending, Origin};

/// Sorts the nodes into reverse post-order and fills in what lowering needs to know about them.
pub(super) fn analyse<'a>(program: &Program, nodes: Vec<Node<'a>>) -> Vec<Node<'a>> {
    let mut nodes = sort(nodes);
    find_loops(&mut nodes);
    find_live_words(&mut nodes);
    for index in (0..nodes.len()).rev() {
        let node = &nodes[index];
        nodes[index].is_cold = match node.block.ending {
            Ending::Halt => matches!(program.padded()[node.block.end - 1], REVERT | INVALID),
            _ => node.ways.iter().all(|&way| match way {
                Way::Node(next) => nodes[next].is_cold,
                way => way != Way::ComputedJump,
            }),
        };
    }
    nodes
}

impl Node<'_> {
    fn successors(&self) -> impl Iterator<Item = usize> + use<> {
        self.ways.into_iter().filter_map(|way| if let Way::Node(index) = way { Some(index) } else { None })
    }

    /// For each word of the stack after the block, the position that it had before, if it was only moved.
    fn sources(&self) -> impl Iterator<Item = Option<usize>> {
        let moved = self.block.outputs.iter().map(|origin| match origin {
            Origin::Input(depth) => Some(self.height - 1 - depth),
            _ => None,
        });
        (0..self.height - self.block.reads.len()).map(Some).chain(moved)
    }
}

fn sort(nodes: Vec<Node<'_>>) -> Vec<Node<'_>> {
    let mut ranks = vec![None; nodes.len()];
    let mut unranked = nodes.len();
    let mut path = vec![(0, nodes[0].successors())];
    ranks[0] = Some(0);
    while let Some((index, successors)) = path.last_mut() {
        if let Some(next) = successors.find(|&next| ranks[next].is_none()) {
            ranks[next] = Some(0);
            path.push((next, nodes[next].successors()));
        } else {
            unranked -= 1;
            ranks[*index] = Some(unranked);
            path.pop();
        }
    }
    let mut ranked: Vec<_> = ranks.iter().zip(nodes).collect();
    ranked.sort_by_key(|(rank, _)| **rank);
    let renumber = |way| match way {
        Way::Node(index) => Way::Node(ranks[index].expect("every node is reachable")),
        other => other,
    };
    ranked.into_iter().map(|(_, node)| Node { ways: node.ways.map(renumber), ..node }).collect()
}

/// A backward way into a loop that has a second entrance leaves the unit instead.
fn find_loops(nodes: &mut [Node<'_>]) {
    let mut predecessors = vec![Vec::new(); nodes.len()];
    for (index, node) in nodes.iter().enumerate() {
        node.successors().for_each(|next| predecessors[next].push(index));
    }
    for header in 0..nodes.len() {
        let mut body = BTreeSet::new();
        for &latch in predecessors[header].iter().filter(|&&latch| latch >= header) {
            match loop_body(&predecessors, header, latch) {
                Some(part) => body.extend(part),
                None => {
                    let leave = Way::Leave(nodes[header].block.start);
                    nodes[latch].ways =
                        nodes[latch].ways.map(|way| if way == Way::Node(header) { leave } else { way });
                }
            }
        }
        if !body.is_empty() {
            let writes = body.iter().any(|&index| nodes[index].block.writes);
            nodes[header].repeats = Some(Loop { varies: varying_words(nodes, header, &body), writes });
        }
    }
}

/// The nodes that reach `latch` without passing `header`, unless the loop can be entered around it.
fn loop_body(predecessors: &[Vec<usize>], header: usize, latch: usize) -> Option<BTreeSet<usize>> {
    let mut body = BTreeSet::from([header]);
    let mut pending = vec![latch];
    while let Some(index) = pending.pop() {
        if index < header {
            return None;
        }
        if body.insert(index) {
            pending.extend(&predecessors[index]);
        }
    }
    Some(body)
}

/// Follows each word of the header's stack around the loop, to see whether it comes back to its place.
fn varying_words(nodes: &[Node<'_>], header: usize, body: &BTreeSet<usize>) -> Vec<bool> {
    let height = nodes[header].height;
    let mut varies = vec![false; height];
    let mut stacks = rustc_hash::FxHashMap::default();
    stacks.insert(header, (0..height).map(Some).collect::<Vec<_>>());
    let mut pending = BTreeSet::from([header]);
    while let Some(index) = pending.pop_first() {
        let after: Vec<_> = nodes[index].sources().map(|source| stacks[&index][source?]).collect();
        for next in nodes[index].successors().filter(|next| body.contains(next)) {
            if next == header {
                (0..height).for_each(|position| varies[position] |= after[position] != Some(position));
                continue;
            }
            let known = stacks.get(&next).unwrap_or(&after);
            let common: Vec<_> = known.iter().zip(&after).map(|(a, b)| a.filter(|_| a == b)).collect();
            if stacks.insert(next, common.clone()) != Some(common) {
                pending.insert(next);
            }
        }
    }
    varies
}

fn find_live_words(nodes: &mut [Node<'_>]) {
    for node in nodes.iter_mut() {
        node.live = vec![false; node.height - node.block.reads.len()];
        node.live.extend(node.block.reads.iter().rev());
    }
    let mut is_settled = false;
    while !is_settled {
        is_settled = true;
        for index in (0..nodes.len()).rev() {
            let node = &nodes[index];
            let is_needed = |position: usize| {
                node.ways.iter().any(|&way| match way {
                    Way::Node(next) => nodes[next].live[position],
                    way => matches!(way, Way::Leave(_) | Way::ComputedJump),
                })
            };
            let needed = node.sources().enumerate().filter_map(|(position, source)| {
                source.filter(|&source| !node.live[source] && is_needed(position))
            });
            for source in needed.collect::<Vec<_>>() {
                nodes[index].live[source] = true;
                is_settled = false;
            }
        }
    }
}
