//! Snapshots of the fixtures, and the commands that drive a run.

use flakehost_plugin::drive::Want;
use flakehost_plugin::kit;

use super::*;

#[test]
fn fixtures() {
    insta::glob!("..", "fixtures/*", |path| insta::assert_snapshot!(kit::snapshot(&Ginkgo, path)));
}

#[test]
fn conforms() {
    kit::assert_conforms(&Ginkgo, "fixtures");
}

#[test]
fn flags_go_before_the_packages_and_replace_the_users_focus() {
    let wants = vec![Want::Only(vec!["Cart syncs (a+b) [slow]".into()]), Want::Shuffled(3)];
    let mut request = Request::new(Command::new(["ginkgo", "run", "--focus", "old", "-r", "./cart"]), wants);
    request.project.texts.insert("go.mod".into(), "require github.com/onsi/ginkgo/v2 v2.20.0".into());
    assert_eq!(
        Ginkgo.drive(&request).unwrap().argv.join(" "),
        r"ginkgo run -focus=\sCart\s+syncs\s+\(a\+b\)(\s+\[slow\])?\s*$ -randomize-all -seed=3 -v -keep-going -r ./cart"
    );
}
