//! A small shop, with two tests that are flaky for real reasons and one that is not.

use std::collections::HashSet;
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::{Duration, SystemTime};

/// Each tag once.
pub fn unique<'a>(tags: &[&'a str]) -> Vec<&'a str> {
    tags.iter().copied().collect::<HashSet<_>>().into_iter().collect()
}

/// Looks a price up in the background, which takes up to 40 ms.
pub fn fetch_price() -> Receiver<u32> {
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        let micros = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().subsec_micros();
        thread::sleep(Duration::from_millis((micros % 40).into()));
        sender.send(250)
    });
    receiver
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn drops_repeats() {
        assert_eq!(unique(&["new", "sale", "new"]).len(), 2);
    }

    /// A hash set has no order.
    #[test]
    fn lists_tags() {
        assert_eq!(unique(&["new", "sale", "new"]), ["new", "sale"]);
    }

    /// The wait is shorter than the slowest look-up.
    #[test]
    fn fetches_price() {
        let price = fetch_price().recv_timeout(Duration::from_millis(30)).expect("timed out waiting for the price");
        assert_eq!(price, 250);
    }
}
