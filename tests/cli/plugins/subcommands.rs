//! `flakehost foo` runs `flakehost-foo`.

use crate::support::{FLAKEHOST, Project};

fn project() -> Project {
    let project = Project::new();
    project.write("bin/flakehost-hello", "#!/bin/sh\nprintf '[%s]' \"$@\" \"$FLAKEHOST\"\nexit 7\n");
    project.sh("chmod +x bin/*").expect(0);
    project
}

#[test]
fn it_gets_the_arguments_and_gives_the_exit_code() {
    let done = project().sh("PATH=$PWD/bin:$PATH flakehost hello 'a b' --json -- --help").expect(7);
    assert_eq!(done.stdout, format!("[a b][--json][--][--help][{FLAKEHOST}]"));
}

#[test]
fn a_typo_gets_the_nearest_command() {
    project().flakehost(&["plugn"]).expect(2).says("Did you mean `plugin`?");
    project().sh("PATH=$PWD/bin:$PATH flakehost helo").expect(2).says("Did you mean `hello`?");
}

#[test]
fn a_program_in_the_repository_is_not_run_by_accident() {
    project().sh("PATH=bin:$PATH flakehost hello").expect(2).says("no command `hello`");
    project().sh("cd bin && PATH=:$PATH flakehost hello").expect(2).says("no command `hello`");
    project().sh("mkdir flakehost-x && flakehost x/../bin/flakehost-hello").expect(2).says("no command");
}
