//! Planted tests.

use std::io::Write;
use std::{env, fs};

/// Counts a test's attempts, and does what the letter in `$PLAN_<key>` says.
pub fn act(key: &str) {
    let path = format!("{}/{key}", env::var("STATE").unwrap());
    let mut counter = fs::File::options().create(true).append(true).open(path).unwrap();
    counter.write_all(b".").unwrap();
    let plan = env::var(format!("PLAN_{key}")).unwrap_or("P".into());
    match plan.chars().take(counter.metadata().unwrap().len() as usize).last() {
        Some('T') => panic!("no reply in {} ms", std::process::id()),
        Some('N') => panic!("no such name"),
        Some('K') => std::process::abort(),
        _ => {}
    }
}

#[cfg(test)]
mod größe {
    #[test]
    fn pay() {
        crate::act("pay");
    }

    #[test]
    fn pay_more() {
        crate::act("more");
    }

    #[test]
    fn ship() {
        crate::act("ship");
    }
}
