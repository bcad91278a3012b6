//! The commands of docs/team.md, in order, with real pytest. Each job is a new clone of a bare repository.

use crate::actions::action;
use crate::actions::stand_in::{GitHub, TOKEN};
use crate::support::{Done, Project, repository};

/// It fails the first time that it runs after its counter is deleted.
fn flaky(name: &str) -> String {
    format!(
        "import os\ndef {name}():\n    with open(os.environ['STATE'] + '/{name}', 'a') as file:\n        \
         file.write('x')\n        assert file.tell() > 1, 'timed out'\n"
    )
}

fn push(project: &Project, branch: &str) {
    project.commit();
    project.sh(&format!("git push -q ../origin.git HEAD:refs/heads/{branch}")).expect(0);
}

fn in_clone(project: &Project, branch: &str, variables: &str, script: &str) -> Done {
    let clone = format!("git clone -q --depth 50 -b {branch} \"file://$PWD/../origin.git\" ../clone");
    project.sh(&format!("set -e; rm -rf ../clone; {clone}; cd ../clone; export {variables}\n{script}"))
}

fn job(project: &Project, branch: &str, shard: &str, script: &str) -> Done {
    let variables = format!("GITHUB_ACTIONS=true GITHUB_REF_NAME={branch} GITHUB_RUN_ID=7 SHARD=tests/{shard}");
    in_clone(project, branch, &variables, script)
}

#[test]
fn the_rollout_takes_a_flake_from_its_first_retry_to_a_closed_issue() {
    let manual = std::fs::read_to_string(repository().join("docs/team.md")).unwrap();
    let blocks: Vec<&str> = manual.split("```sh\n").skip(1).map(|rest| rest.split("```").next().unwrap()).collect();
    let [gate, strict, daily, read, verify] = blocks[..] else { panic!("{blocks:?}") };

    let github = GitHub::start();
    let project = github.serve(Project::new()).bare_pytest().env("PYTHONDONTWRITEBYTECODE", "1");
    let project = project.env("GITHUB_REPOSITORY", "acme/shop").env("GITHUB_SERVER_URL", "https://ci.example");
    project.write(".flake.toml", "[run]\ncommand = 'pytest -q $SHARD'\n").write("CODEOWNERS", "tests/pay/ @acme/pay\n");
    project
        .write("tests/pay/test_pay.py", flaky("test_refund"))
        .write("tests/cart/test_cart.py", "def test_adds(): ...\n");
    project.sh("git init -q --bare -b main ../origin.git").expect(0);
    push(&project, "main");
    job(&project, "main", "cart", gate).expect(0).says("Pushed 1 new run");
    for _ in 0..3 {
        job(&project, "main", "pay", &format!("rm -f $STATE/*; {gate}")).expect(0).says("passed on attempt");
    }

    // A pull request moves the known flake, and another adds a new one.
    project.sh("git mv tests/pay/test_pay.py tests/pay/test_money.py; rm -f $STATE/*").expect(0);
    push(&project, "move");
    let moved = job(&project, "move", "pay", strict).expect(0).says("is a known flake");
    assert!(!moved.stdout.contains("Burn-in covered"), "{moved:?}");
    project.write("tests/cart/test_tax.py", flaky("test_tax"));
    push(&project, "tax");
    job(&project, "tax", "cart", strict).expect(3);
    project.sh("git reset -q --hard HEAD~").expect(0);
    push(&project, "main");

    // The checkout's remote is a folder, so it is the variable that names the repository.
    job(&project, "main", "", daily).expect(0).says("1 opened").says("1 new, 0 worse, 0 fixed").says("@acme/pay");
    let body = github.world().issues[0].body.clone().unwrap();
    assert!(body.contains("For @acme/pay.") && body.contains("tests/pay/test_money.py::test_refund"), "{body}");

    in_clone(&project, "main", "SHARD=", read).expect(0).says("https://ci.example/acme/shop/actions/runs/7");
    project.write("tests/pay/test_money.py", "def test_refund(): ...\n");
    push(&project, "main");
    in_clone(&project, "main", "SHARD=", verify).expect(0).says("Fixed").says("The earlier rate is CI's");

    project.sh("git remote add origin ../origin.git").expect(0);
    let ran = action::run(&project, "track", &[("github.token", TOKEN), ("from-ledger", "true")]);
    ran.done.expect(0).says("1 closed");
    assert!(github.world().issues.len() == 1 && !github.world().issues[0].open);
}
