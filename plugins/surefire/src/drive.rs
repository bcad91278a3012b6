//! Steers Surefire and Failsafe through Maven's user properties.

use flakehost_plugin::drive::{EnvMode, Invocation, Project, Request, Unsupported, Want};
use flakehost_plugin::{TestId, patterns};

use crate::name;

pub const PROGRAMS: [&str; 3] = ["mvn", "mvnw", "mvnd"];

/// Maven's options that take a value in the next word.
const TAKES_VALUE: &str = "-D -P -f -s -gs -t -gt -pl -rf -T -l -b --define --activate-profiles --file --settings \
    --global-settings --toolchains --projects --resume-from --threads --log-file --builder";

patterns! {
    /// Goals that leave nothing outside the project: `verify` or `jacoco:report`, but not `deploy`
    STAYS_LOCAL = r"^(?:clean|compile|test-compile|test|package|integration-test|verify|(?:surefire|failsafe|jacoco):.*)$";
    /// `<artifactId>maven-surefire-plugin</artifactId> <version>3.2.5`
    TAKES_A_SEED = r"maven-surefire-plugin</artifactId>\s*<version>3\.(?:[1-9]|0\.0<|0\.0-M[6-9])";
    /// `CartIT`, which Failsafe runs by default and Surefire does not
    INTEGRATION = r"^IT[A-Z]|IT(?:Case)?$";
    /// `addsTax`, but not a display name
    IDENTIFIER = r"^[\w$.]+$";
}

pub fn usual(project: &Project) -> &'static str {
    if project.has("mvnw") { "./mvnw test" } else { "mvn test" }
}

pub fn drive(request: &Request) -> Result<Invocation, Unsupported> {
    let mut command = request.command.clone();
    if command.argv.is_empty() && !command.sealed {
        command.argv = usual(&request.project).split(' ').map(String::from).collect();
    }
    let at = command.find(&PROGRAMS).filter(|_| !command.sealed);
    let words = command.argv.get(at.unwrap_or(usize::MAX)..).unwrap_or_default();
    let is_goal =
        |pair: &&[String]| !pair[1].starts_with('-') && !TAKES_VALUE.split(' ').any(|option| option == pair[0]);
    let goals: Vec<&str> = words.windows(2).filter(is_goal).map(|pair| pair[1].as_str()).collect();
    let stays_local = !goals.is_empty() && goals.iter().all(|goal| STAYS_LOCAL.is_match(goal));

    let mut properties = Vec::new();
    let for_both = |name: &str, value: &str| ["surefire", "failsafe"].map(|plugin| format!("{plugin}.{name}={value}"));
    let mut invocation = Invocation::new(&command.argv).fails_with([1]);
    invocation.uses_daemon = command.find(&["mvnd"]).is_some();
    if let Some(seed) = invocation.earlier_seed(request) {
        properties.extend(for_both("runOrder.random.seed", &seed.to_string()));
    }
    if request.earlier_order().is_some() && request.project.mentions("pom.xml", "failedfirst") {
        invocation.order_not_kept = Some("its order, since Surefire starts with the tests that failed".into());
    }
    for want in request.changes() {
        match want {
            Want::Only(tests) if stays_local => properties.extend(select(tests)),
            Want::Sequence(tests) if stays_local && tests.len() == 1 => properties.extend(select(tests)),
            Want::Only(_) => {
                return Err(Unsupported::new("these Maven goals could publish a build after only a few tests"));
            }
            Want::Shuffled(seed)
                if request.project.texts.get("pom.xml").is_some_and(|pom| TAKES_A_SEED.is_match(pom)) =>
            {
                properties.extend(for_both("runOrder", "random"));
                properties.extend(for_both("runOrder.random.seed", &seed.to_string()));
            }
            _ => return Err(Unsupported::want("Surefire", want)),
        }
    }
    if !request.for_people {
        properties.extend(for_both("reportFormat", "plain"));
        // Otherwise a unit test's failure keeps later modules and integration tests from running.
        if stays_local && (request.keep_going || request.gating || goals.contains(&"verify")) {
            properties.push("maven.test.failure.ignore=true".into());
            // Failed tests then exit 0, and any other code means that something else failed.
            invocation = invocation.fails_with([0]);
        }
    }
    if request.keep_going {
        properties.extend(for_both("skipAfterFailureCount", "0"));
    }
    if request.no_retries {
        properties.extend(for_both("rerunFailingTestsCount", "0"));
    }
    if request.no_thresholds {
        properties.push("jacoco.haltOnFailure=false".into());
    }

    let defines: Vec<String> = properties.iter().map(|property| format!("-D{property}")).collect();
    invocation.goes_on = !stays_local && !goals.is_empty();
    if at.is_none() {
        invocation.env("MAVEN_OPTS", EnvMode::AppendWords, defines.join(" "));
        return Ok(invocation);
    }
    let key = |word: &str| word.split('=').next().map(str::to_owned);
    invocation.argv.retain(|word| !defines.iter().any(|define| key(define) == key(word)));
    if !request.for_people {
        // A quiet build hides the passes.
        invocation.argv.retain(|word| word != "-q" && word != "--quiet");
    }
    invocation.args(defines);
    Ok(invocation)
}

fn select(tests: &[TestId]) -> Vec<String> {
    let is_integration = |test: &&TestId| {
        let class = name::simple(name::split(test.as_str()).0);
        INTEGRATION.is_match(class.split('$').next().unwrap_or(class))
    };
    let list = |tests: Vec<&TestId>| {
        let patterns: Vec<String> = tests.into_iter().map(pattern).collect();
        if patterns.is_empty() { "NoTestIsSelected".into() } else { patterns.join(",") }
    };
    let (integration, unit) = tests.iter().partition(is_integration);
    // Other modules hold none of the tests.
    let lenient = [
        "failIfNoTests",
        "surefire.failIfNoSpecifiedTests",
        "failsafe.failIfNoSpecifiedTests",
        "it.failIfNoSpecifiedTests",
    ];
    let selection = [format!("test={}", list(unit)), format!("it.test={}", list(integration))];
    selection.into_iter().chain(lenient.map(|name| format!("{name}=false"))).collect()
}

/// A row cannot be named safely, since `,`, `+` and `*` are the pattern's own, so all of a method's rows run.
fn pattern(test: &TestId) -> String {
    let (class, method) = name::split(test.as_str());
    match name::bare(method) {
        _ if !IDENTIFIER.is_match(class) => "*".into(),
        bare if !IDENTIFIER.is_match(bare) => class.into(),
        bare if bare == method => format!("{class}#{bare}"),
        bare => format!("{class}#{bare}+{bare}[*]"),
    }
}
