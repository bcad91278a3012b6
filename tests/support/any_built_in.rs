//! A library that becomes whichever built-in its setting `be` names, so that one build can stand for each of them.

use flakehost as _;
use flakehost_plugin::drive::{Command, Invocation, Project, Request, Snippet, Suggestion, Unsupported};
use flakehost_plugin::{
    Cause, Confidence, Failure, Info, Input, Parsed, Plugin, Registration, Settings, TestId, launch, reach,
};

struct AnyBuiltIn(Box<dyn Plugin>);

flakehost_plugin::export!(AnyBuiltIn);

impl Default for AnyBuiltIn {
    fn default() -> Self {
        Self(Registration::all().next().expect("there are built-ins"))
    }
}

impl Plugin for AnyBuiltIn {
    fn info(&self) -> Info {
        self.0.info()
    }

    fn configure(&mut self, settings: &Settings) -> Result<(), String> {
        self.0 = Registration::all().find(|plugin| settings["be"] == plugin.info().name).ok_or("no such built-in")?;
        Ok(())
    }

    fn detect(&self, input: &Input) -> Confidence {
        self.0.detect(input)
    }

    fn parse(&self, input: &Input) -> Parsed {
        self.0.parse(input)
    }

    fn classify(&self, failure: &Failure) -> Option<Cause> {
        self.0.classify(failure)
    }

    fn recognize(&self, command: &Command) -> Confidence {
        self.0.recognize(command)
    }

    fn drive(&self, request: &Request) -> Result<Invocation, Unsupported> {
        self.0.drive(request)
    }

    fn skip_snippet(&self, tests: &[TestId]) -> Option<Snippet> {
        self.0.skip_snippet(tests)
    }

    fn suggest(&self, project: &Project) -> Option<Suggestion> {
        self.0.suggest(project)
    }

    fn reach(&self, question: &reach::Question) -> Result<reach::Answer, Unsupported> {
        self.0.reach(question)
    }

    fn launch(&self, question: &launch::Question) -> launch::Launcher {
        self.0.launch(question)
    }

    fn inner_exit(&self, failed: &launch::Failed) -> Option<launch::Exit> {
        self.0.inner_exit(failed)
    }

    fn replayed(&self, input: &Input) -> bool {
        self.0.replayed(input)
    }
}
