//! The shapes of repository that `bisect` meets.

use super::Story;

#[test]
fn a_commit_on_a_merged_branch_is_blamed_and_not_the_merge() {
    let story = Story::new("pass*2");
    story.project.sh("git switch -qc topic").expect(0);
    let story = story.then("pass fail*2");
    let merge = "git switch -q main && touch a && git add a && git commit -qm a && git merge -q --no-ff topic -m merge";
    story.project.sh(merge).expect(0);
    story.assert_blames(story.bisect("--good HEAD^1"), 3);
}

#[test]
fn a_shallow_clone_is_deepened() {
    let story = Story::new("pass*2 fail*3");
    story.project.sh(&format!("git tag v1 {}", story.commits[0])).expect(0);
    for good in ["", "--good HEAD~4", "--good v1"] {
        let clone = "rm -rf ../clone; git clone -q --depth 1 \"file://$PWD\" ../clone && cd ../clone";
        story.assert_blames(story.project.sh(&format!("{clone} && flakehost bisect pays --json {good}")), 2);
    }
}

#[test]
fn a_project_in_a_subfolder_is_born_with_its_folder() {
    let mut story = Story::new("absent*2");
    story.project.sh("mkdir shop && git mv t pay .flake.toml shop && echo fail >shop/pay").expect(0);
    story.commits.extend([story.project.commit(), story.project.commit()]);
    story.assert_blames(story.bisect_all("-C shop"), 2);
}

#[test]
fn a_submodule_follows_its_commit() {
    let mut story = Story::new("pass");
    story.project = story.project.env("PAY", "till/pay");
    let add = "git init -q ../till && echo pass >../till/pay && git -C ../till add . && git -C ../till commit -qm a &&
        git -c protocol.file.allow=always submodule -q add ../till";
    story.project.sh(add).expect(0);
    story.commits = vec![story.project.commit(), story.project.commit()];
    story.project.sh("echo fail >till/pay && git -C till commit -qam b").expect(0);
    story.commits.extend([story.project.commit(), story.project.commit()]);
    assert_eq!(story.assert_blames(story.bisect_all(""), 2)["files"][0], "till");
    assert_eq!(story.project.read("till/pay"), "fail\n");
}

#[test]
fn a_sparse_checkout_and_a_git_hook_s_variables_make_no_difference() {
    let story = Story::new("pass*2 fail*2");
    story.project.sh("git sparse-checkout set --no-cone /t /.flake.toml").expect(0);
    let in_hook = "GIT_DIR=$PWD/.git GIT_INDEX_FILE=$PWD/.git/index flakehost bisect pays --json";
    story.assert_blames(story.project.sh(in_hook), 2);
    assert!(!story.project.path("pay").exists());
}

#[test]
fn a_project_is_followed_into_the_folder_that_it_had() {
    let story = Story::new("often");
    story
        .project
        .sh("sed -i.old 's/2 pays/2 t::pays/' t && rm t.old && mkdir old && git mv t pay .flake.toml old")
        .expect(0);
    let good = story.project.commit();
    story.project.sh("git mv old shop").expect(0);
    story.project.commit();
    assert_eq!(story.bisect(&format!("-C shop --good {good}")).expect(0).json()["status"], "unchanged");
}
