//! The scheduler through its interface, and its distances against a plain search.

use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use crate::corpus::Corpus;
use crate::distance::routes;
use crate::graph::Graph;
use crate::*;

fn add(scheduler: &mut Scheduler, id: SeedId, nodes: &[Node]) {
    scheduler.add_seed(id, Seed { nodes, misses: &[], cost: 1 });
}

fn run(scheduler: &mut Scheduler, picks: usize) -> Vec<(Option<Phase>, Pick)> {
    let rng = &mut SmallRng::seed_from_u64(1);
    let turn = |_| {
        scheduler.spend(200, rng);
        (scheduler.phase(), scheduler.pick(rng).unwrap())
    };
    (0..picks).map(turn).collect()
}

fn picks_of(picks: &[(Option<Phase>, Pick)], seed: SeedId) -> usize {
    picks.iter().filter(|(_, pick)| pick.seed == seed).count()
}

/// A hundred seeds with one node each. Only seed 7 has a way to node 200.
fn many_functions(mode: Mode, origin: Origin) -> Scheduler {
    let mut scheduler = Scheduler::new(mode);
    (0..100).for_each(|id| add(&mut scheduler, id, &[id]));
    for (from, to) in [(7, 150), (7, 151), (150, 200)] {
        scheduler.add_link(from, to, Link::Flow);
    }
    scheduler.add_target(200, origin);
    scheduler
}

#[test]
fn distances_match_repeated_relaxation() {
    let rng = &mut SmallRng::seed_from_u64(2);
    for _ in 0..300 {
        let (mut graph, mut corpus) = (Graph::default(), Corpus::default());
        graph.add_node(29);
        for _ in 0..45 {
            let link = if rng.random_ratio(1, 5) { Link::Costs(rng.random_range(0..4)) } else { Link::Flow };
            graph.add_link(rng.random_range(0..30), rng.random_range(0..30), link);
        }
        let distances = |id| {
            let nodes = [(); 2].map(|()| rng.random_range(0..30));
            corpus.add(id, Seed { nodes: &nodes, ..Seed::default() });
            let mut distances = [u32::MAX; 30];
            nodes.iter().for_each(|&node| distances[node as usize] = 0);
            for from in (0..30).cycle().take(900) {
                for (to, cost) in graph.successors(from) {
                    distances[to as usize] =
                        distances[to as usize].min(distances[from as usize].saturating_add(cost));
                }
            }
            distances
        };
        let distances: Vec<_> = (0..3).map(distances).collect();
        for (node, route) in
            routes(&graph, &corpus.entries().iter().collect::<Vec<_>>()).into_iter().enumerate()
        {
            let least =
                distances.iter().map(|of_seed| of_seed[node]).min().filter(|&least| least != u32::MAX);
            assert_eq!(route.map(|route| route.distance), least);
            assert_eq!(route.map(|route| distances[route.rank as usize][node]), least);
        }
    }
}

#[test]
fn the_nearest_seed_is_favoured_and_told_its_way() {
    let picks = run(&mut many_functions(Mode::Directed, Origin::Automatic), 4000);
    assert!(picks_of(&picks, 7) > 4 * picks_of(&picks, 8));
    let aim = Aim { target: 200, via: 150, distance: 1 };
    assert_eq!(picks.iter().find_map(|(_, pick)| Some((pick.seed, pick.aim?))), Some((7, aim)));
    assert!((0..100).all(|seed| picks_of(&picks, seed) > 0));
    assert_eq!(picks, run(&mut many_functions(Mode::Directed, Origin::Automatic), 4000));
}

#[test]
fn uniform_mode_favours_none() {
    let picks = run(&mut many_functions(Mode::Uniform, Origin::User), 10_000);
    assert!((0..100).all(|seed| (60..140).contains(&picks_of(&picks, seed))));
    assert!(picks.iter().all(|(phase, pick)| phase.is_none() && pick.aim.is_none()));
}

#[test]
fn a_users_target_gets_its_share_until_it_is_triggered() {
    let mut scheduler = many_functions(Mode::Directed, Origin::User);
    assert!(picks_of(&run(&mut scheduler, 1000), 7) > 350);
    scheduler.trigger(200);
    assert!(picks_of(&run(&mut scheduler, 1000), 7) < 30);
    assert_eq!(scheduler.progress(), Progress { targets: 1, reached: 1, triggered: 1 });
}

#[test]
fn no_route_passes_a_blocked_node() {
    let mut scheduler = many_functions(Mode::Directed, Origin::User);
    scheduler.set_blocked(150, true);
    assert!(run(&mut scheduler, 1000).iter().all(|(_, pick)| pick.aim.is_none()));
}

#[test]
fn the_smaller_gap_breaks_a_tie() {
    let mut scheduler = many_functions(Mode::Directed, Origin::Automatic);
    for (id, gap) in [(100, 40), (101, 3), (102, 9)] {
        scheduler.add_seed(id, Seed { nodes: &[7], misses: &[Miss { node: 150, gap }], cost: 9 });
    }
    let picks = run(&mut scheduler, 2000);
    assert!([7, 100, 102].iter().all(|&seed| picks_of(&picks, 101) > picks_of(&picks, seed)));
}

#[test]
fn every_phase_runs_and_only_rare_targets_are_exploited() {
    let mut scheduler = many_functions(Mode::Directed, Origin::Automatic);
    for node in 10..30 {
        scheduler.add_target(node, Origin::Automatic);
        scheduler.count(node, u64::from(node) * 100);
    }
    let picks = run(&mut scheduler, 3000);
    for phase in [Phase::Approach, Phase::Explore, Phase::Exploit] {
        assert!(picks[2000..].iter().any(|(during, _)| *during == Some(phase)), "{phase}");
    }
    let exploited = picks.iter().filter(|(phase, _)| *phase == Some(Phase::Exploit));
    let targets: std::collections::BTreeSet<Node> =
        exploited.filter_map(|(_, pick)| Some(pick.aim?.target)).collect();
    assert_eq!(Vec::from_iter(targets), [10, 11, 12, 13, 14]);
}

#[test]
fn an_evicted_seed_is_never_picked_at_any_scale() {
    let rng = &mut SmallRng::seed_from_u64(3);
    let mut scheduler = Scheduler::new(Mode::Directed);
    for node in 1..50_000 {
        scheduler.add_link(node / 2, node, Link::Flow);
    }
    (47_000..50_000).for_each(|node| scheduler.add_target(node, Origin::Automatic));
    for id in 0..10_000 {
        let nodes: Vec<Node> = (0..100).map(|_| rng.random_range(0..40_000)).collect();
        add(&mut scheduler, id, &nodes);
    }
    run(&mut scheduler, 100);
    (0..10_000).step_by(2).for_each(|id| scheduler.evict(id));
    assert!(run(&mut scheduler, 10_000).iter().all(|(_, pick)| pick.seed % 2 == 1));
    (1..10_000).step_by(2).for_each(|id| scheduler.evict(id));
    assert_eq!(scheduler.pick(rng), None);
}
