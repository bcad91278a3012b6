mod environments;
mod workspaces;

use flakehost_plugin::launch::Starts;

use super::*;

fn launch(command: &str, files: &[(&str, &str)]) -> Launcher {
    let mut question = Question::new(command.split(' '));
    question.project.texts = files.iter().map(|&(name, text)| (name.into(), text.into())).collect();
    Launchers.launch(&question)
}

/// The steps of a make command, and whether they are all that it does.
fn make(command: &str, makefile: &str) -> (Vec<String>, bool) {
    match launch(command, &[("Makefile", makefile)]) {
        Launcher { starts: Starts::Steps(steps), transparent, .. } => (steps, transparent),
        other => panic!("{other:?}"),
    }
}

#[test]
fn a_pass_through_launcher_names_the_word_that_it_starts() {
    for command in [
        "uv run --with pytest --frozen T",
        "python3.12 -X dev -Werror -m T",
        "timeout -k 5 10m T",
        "env -u CI A=1 T",
        "npx --no-install T",
        "npm exec -- T",
        "xvfb-run -a --server-args=-x T",
        "node --experimental-vm-modules T",
        "bundle exec T",
        "yarn -s T",
        "pnpm exec T",
    ] {
        let launcher = launch(&format!("{command} -q"), &[("package.json", "{}")]);
        assert_eq!(launcher.starts, Starts::Command(command.split(' ').count() - 1), "{command}");
        assert!(launcher.transparent, "{command}");
    }
}

#[test]
fn what_is_not_understood_is_not_transparent() {
    let files = [
        ("package.json", r#"{"scripts": {"test": "t"}}"#),
        ("pyproject.toml", "[tool.pdm.scripts]\nt = { composite = ['a', 'b'] }"),
    ];
    let unknown = ["env -i t", "uv run --directory a t", "timeout 5", "python -c t", "cargo hack test", "xargs t", ""];
    let wide = [
        "npm test --workspaces",
        "npm -ws test",
        "pnpm -r test",
        "yarn workspaces foreach t",
        "npm --prefix a test",
        "make -C a",
        "tox -e py",
    ];
    for command in unknown.iter().chain(&wide).chain(&["npm exec t", "composer exec t", "pdm run t"]) {
        assert!(!launch(command, &files).transparent, "{command}");
    }
    assert!(wide.iter().all(|command| launch(command, &files).starts == Starts::Tasks));
    assert!(launch("npm test -- --workspaces", &files).transparent && launch("pdm run other", &files).transparent);
    assert!(!launch("npm test", &[files[0], (".npmrc", "workspaces = true")]).transparent);
}

#[test]
fn a_makefile_gives_its_lines_in_order_with_its_variables() {
    let text = "PY ?= python\r\n.PHONY: all\r\nall: lint test # both\r\ntest: lint data\r\n\t@$(PY) -m t \\\r\n $(ARGS) $$A\r\n\r\nlint:\r\n\tl $@\r\n";
    let steps = ["l lint", ":", "python -m t   ${ARGS} $A"].map(String::from).to_vec();
    assert_eq!(make("make", text), (steps, true));
    assert_eq!(make("make -s test PY=pypy ARGS=-x", text).0[2], "pypy -m t   -x $A");
}

#[test]
fn a_makefile_that_cannot_be_fully_read_is_not_transparent() {
    for text in [
        "include more.mk\ntest:\n\tt",
        "ifdef CI\ntest:\n\tt\nendif",
        "test:\n\t-t",
        "test::\n\tt",
        ".IGNORE:\ntest:\n\tt",
        "test:\n\t$(foreach d,a b,t $d;)",
        "A = $(A) x\ntest:\n\tt $(A)",
        "A = x\nA += ; y\ntest:\n\tt $(A)",
        "test: MODE = new\ntest:\n\tt",
        "SHELL = ./each\ntest:\n\tt",
    ] {
        assert!(!make("make test", text).1, "{text}");
    }
    assert!(!make("make -i test", "test:\n\tt").1);
}

#[test]
fn the_status_of_a_failed_line_is_read_from_each_make_in_turn() {
    let exit = |programs: &[&str], code, text| {
        Launchers.inner_exit(&Failed::new(programs.iter().map(|&name| Command::new([name])).collect(), code, text))
    };
    let nested = "make[1]: *** [Makefile:4: unit] Error 1\nmake: *** [Makefile:2: test] Error 2\n";
    assert_eq!(exit(&["make", "make"], 2, nested), Some(Exit::Code(1)));
    assert_eq!(exit(&["make"], 2, nested), Some(Exit::Code(2)));
    assert_eq!(exit(&["make"], 2, "make: *** [test] Aborted (core dumped)"), Some(Exit::Signal(6)));
    assert_eq!(exit(&["yarn"], 1, "error Command failed with signal \"SIGSEGV\".\n"), Some(Exit::Signal(11)));
    assert_eq!([exit(&["make"], 1, nested), exit(&["npx"], 2, nested), exit(&["make"], 2, "")], [None; 3]);
}

#[test]
fn a_cache_is_switched_off_wherever_it_may_be_reached() {
    let names = |command, files| launch(command, files).env.into_iter().map(|edit| edit.name).collect::<Vec<_>>();
    assert_eq!(names("turbo run test --cache=local:rw", &[]), ["TURBO_FORCE"]);
    assert_eq!(names("./ci.py", &[("nx.json", "{}")]), ["NX_SKIP_NX_CACHE"]);
    assert!(names("./ci.py", &[]).is_empty());
}

#[test]
fn a_replay_is_told_from_a_run() {
    let replayed = |line| Launchers.replayed(&Input::log(line));
    assert!(replayed("api:test: cache hit, replaying logs 9ec21c3a") && replayed("Cached:    1 cached, 1 total"));
    assert!(replayed("> nx run api:test  [existing outputs match the cache, left as is]"));
    assert!(!replayed("api:test: cache bypass, force executing 9ec21c3a\nCached:    0 cached, 1 total"));
    assert!(!replayed("ok 1 counts a cache hit, then a miss"));
}
