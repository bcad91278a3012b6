//! One flake for each factor that cargo's runners allow.
#![cfg(test)]

mod order {
    use std::sync::atomic::{AtomicBool, Ordering};

    static DEBUG: AtomicBool = AtomicBool::new(false);

    #[test]
    fn a_victim() {
        assert!(!DEBUG.load(Ordering::SeqCst));
    }

    #[test]
    fn b_bystander() {
        assert_eq!("2".parse(), Ok(2));
    }

    #[test]
    fn c_polluter() {
        DEBUG.store(true, Ordering::SeqCst);
    }
}

/// nextest gives each test a process, so these can share only files.
mod files {
    #[test]
    fn a_victim() {
        assert!(!std::path::Path::new("debug.txt").exists());
    }

    #[test]
    fn b_polluter() {
        std::fs::write("debug.txt", "on").unwrap();
    }
}

mod planted {
    use std::{env, fs};

    fn output(program: &str, args: &[&str]) -> String {
        let printed = std::process::Command::new(program).args(args).output().unwrap().stdout;
        String::from_utf8(printed).unwrap().trim().to_owned()
    }

    #[test]
    fn repeat() {
        fs::File::create_new("export.csv").unwrap();
    }

    #[test]
    fn timezone() {
        assert_eq!(output("date", &["+%z"]), "+0000");
    }

    #[test]
    fn locale() {
        assert_eq!(output("printf", &["%.1f", "1"]), "1.0");
    }

    #[test]
    fn clock() {
        assert_ne!(output("date", &["+%m-%d"]), "02-29");
    }

    #[test]
    fn parallelism() {
        assert_eq!(output(&env::var("COUNT_COPIES").unwrap(), &["cargo"]), "1");
    }

    #[test]
    fn network() {
        std::net::TcpStream::connect(format!("127.0.0.1:{}", env::var("PORT").unwrap())).unwrap();
    }

    /// A pause ends with SIGCONT, which a machine that is merely slow never sends.
    #[test]
    fn cpu_load() {
        let script = "trap 'echo resumed' CONT; sleep 0.3";
        assert!(output("sh", &["-c", script]).is_empty());
    }
}

mod native {
    use std::time::Duration;
    use std::{env, fs, sync, thread};

    fn names() -> Vec<String> {
        fs::read_dir(".").unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
    }

    #[test]
    fn lists() {
        assert_eq!(names().iter().find(|name| name.starts_with("Cargo.")).unwrap(), "Cargo.lock");
    }

    #[test]
    fn counts() {
        assert_eq!(names().iter().filter(|name| name.starts_with("Cargo.")).count(), 2);
    }

    /// The worker is slow once for each time that the file `slow` is made.
    #[test]
    fn waits() {
        let is_slow = env::var("STATE").is_ok_and(|state| fs::remove_file(format!("{state}/slow")).is_ok());
        let (sender, receiver) = sync::mpsc::channel();
        thread::spawn(move || {
            thread::sleep(Duration::from_secs(is_slow.into()));
            sender.send(())
        });
        receiver.recv_timeout(Duration::from_millis(150)).unwrap();
    }
}
