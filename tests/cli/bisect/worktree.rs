//! Another revision runs its own code, changes nothing of the user's, and leaves nothing behind.

use super::Story;

/// Every file of the project and of its repository, with a checksum.
const LIST: &str = "find . -name .flake -prune -o -type f -exec cksum {} + | sort";

#[test]
fn the_checkout_its_edits_and_its_repository_stay_as_they_are() {
    let story = Story::new("pass*2 fail*2");
    let project = &story.project;
    project.write("pay", "pass").write("staged", "").write("notes", "").write("node_modules/a/index.js", "installed");
    let hooks = r#"git add staged; for hook in post-checkout post-index-change reference-transaction; do
        printf '#!/bin/sh\ntouch "$STATE/hooked"\n' >.git/hooks/$hook; chmod +x .git/hooks/$hook; done"#;
    project.sh(hooks).expect(0);
    project.write("../state/hook", "grep -q . node_modules/a/index.js || exit 2; echo x >node_modules/a/index.js; git config a.b c; git tag -f t >&2");
    let before = project.sh(LIST).stdout;
    story.assert_blames(story.bisect_all("").says("uncommitted edits were left out"), 2);
    assert_eq!((project.sh(LIST).stdout, story.leftovers()), (before, 0));
    assert!(!project.outside("state/hooked").exists());
}

#[test]
fn paths_into_the_checkout_lead_into_the_worktree() {
    let mut story = Story::new("pass");
    let dir = story.project.dir().display().to_string();
    story.project.sh("ln -s \"$PWD/pay\" link && mkdir node_modules && ln -s \"$PWD\" node_modules/shop && echo node_modules >.gitignore").expect(0);
    story.commits.clear();
    let story = story.then("pass*2 fail*2");
    for variable in [&format!("PAY={dir}/pay"), "PAY=link", "PAY=node_modules/shop/pay", "PAY=../work/pay"] {
        story.assert_blames(story.project.sh(&format!("{variable} flakehost bisect pays --json")), 2);
    }
    story.assert_blames(story.bisect(&format!("-- 'cd {dir} && ./t'")), 2);
}

#[test]
fn a_run_that_names_the_checkout_s_files_is_refused() {
    let story = Story::new("pass fail");
    story.project.write("../state/hook", format!("echo 'at {}/pay:1'", story.project.dir().display()));
    story.bisect("").expect(2).says("may have used the checkout's code");
}

#[test]
fn the_setup_runs_once_for_each_visit_to_a_commit() {
    let mut story = Story::new("pass*3 often*2");
    story.project = story.project.env("PAY", "built");
    story.bisect_all("--setup 'cp pay built; git rev-parse HEAD >>$STATE/setups'").expect(0).says(&story.commits[3]);
    let setups = story.project.read("../state/setups");
    let setups: Vec<&str> = setups.lines().collect();
    assert!(setups.windows(2).all(|pair| pair[0] != pair[1]), "{setups:?}");
    assert!(setups.len() < story.project.read("../state/runs").lines().count());
}

#[test]
fn after_ctrl_c_or_a_kill_nothing_is_left_and_the_search_goes_on() {
    for (signal, code) in [("INT", 130), ("KILL", 137)] {
        let story = Story::new("pass*6 fail*6");
        let stop = format!("[ $(wc -l <\"$STATE/runs\") = 5 ] && kill -{signal} $PPID && sleep 60");
        story.project.write("../state/hook", stop);
        story.project.sh("flakehost bisect pays; exit $?").expect(code);
        // After a kill, another process removes the worktree.
        story
            .project
            .sh("for i in $(seq 300); do ls $TMPDIR | grep -q worktree || exit 0; sleep 0.1; done; exit 1")
            .expect(0);
        story.assert_blames(story.bisect("").says("Going on from 4 runs"), 6);
        assert_eq!(story.project.sh("ls .flake/bisect; git worktree list").stdout.lines().count(), 1);
    }
}
