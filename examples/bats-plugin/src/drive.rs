//! Turns the user's bats command into one that runs the tests that flakehost wants.

use flakehost_plugin::drive::{Invocation, Request, Unsupported, Want, remove_options};

pub fn drive(request: &Request) -> Result<Invocation, Unsupported> {
    let command = &request.command;
    if command.sealed {
        // No variable selects bats' tests, so a command inside a Makefile can only be run as it is.
        let refusal = request.wants.first().map(|want| Unsupported::want("bats behind a wrapper", want));
        return refusal.map_or(Ok(Invocation::new(&command.argv)), Err);
    }
    let mut run =
        if command.argv.is_empty() { Invocation::new(["bats", "test"]) } else { Invocation::new(&command.argv) };
    for want in &request.wants {
        match want {
            Want::Only(tests) => {
                let titles: Vec<String> = tests.iter().map(|test| escape(test.as_str())).collect();
                remove_options(&mut run.argv, &["-f", "--filter"]);
                run.args(["--filter".to_owned(), format!("^({})$", titles.join("|"))]);
            }
            other => return Err(Unsupported::want("bats", other)),
        }
    }
    if !request.for_people {
        // The times tell a green run of bats from any other TAP.
        run.args(["--timing"]);
    }
    Ok(run)
}

/// A POSIX extended regular expression that matches only this text.
fn escape(text: &str) -> String {
    text.chars().flat_map(|c| r"\.[](){}*+?|^$".contains(c).then_some('\\').into_iter().chain([c])).collect()
}

#[cfg(test)]
mod tests {
    use flakehost_plugin::drive::Command;

    use super::*;

    #[test]
    fn replaces_the_users_filter_and_refuses_what_bats_cannot_do() {
        let request = |want| Request::new(Command::new(["bats", "-f", "cart", "-r", "test"]), vec![want]);
        let only = Want::Only(vec!["adds (twice)".into(), "pays".into()]);
        let expected = ["bats", "-r", "test", "--filter", r"^(adds \(twice\)|pays)$", "--timing"];
        assert_eq!(drive(&request(only)).unwrap().argv, expected);
        assert_eq!(drive(&request(Want::Shuffled(1))).unwrap_err().reason, "bats cannot shuffle tests");
    }
}
