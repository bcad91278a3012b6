//! Steers Gradle's test tasks through an init script.

use flakehost_plugin::drive::{Invocation, Project, Request, Unsupported, Want, remove_flags, remove_options};
use flakehost_plugin::patterns;

use crate::name;

pub const PROGRAMS: [&str; 2] = ["gradle", "gradlew"];

const SCRIPT: &str = "flakehost.init.gradle";

/// Gradle's options that take a value in the next word.
const TAKES_VALUE: &str = "-x -p -b -c -g -I -D -P --exclude-task --project-dir --build-file --settings-file --init-script \
    --gradle-user-home --console --max-workers --warning-mode --include-build --project-cache-dir --tests";

patterns! {
    /// Tasks that leave nothing outside the project: `check` or `:app:testDebugUnitTest`, but not `publish`
    STAYS_LOCAL = r"(?:^|:)(?:clean\w*|check|build|assemble|jacoco\w*|test\w*|\w+Tests?)$";
    /// `:app:integrationTest`
    TEST_TASK = r"(?:^|:)(?:test|\w+Test)$";
}

pub fn usual(project: &Project) -> &'static str {
    if project.has("gradlew") { "./gradlew test" } else { "gradle test" }
}

pub fn drive(request: &Request) -> Result<Invocation, Unsupported> {
    let mut command = request.command.clone();
    if command.argv.is_empty() && !command.sealed {
        command.argv = usual(&request.project).split(' ').map(String::from).collect();
    }
    let mut invocation = Invocation::new(&command.argv).fails_with([1]);
    invocation.uses_daemon = !command.has_flag(&["--no-daemon"]);
    let Some(at) = command.find(&PROGRAMS).filter(|_| !command.sealed) else {
        // No variable gives Gradle an init script.
        return invocation.unsteered(request, "Gradle can be steered only when the command is gradle itself");
    };
    let words = &command.argv[at..];
    let is_task =
        |at: &usize| !words[*at].starts_with('-') && !TAKES_VALUE.split(' ').any(|option| option == words[at - 1]);
    let tasks: Vec<&String> = (1..words.len()).filter(is_task).map(|at| &words[at]).collect();

    invocation.goes_on = !tasks.iter().all(|task| STAYS_LOCAL.is_match(task));

    let (mut filters, mut workers) = (None, None);
    for want in request.changes() {
        match want {
            Want::Sequence(tests) if tests.len() != 1 => return Err(Unsupported::want("Gradle", want)),
            Want::Only(tests) | Want::Sequence(tests) => {
                if !tasks.iter().all(|task| STAYS_LOCAL.is_match(task)) {
                    return Err(Unsupported::new("these Gradle tasks could publish a build after only a few tests"));
                }
                let each = tests.iter().map(|test| name::filters(test.as_str())).collect::<Option<Vec<_>>>();
                filters = Some(
                    each.ok_or_else(|| Unsupported::new("Gradle cannot select a class by its display name"))?.concat(),
                );
                remove_options(&mut invocation.argv, &["--tests"]);
            }
            Want::Workers(count) => workers = Some(count),
            _ => return Err(Unsupported::want("Gradle", want)),
        }
    }
    if request.for_people && workers.is_none() {
        match (&filters, &tasks[..]) {
            (None, _) => return Ok(invocation),
            (Some(filters), [task]) if TEST_TASK.is_match(task) => {
                let simple = filters.iter().filter(|filter| !filter.starts_with('*'));
                invocation.args(simple.flat_map(|filter| ["--tests", filter]));
                return Ok(invocation);
            }
            _ => {}
        }
    }
    // A filter holds only identifiers, `.`, `[` and `*`, so single quotes keep it text.
    let filters = filters.map_or("null".into(), |filters| format!("['{}']", filters.join("', '")));
    let workers = workers.map_or("null".into(), u32::to_string);
    let Request { no_retries, no_thresholds, .. } = request;
    let same_order = request.earlier_order().is_some();
    let plan = format!(
        "def plan = [filters: {filters}, workers: {workers}, noRetries: {no_retries}, noThresholds: {no_thresholds}, \
         sameOrder: {same_order}]"
    );
    invocation.files.insert(SCRIPT.into(), format!("{plan}\n{}", include_str!("init.gradle")));
    // The output shows neither that tests were left unrun nor, when it is quiet, which passed.
    let mut args = invocation.argv.split_off(at);
    remove_flags(&mut args, &["--fail-fast", "--continue", "-q", "--quiet", "-w", "--warn"]);
    invocation.args(args).args(["--continue", "--init-script", &request.scratch_path(SCRIPT)]);
    Ok(invocation)
}
