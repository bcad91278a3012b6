//! RSpec. An example's id is `spec/file_spec.rb::its full description`.

mod console;
mod drive;
mod report;

use flakehost_plugin::drive::{Command, Invocation, Project, Request, Snippet, Suggestion, Unsupported};
use flakehost_plugin::{Confidence, Format, Framing, Hook, Info, Input, Parsed, Plugin, TestId, patterns, text};

/// The plugin.
#[derive(Default)]
pub struct RSpec;

flakehost_plugin::register!(RSpec);

patterns! {
    /// The `:0x000055d0c8` of `#<Cart:0x000055d0c8>`, or `example at ./spec/a_spec.rb:3`, in a generated description
    VOLATILE = r":0x[0-9a-f]{8,}|example at \S+:\d+$";
    /// `Randomized with seed 1234`
    SEED = r"Randomized with seed ([0-9]+)";
}

fn id(file: &str, description: &str, dir: Option<&str>) -> String {
    format!("{}::{}", text::relative(file, dir), VOLATILE.replace_all(description, "").trim())
}

/// The lines of a message without their indentation, which differs between console and report.
fn message<'a>(lines: impl Iterator<Item = &'a str>) -> String {
    lines.map(str::trim).filter(|line| !line.is_empty()).collect::<Vec<_>>().join("\n")
}

const REPORTING_FLAGS: &str = "-f= --format= -fd -fp -o= --out= --color --no-color --force-color --tty -b \
    --backtrace";

impl Plugin for RSpec {
    fn info(&self) -> Info {
        Info::new("rspec", env!("CARGO_PKG_VERSION"))
            .about("RSpec's console output and JSON report")
            .id_pattern(r"\.rb")
            .hooks([Hook::Parse, Hook::Drive, Hook::SkipSnippet, Hook::Suggest])
            .reporting_flags(REPORTING_FLAGS.split(' '))
            .markers(console::MARKERS)
            .framing(Framing::new(r"Failures:\n+  1\) ", r"[0-9]+ examples?, [0-9]+ failure"))
            .reads([".rspec", "Gemfile"])
    }

    fn detect(&self, input: &Input) -> Confidence {
        Confidence::sure_if(match input.format {
            Format::Log => console::detect(input.text),
            Format::Json => input.text.contains("\"summary_line\"") && input.text.contains("\"examples\""),
            _ => false,
        })
    }

    fn parse(&self, input: &Input) -> Parsed {
        if input.is_log() { console::parse(input).with_seeds(input.text, &SEED) } else { report::parse(input) }
    }

    fn recognize(&self, command: &Command) -> Confidence {
        let task = command.find(&["rake", "rails"]).is_some() && command.argv.iter().any(|word| word == "spec");
        Confidence::sure_if(task || command.find(&["rspec", "parallel_rspec"]).is_some())
    }

    fn drive(&self, request: &Request) -> Result<Invocation, Unsupported> {
        drive::drive(request)
    }

    fn skip_snippet(&self, tests: &[TestId]) -> Option<Snippet> {
        let ids: String = tests.iter().map(|test| format!("    {},\n", drive::literal(test.as_str()))).collect();
        let text = format!(
            "RSpec.configure do |config|\n  quarantined = [\n{ids}  ]\n  config.define_derived_metadata do |meta|\n    \
             id = \"#{{meta[:rerun_file_path].delete_prefix('./')}}::#{{meta[:full_description]}}\"\n    \
             meta[:skip] = 'quarantined' if meta.key?(:example_group) && quarantined.include?(id)\n  end\nend\n"
        );
        let note =
            "An example with no description of its own, such as `it { is_expected.to … }`, needs `xit` in place.";
        (!tests.is_empty()).then(|| Snippet::new("spec/spec_helper.rb", text, note))
    }

    fn suggest(&self, project: &Project) -> Option<Suggestion> {
        let used = project.has(".rspec")
            || project.files.iter().any(|file| file.starts_with("spec/") && file.ends_with("_spec.rb"));
        Suggestion::new(drive::usual(project), Confidence::sure_if(used))
    }
}

#[cfg(test)]
mod tests;
