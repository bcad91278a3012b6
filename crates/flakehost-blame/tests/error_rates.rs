//! The error rates and costs of the search and of the comparison with a base, on seeded histories.
//!
//! bench/bisect_runs.py sets `HISTORIES` to a larger number, for the figures in docs/bisect.md.

#![allow(clippy::print_stdout, reason = "the figures are for bench/bisect_runs.py")]

use fastrand::Rng;
use flakehost_blame::paired_test::PairedTest;
use flakehost_blame::search::{Conclusion, Graph, Posterior, State, Tally};

const COMMITS: usize = 64;
const TRIGGERED: f64 = 0.9;

fn histories(usual: usize) -> usize {
    std::env::var("HISTORIES").map_or(usual, |number| number.parse().unwrap())
}

/// Searches until it concludes. `run` says whether a run at a commit fails, or else why there is none.
fn search(graph: &Graph, commits: usize, run: impl FnMut(usize) -> Result<bool, State>) -> (Conclusion, usize) {
    search_from(Tally::default(), graph, commits, run)
}

/// The same, when the bad commit has had these runs already.
fn search_from(
    known: Tally,
    graph: &Graph,
    commits: usize,
    mut run: impl FnMut(usize) -> Result<bool, State>,
) -> (Conclusion, usize) {
    let (suspicion, mut tallies, mut at) = (vec![1.0; commits + 1], vec![Tally::default(); commits + 1], None);
    tallies[commits] = known;
    for runs in 0.. {
        let posterior = Posterior::new(graph, &suspicion, tallies.clone());
        if let Some(conclusion) = posterior.conclusion() {
            return (conclusion, runs);
        }
        let next = *at.insert(posterior.next_run(at, 0.0).unwrap());
        match run(next) {
            Ok(true) => tallies[next].failures += 1,
            Ok(false) => tallies[next].passes += 1,
            Err(state) => tallies[next].state = state,
        }
    }
    unreachable!()
}

/// The median number of runs, and the share of searches that blame the planted commit, or any where none was planted.
fn measure(commits: usize, before: f64, after: f64, histories: usize) -> (usize, f64) {
    let (graph, mut random) = (Graph::line(commits), Rng::with_seed(16));
    let (mut runs, mut blamed) = (Vec::new(), 0);
    // A confirmed trigger comes with the runs that confirmed it, and the search makes two more before it starts.
    let (known, first_runs) =
        if after == TRIGGERED { (Tally { failures: 6, passes: 1, state: State::Open }, 2) } else { Default::default() };
    for _ in 0..histories {
        let culprit = random.usize(1..=commits);
        let (conclusion, made) =
            search_from(known, &graph, commits, |at| Ok(random.f64() < if at >= culprit { after } else { before }));
        blamed += usize::from(matches!(conclusion, Conclusion::Found(at) if at == culprit || before == after));
        runs.push(first_runs + made);
    }
    runs.sort_unstable();
    let (median, blamed) = (runs[histories / 2], blamed as f64 / histories as f64);
    println!(
        r#"{{"commits": {commits}, "before": {before}, "after": {after}, "median": {median}, "blamed": {blamed}}}"#
    );
    (median, blamed)
}

#[test]
fn it_finds_the_commit_in_few_runs() {
    // The limits leave room for the scatter of a small sample.
    for (before, after, most, usual) in
        [(0.0, 1.0, 13, 60), (0.0, TRIGGERED, 20, 40), (0.0, 0.3, 85, 40), (0.0, 0.1, 330, 5), (0.05, 0.4, 105, 40)]
    {
        let (median, right) = measure(COMMITS, before, after, histories(usual));
        assert!(median <= most && right >= 0.9, "{before} to {after}: {median} runs, {right} right");
    }
}

#[test]
fn it_seldom_blames_a_commit_of_a_history_that_did_not_change() {
    for (commits, rate, usual) in
        [(COMMITS, 0.1, 5), (COMMITS, 0.3, 40), (COMMITS, 0.6, 100), (8, 0.3, 200), (1, 0.3, 400)]
    {
        let (_, blamed) = measure(commits, rate, rate, histories(usual));
        assert!(blamed <= 0.05, "{blamed} of the histories of {commits} commits at a rate of {rate}");
    }
}

#[test]
fn a_commit_on_a_merged_branch_is_found_and_so_is_the_merge() {
    // 1 and 2 are on the main line, 3 and 4 fork before the good commit, and 5 merges them.
    let graph = Graph::new(vec![vec![], vec![0], vec![1], vec![], vec![3], vec![2, 4], vec![5]]);
    for culprit in 1..=6 {
        assert_eq!(search(&graph, 6, |at| Ok(graph.has(at, culprit))).0, Conclusion::Found(culprit));
    }
}

#[test]
fn skipped_commits_hide_only_a_culprit_among_them() {
    let graph = Graph::line(COMMITS);
    let with = |culprit| {
        search(&graph, COMMITS, |at| if (30..=33).contains(&at) { Err(State::Skipped) } else { Ok(at >= culprit) }).0
    };
    assert_eq!([with(29), with(35)], [Conclusion::Found(29), Conclusion::Found(35)]);
    assert_eq!(with(32), Conclusion::OneOf(vec![30, 31, 32, 33, 34]));
}

#[test]
fn a_test_that_was_born_flaky_blames_the_commit_that_added_it() {
    let (graph, mut runs) = (Graph::line(COMMITS), [0; COMMITS + 1]);
    let every_third = |at: usize| {
        runs[at] += 1;
        if at < 20 { Err(State::Absent) } else { Ok(runs[at] % 3 == 2) }
    };
    assert_eq!(search(&graph, COMMITS, every_third).0, Conclusion::Found(20));
}

#[test]
fn a_long_range_takes_few_more_runs() {
    let (conclusion, runs) = search(&Graph::line(3000), 3000, |at| Ok(at >= 1234));
    assert!(conclusion == Conclusion::Found(1234) && runs <= 22, "{conclusion:?} after {runs} runs");
}

/// Whether the change is blamed, and after how many runs. `run` is told whether it is on the base.
fn paired_test(mut run: impl FnMut(bool) -> bool) -> (bool, usize) {
    let (mut pairs, mut runs) = (PairedTest::default(), 0);
    while !pairs.is_over() {
        let mut pair = [false; 2];
        [pairs.base_goes_first(), !pairs.base_goes_first()]
            .into_iter()
            .for_each(|base| pair[usize::from(base)] = run(base));
        pairs.add(pair);
        runs += 2;
    }
    (pairs.blames_the_change(), runs)
}

#[test]
fn a_base_stops_new_flakes_and_spares_old_ones() {
    let mut random = Rng::with_seed(16);
    let old = [0.02, 0.1, 0.3, 0.6].map(|rate| (rate, rate, 0.0..0.01));
    for (base, change, expected) in
        [(0.0, 0.3, 0.99..1.1), (0.0, 0.1, 0.6..1.1), (0.05, 0.4, 0.7..1.1)].into_iter().chain(old)
    {
        let mut ended: Vec<_> =
            (0..10_000).map(|_| paired_test(|on_base| random.f64() < if on_base { base } else { change })).collect();
        let blamed = ended.iter().filter(|(blamed, _)| *blamed).count() as f64 / 1e4;
        ended.sort_by_key(|&(_, runs)| runs);
        println!(r#"{{"base": {base}, "change": {change}, "median": {}, "blamed": {blamed}}}"#, ended[5000].1);
        assert!(expected.contains(&blamed), "{blamed} blamed, from {base} to {change}");
    }
}

#[test]
fn a_failure_at_every_nth_run_is_not_put_on_one_side() {
    for (period, phase) in (2..=16).flat_map(|period| (0..period).map(move |phase| (period, phase))) {
        let mut runs = 0..;
        assert!(!paired_test(|_| runs.next().unwrap() % period == phase).0, "every {period} runs from run {phase}");
    }
}

#[test]
fn a_test_s_birth_and_the_end_of_a_broken_era_are_found_by_halving() {
    let graph = Graph::line(500);
    let (born, runs) = search(&graph, 500, |at| if at < 400 { Err(State::Absent) } else { Ok(true) });
    assert!(born == Conclusion::Found(400) && runs <= 15, "{born:?} after {runs} runs");
    let (blocked, runs) = search(&graph, 500, |at| if at < 400 { Err(State::Skipped) } else { Ok(true) });
    assert!(matches!(&blocked, Conclusion::OneOf(commits) if commits[0] == 0) && runs <= 25, "{runs} runs");
    let (found, runs) = search(&graph, 500, |at| if at < 400 { Err(State::Skipped) } else { Ok(at >= 410) });
    assert!(found == Conclusion::Found(410) && runs <= 30, "{runs} runs");
}
