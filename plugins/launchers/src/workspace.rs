//! Commands that run a script in many packages, and the words that run it in just one.

use flakehost_plugin::drive::{EnvEdit, EnvMode, Project};
use flakehost_plugin::launch::{Launcher, Question, Script, Starts};
use flakehost_plugin::text;

use crate::package;

/// One launcher's options. Lists are words set apart by spaces, and an option that takes a value ends in `=`. With an
/// option that is not listed, the command is not narrowed to one package.
struct Options {
    /// They choose packages or say how to go through them.
    dropped: &'static str,
    /// They mean the same for one package.
    kept: &'static str,
}

const NPM: Options = Options {
    dropped: "-w= --workspace=",
    kept: "-ws --ws --workspaces --if-present --include-workspace-root -iwr --foreground-scripts",
};
const PNPM: Options = Options {
    dropped: "-r --recursive -F= --filter= --parallel --stream --sequential --aggregate-output --no-bail --bail \
        --workspace-concurrency= --include-workspace-root --no-sort --reporter=",
    kept: "--if-present",
};
const YARN: Options = Options {
    dropped: "-A --all -R --recursive -W --worktree -p --parallel -t --topological --topological-dev -v -vv --verbose \
        -i --interlaced -j= --jobs= --include= --exclude= --from= --since --no-private",
    kept: "",
};
const TURBO: Options = Options {
    dropped: "",
    kept: "--continue --force --only --parallel --concurrency= --no-cache --cache= --cache-dir= --no-daemon --daemon \
        --env-mode= --log-order= --ui= --summarize --color --no-color --affected -F= --filter=",
};
const NX: Options = Options {
    dropped: "--all -p= --projects= --exclude= --parallel --parallel= --base= --head= --output-style= --no-bail \
        --stream --concurrency= --scope= --ignore= --since",
    kept: "--skip-nx-cache --verbose",
};

/// A command, in parts.
#[derive(Default)]
struct Words {
    /// The options that are kept, with their values.
    kept: Vec<String>,
    /// The values of those that are dropped, by option.
    dropped: Vec<(String, String)>,
    /// The words that are no option.
    plain: Vec<String>,
    /// The indexes of the script's arguments.
    args: Vec<usize>,
}

/// `ends` says when the plain words so far have named the script, so that the rest are its arguments.
fn split(argv: &[String], options: &Options, ends: impl Fn(&[String]) -> bool) -> Option<Words> {
    let (mut words, mut at) = (Words::default(), 1);
    while let Some(word) = argv.get(at).filter(|_| !ends(&words.plain)) {
        at += 1;
        if word == "--" {
            break;
        }
        if !word.starts_with('-') {
            words.plain.push(word.clone());
            continue;
        }
        let (name, value) = word.split_once('=').map_or((&**word, None), |(name, value)| (name, Some(value)));
        let is_switch = |list: &str| value.is_none() && list.split_whitespace().any(|option| option == name);
        let takes_value = |list: &str| list.split_whitespace().any(|option| option.strip_suffix('=') == Some(name));
        // `-Apt` is `-A -p -t`.
        let is_cluster =
            name[1..].chars().all(|letter| options.dropped.split(' ').any(|it| it == format!("-{letter}")));
        if is_switch(options.kept) {
            words.kept.push(word.clone());
        } else if is_switch(options.dropped) || is_cluster {
            words.dropped.push((name.into(), String::new()));
        } else {
            let given = value.or(argv.get(at).map(String::as_str))?;
            at += usize::from(value.is_none());
            match (takes_value(options.kept), takes_value(options.dropped)) {
                (true, _) => words.kept.push(format!("{name}={given}")),
                (_, true) => words.dropped.push((name.into(), given.into())),
                _ => return None,
            }
        }
    }
    words.args = (at..argv.len()).collect();
    Some(words)
}

/// The scripts that a command runs in many packages, and its other parts.
struct Wide {
    scripts: Vec<String>,
    words: Words,
    /// The packages that it names.
    chosen: Vec<String>,
}

fn read(program: &str, argv: &[String]) -> Option<Wide> {
    let is_verb = |word: &String| ["run", "run-script", "recursive", "workspaces", "foreach"].contains(&word.as_str());
    let has_script = |plain: &[String]| plain.iter().any(|word| !is_verb(word));
    let is_one = argv.get(1).is_some_and(|word| word == "workspace");
    let mut words = match program {
        "npm" => split(argv, &NPM, |_| false)?,
        "pnpm" => split(argv, &PNPM, has_script)?,
        "yarn" => split(argv, &YARN, |plain| has_script(plain.get(if is_one { 2 } else { 0 }..).unwrap_or(&[])))?,
        "turbo" => split(argv, &TURBO, |_| false)?,
        "nx" | "lerna" => {
            let argv: Vec<String> = argv.iter().flat_map(|word| nx_targets(word)).collect();
            split(&argv, &NX, |_| false).filter(|words| words.args.is_empty())?
        }
        _ => return None,
    };
    let has = |names: &[&str]| {
        let options = words.kept.iter().chain(words.dropped.iter().map(|(name, _)| name)).chain(&words.plain);
        options.into_iter().any(|word| names.contains(&word.as_str()))
    };
    let is_wide = match program {
        "npm" => has(&["-w", "--workspace", "-ws", "--ws", "--workspaces"]),
        "pnpm" => has(&["-r", "--recursive", "recursive", "-F", "--filter"]),
        "yarn" => is_one || has(&["workspaces"]),
        _ => true,
    };
    let named = words.dropped.iter().filter(|(name, _)| ["-w", "--workspace"].contains(&name.as_str()));
    let mut chosen: Vec<String> = named.map(|(_, value)| value.clone()).collect();
    if is_one {
        chosen = words.plain.drain(..2.min(words.plain.len())).skip(1).collect();
    }
    let scripts = words.plain.iter().filter(|word| !is_verb(word));
    let scripts: Vec<String> = scripts.map(|word| if word == "t" { "test".into() } else { word.clone() }).collect();
    let is_known = scripts.len() == 1 || ["turbo", "nx"].contains(&program);
    (is_wide && is_known).then_some(Wide { scripts, words, chosen })
}

/// Nx's targets as plain words: `--targets=a,b` is `a b`.
fn nx_targets(word: &str) -> Vec<String> {
    match word.split_once('=').unwrap_or((word, "")) {
        ("run-many" | "affected", _) => Vec::new(),
        ("-t" | "--target" | "--targets", list) => list.split_terminator(',').map(String::from).collect(),
        _ => vec![word.into()],
    }
}

/// The package and the script of a command that names just one, as `yarn workspace web test` does.
pub fn only_package(program: &str, argv: &[String]) -> Option<(String, String)> {
    let Wide { scripts, chosen, .. } = read(program, argv)?;
    let ([package], [script]) = (&chosen[..], &scripts[..]) else { return None };
    Some((package.clone(), script.clone()))
}

pub fn launch(question: &Question) -> Option<Launcher> {
    let wide = read(question.program(), &question.command.argv)?;
    if let Some(script) = one_package(question, &wide) {
        let is_seen = !script.text.is_empty();
        let mut launcher = Launcher::new(Starts::Script(script));
        launcher.transparent = is_seen;
        return Some(launcher);
    }
    let mut launcher = Launcher::new(Starts::Tasks);
    // Any other task, such as `deploy`, may count on a failure to stop it.
    if matches!(&wide.scripts[..], [only] if only.starts_with("test")) {
        let has = |word: &str| question.command.argv.iter().any(|given| given == word);
        match question.program() {
            "turbo" if !has("--continue") && !has("--") => launcher.keep_going = vec!["--continue".into()],
            "pnpm" => launcher.env = vec![EnvEdit::new("npm_config_bail", EnvMode::Set, "false")],
            _ => {}
        }
    }
    Some(launcher)
}

fn one_package(question: &Question, Wide { scripts, words, .. }: &Wide) -> Option<Script> {
    let (task, argv) = (question.task.as_ref()?, &question.command.argv);
    let package = task.package.as_ref()?;
    let wanted = |script: &&String| **script == task.name || (task.name.is_empty() && script.starts_with("test"));
    let name = scripts.iter().find(wanted).or(scripts.first().filter(|_| task.name.is_empty()))?;
    let folder = text::relative(&package.dir, Some(&question.project.dir));
    let own = |word: &&str| (*word).to_owned();
    let spell = |rest: &[&str]| std::iter::once(argv[0].clone()).chain(rest.iter().map(own)).collect::<Vec<_>>();

    if ["nx", "lerna"].contains(&question.program()) {
        // A project's own settings can replace its script, and Nx loses the quotes of arguments and the exit code.
        let mut script = Script::default();
        (script.dir, script.is_fixed) = (Some(package.dir.clone()), true);
        script.launcher = match question.program() {
            "nx" => spell(&["run", &format!("{}:{name}", name_of(package)?)]),
            _ => spell(&["run", name, &format!("--scope={}", name_of(package)?)]),
        };
        return Some(script);
    }
    let mut script = package::script(&package::manifest(package)?, name)?;
    (script.dir, script.args) = (Some(package.dir.clone()), words.args.clone());
    let given = &argv[..words.args.first().map_or(argv.len(), |&first| first - usize::from(argv[first - 1] == "--"))];
    // Words that are only added pass through a script of the root's.
    let added = |rest: &[&str]| given.iter().cloned().chain(rest.iter().map(own)).collect();
    match question.program() {
        "npm" => {
            let choice = format!("--workspace={folder}");
            let is_open = words.dropped.is_empty() && !words.kept.iter().any(|it| it.contains("root") || it == "-iwr");
            script.launcher = if is_open { added(&[&choice]) } else { spell(&["run", name, &choice]) };
            (script.separator, script.exec) = (Some("--".into()), spell(&["exec", &choice, "-c"]));
        }
        "pnpm" => {
            let choice = format!("--filter=./{folder}");
            (script.launcher, script.exec) = (spell(&[&choice, "run", name]), spell(&[&choice, "exec", "sh", "-c"]));
        }
        "yarn" => script.launcher = spell(&["workspace", &name_of(package)?, "run", name]),
        _ => {
            let chooses = |word: &&String| ["-F", "--filter", "--affected"].iter().any(|it| word.starts_with(it));
            let (choice, kept) = (format!("--filter=./{folder}"), words.kept.iter().filter(|word| !chooses(word)));
            let is_open = scripts.len() == 1 && !words.kept.iter().any(|word| chooses(&word));
            script.launcher = match is_open {
                true => added(&[&choice]),
                false => spell(&["run", name, &choice]).into_iter().chain(kept.cloned()).collect(),
            };
            // Turborepo gives the arguments to every task, those that this one depends on too.
            let more = ["--only", "--force"].into_iter().filter(|word| !words.kept.iter().any(|kept| kept == word));
            script.launcher.extend(more.map(String::from));
            (script.separator, script.is_isolated) = (Some("--".into()), true);
        }
    }
    Some(script)
}

/// What launchers call a package.
pub fn name_of(package: &Project) -> Option<String> {
    names(package).next()
}

pub fn names(package: &Project) -> impl Iterator<Item = String> {
    ["project.json", "package.json"].into_iter().filter_map(|file| {
        let manifest: serde_json::Value = serde_json::from_str(package.texts.get(file)?).ok()?;
        manifest["name"].as_str().map(String::from)
    })
}
