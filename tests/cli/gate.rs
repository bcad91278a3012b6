//! `gate`, `quarantine` and `verify`, against a shell script that runs as Bats does and fails as it is told to.

#![cfg(unix)]

mod base;
mod known;
mod moves;
mod output;
mod quarantine;
mod rules;
mod share;
mod steps;
mod units;
mod verify;

use crate::support::{Done, Project};

/// Each line of `plan` has a letter for each attempt, the last of which repeats, and then a test's name.
const RUNNER: &str = r#"#!/bin/sh
filter=.
[ "$1" = --filter ] && filter=$2
printf '%s\n' "$filter" >>"$STATE/calls"
n=0 status=0
while read -r letters name; do
    printf '%s\n' "$name" | grep -Eq "$filter" || continue
    counter=$STATE/$(printf '%s' "$letters $name" | cksum | tr -d ' ')
    echo >>"$counter"
    letter=$(printf '%s' "$letters" | cut -c "1-$(($(wc -l <"$counter")))" | sed 's/.*\(.\)$/\1/')
    [ "$letter$filter" = O. ] && letter=T
    [ "$letter" = - ] && continue
    case $letter$status in D0) letter=N ;; D1 | d1) letter=S ;; esac
    [ "$letter" = A ] && [ "$filter" != . ] && letter=N
    n=$((n + 1))
    case $letter in
        T) printf 'not ok %s %s\n# TimeoutError: no reply in %s ms\n' $n "$name" $$ && status=1 ;;
        N) printf 'not ok %s %s\n# NameError: no such name\n' $n "$name" && status=1 ;;
        S) printf 'ok %s %s # skip\n' $n "$name" ;;
        X) printf 'ok %s %s\n' $n "$name" && status=1 ;;
        W) printf 'not ok %s %s\n# The snapshot does not exist, so it was written.\n' $n "$name" && status=1 ;;
        E) printf 'ok %s %s\n' $n "$name" && at_exit=$AT_EXIT ;;
        K) kill -KILL $$ ;;
        I) kill -INT $PPID && sleep 60 ;;
        *) printf 'ok %s %s\n' $n "$name" ;;
    esac
done <plan
echo "1..$n"
exit ${at_exit:-$status}
"#;

const COMMAND: &str = "[run]\ncommand = \"./bats\"\n";

/// A committed project. The letters: `P` passes, `T` times out, `N` has a NameError, `S` is skipped, `-` is absent,
/// `O` fails only in the whole suite, `X` passes but fails the run, `K` kills the runner, and `I` presses Ctrl-C.
/// `d` passes and `D` has a NameError, but both are skipped after a failure. `A` fails only alone, `W` writes its
/// snapshot, and `E` passes but makes the runner exit with `$AT_EXIT`.
fn planned(plan: &[&str], config: &str) -> Project {
    let project = Project::new();
    project.write("bats", RUNNER).write(".flake.toml", format!("{COMMAND}{config}")).sh("chmod +x bats").expect(0);
    replan(&project, plan);
    project
}

/// Commits another plan.
fn replan(project: &Project, plan: &[&str]) {
    project.write("plan", plan.join("\n") + "\n").commit();
}

/// The filter of each run so far; `.` for a whole one.
fn calls(project: &Project) -> Vec<String> {
    project.read("../state/calls").lines().map(String::from).collect()
}

fn gate(project: &Project, args: &[&str]) -> Done {
    project.flakehost(&[&["gate"], args].concat())
}

fn quarantined(test: &str) -> String {
    format!("[[quarantine]]\ntest = {test:?}\nreason = \"slow sandbox\"\n")
}
