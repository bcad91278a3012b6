//! Reads the forms that show titles in place of method names: testdox, Pest and `artisan test`.

use flakehost_plugin::{Attempt, Outcome, Results, patterns, text};

use crate::ids;

patterns! {
    /// Pest's `   FAIL  Tests\Feature\CartTest - 1 todo`, or testdox's `Cart (Shop\Cart)`
    CLASS = r"^ +(?:PASS|FAIL|WARN|RISK|TODO|DEPR|NOTI)\w?  ([\w\\]+)(?: - \d+ \w+.*| +[\d.]+ ?m?s)?$|^\S.* \(([\w\\]+)\)$";
    /// `  ⨯ adds tax      0.37s` or ` ✔ Adds  1.2 ms`
    TITLE = r"^ {1,2}([✓✔⨯✘↩☢∅⚠↓]|\[[x ]\]) (.+?)(?: +[\d.]+ ?m?s)?$";
    /// `   FAILED  Tests\Feature\CartTest > adds t…   QueryException`, or `  • Tests\CartTest > adds tax`
    DETAILS = r"^ +(?:FAILED  |• )([\w\\]+(?: > .*?)?)…?(?: {2,}[\w\\]+)?$";
}

pub fn read(run: &str, results: &mut Results) {
    let (mut class, mut previous) = ("", "");
    let mut unexplained = std::collections::VecDeque::new();
    for (at, line) in text::lines(run) {
        let line = line.trim_end();
        let below = || run[at..].lines().skip(1).map(str::trim).take(100);
        if let Some((_, [mark, title])) = TITLE.captures(line).map(|found| found.extract()) {
            // Testdox heads a class that has no namespace with its bare title.
            if previous.starts_with(char::is_alphabetic) && !CLASS.is_match(previous) {
                class = previous;
            }
            let id = [class, ids::TITLE, title].concat();
            let attempt = match mark {
                "✓" | "✔" | "⚠" | "[x]" => Outcome::Passed.into(),
                "⨯" | "✘" => {
                    let boxed = below().map_while(|line| line.strip_prefix(['│', '┐', '├', '┊', '╵']));
                    unexplained.push_back(id.clone());
                    Attempt::new(Outcome::Failed, &ids::message(boxed.map(str::trim)))
                }
                _ => Outcome::Skipped.into(),
            };
            if !class.is_empty() {
                results.record(id, attempt).named(title);
            }
        } else if let Some(details) = DETAILS.captures(line) {
            // The heading is cut to the terminal's width; details come in the order of the failures.
            let id =
                unexplained.pop_front_if(|id| id.starts_with(&details[1])).unwrap_or_else(|| details[1].to_owned());
            let body = below().take_while(|line| !line.starts_with("at ") && !line.starts_with(['─', '#']));
            results.record(id, Attempt::new(Outcome::Failed, &ids::message(body)));
        } else if let Some((_, [name])) = CLASS.captures(line).map(|found| found.extract()) {
            class = name;
        }
        previous = line;
    }
}
