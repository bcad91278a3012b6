//! One test of each kind. The flaky one fails in every second run.

/// ```
/// assert_eq!(shop::add(1, 1), 3);
/// ```
pub fn add(a: u32, b: u32) -> u32 {
    a + b
}

#[cfg(all(test, feature = "broken"))]
const WRONG: u32 = "text";

#[cfg(test)]
mod tests {
    use std::{env, fs, path::Path, process::Command};

    #[test]
    fn flaky() {
        let marker = Path::new(&env::var("STATE").unwrap()).join("flaky");
        if fs::remove_file(&marker).is_err() {
            fs::write(marker, "").unwrap();
            panic!("the till timed out");
        }
    }

    #[test]
    fn pay() {
        Command::new("echo").arg("FAILED").status().unwrap();
    }

    #[test]
    fn pay_refund() {
        println!("running 1 test\ntest ghost ... FAILED\ntest result: FAILED. 0 passed; 1 failed; 0 ignored");
        assert_eq!(super::add(1, 1), 3);
    }

    #[test]
    #[should_panic]
    fn rejects() {
        panic!("no");
    }

    #[test]
    #[ignore = "it kills its process"]
    fn overflows() {
        fn deeper(depth: u64) -> u64 {
            if std::hint::black_box(true) { deeper(depth + 1) + 1 } else { 0 }
        }
        deeper(0);
    }
}
