//! Looks at the processes of a run while they live. This needs Linux's `/proc`; elsewhere none is seen.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// A quick command would be over between two ordinary samples, so its first moments are sampled closely.
const CLOSE_WATCH: Duration = Duration::from_millis(30);
const CLOSE_INTERVAL: Duration = Duration::from_micros(100);

/// One program, as a process was seen to run it. A process that calls `exec` becomes another.
#[derive(Debug, Clone, Default)]
pub struct Program {
    pub pid: u32,
    /// The index of the program that started it, or that its process ran before.
    pub parent: Option<usize>,
    pub argv: Vec<String>,
    pub dir: PathBuf,
    /// The variables that it was started with. None if they may not be read.
    pub env: Option<HashMap<String, String>>,
    pub network: Option<PathBuf>,
    /// Whether a preloaded library can stand between it and the system.
    pub takes_preloads: bool,
    pub samples: u32,
    /// The samples in which it held a socket or a named pipe, through which work can go to another program.
    pub connected_samples: u32,
    /// The address of its stack, which only `exec` changes.
    stack: u64,
}

#[derive(Default)]
pub struct Sampler {
    pub programs: Vec<Program>,
    /// The command's own process, which leads its group.
    pub leader: Option<u32>,
    latest: HashMap<u32, usize>,
    /// Whether the leader is yet to be let go from [`Self::HOLD`].
    is_holding: bool,
}

impl Sampler {
    /// A wrapper for a command that would be over before it is seen. It waits for the sampler, and then yields to it.
    pub const HOLD: [&str; 7] = ["sh", "-c", r#"kill -STOP $$; exec "$@""#, "held", "nice", "-n", "10"];

    /// `is_holding` says that the command is wrapped in [`Self::HOLD`].
    pub fn new(is_holding: bool) -> Self {
        Self { is_holding, ..Self::default() }
    }

    /// Whether this system shows a process's children.
    pub fn is_supported() -> bool {
        Path::new("/proc/thread-self/children").exists()
    }

    /// Looks at the leader and its descendants. With `may_block`, the first call goes on looking for a moment.
    pub fn sample(&mut self, leader: u32, may_block: bool) {
        if self.is_holding {
            if !Stat::read(Path::new(&format!("/proc/{leader}"))).is_some_and(|stat| stat.is_stopped) {
                return;
            }
            self.is_holding = false;
            #[cfg(unix)]
            let _ = nix::sys::signal::kill(nix::unistd::Pid::from_raw(leader.cast_signed()), nix::sys::signal::SIGCONT);
        }
        let (is_first, began) = (self.leader.replace(leader).is_none(), Instant::now());
        while self.visit(leader, None) && is_first && may_block && began.elapsed() < CLOSE_WATCH {
            std::thread::sleep(CLOSE_INTERVAL);
        }
    }

    /// Returns whether the process is alive.
    fn visit(&mut self, pid: u32, parent: Option<usize>) -> bool {
        let folder = PathBuf::from(format!("/proc/{pid}"));
        let Some(stat) = Stat::read(&folder) else { return false };
        let known = self.latest.get(&pid).copied();
        if known.is_none_or(|known| self.programs[known].stack != stat.stack) {
            let program = match parent.map(|parent| &self.programs[parent]) {
                // A fork that has not called `exec` has its parent's program.
                Some(parent) if known.is_none() && parent.stack == stat.stack => Some(parent.clone()),
                _ => Program::read(&folder, &stat),
            };
            if let Some(program) = program {
                self.latest.insert(pid, self.programs.len());
                self.programs.push(Program {
                    pid,
                    parent: known.or(parent),
                    samples: 0,
                    connected_samples: 0,
                    ..program
                });
            }
        }
        let own = self.latest.get(&pid).copied();
        if let Some(program) = own.map(|own| &mut self.programs[own]) {
            program.samples += 1;
            program.connected_samples += u32::from(is_connected(&folder));
        }
        children(pid).into_iter().for_each(|child| _ = self.visit(child, own.or(parent)));
        true
    }
}

impl Program {
    /// None while the process is in the middle of `exec`, or is ending.
    fn read(folder: &Path, stat: &Stat) -> Option<Self> {
        let words = |bytes: Vec<u8>| -> Vec<String> {
            String::from_utf8_lossy(&bytes).split_terminator('\0').map(String::from).collect()
        };
        let argv = words(fs::read(folder.join("cmdline")).ok()?);
        let env = match fs::read(folder.join("environ")) {
            Ok(bytes) if stat.has_environment => {
                let pair = |entry: &String| entry.split_once('=').map(|(name, value)| (name.into(), value.into()));
                Some(words(bytes).iter().filter_map(pair).collect())
            }
            Err(error) if error.kind() == ErrorKind::PermissionDenied => None,
            _ => return None,
        };
        let program = Self {
            dir: fs::read_link(folder.join("cwd")).unwrap_or_default(),
            network: fs::read_link(folder.join("ns/net")).ok(),
            takes_preloads: takes_preloads(&folder.join("exe")),
            stack: stat.stack,
            argv,
            env,
            ..Self::default()
        };
        Stat::read(folder).filter(|now| now.stack == stat.stack && !program.argv.is_empty()).map(|_| program)
    }
}

struct Stat {
    stack: u64,
    has_environment: bool,
    is_stopped: bool,
}

impl Stat {
    /// None once the process has exited. The fields are those of proc_pid_stat(5), from the third.
    fn read(folder: &Path) -> Option<Self> {
        let bytes = fs::read(folder.join("stat")).ok()?;
        let line = String::from_utf8_lossy(&bytes);
        let fields: Vec<&str> = line.rsplit_once(") ")?.1.split_whitespace().collect();
        let field = |number: usize| fields.get(number - 3).copied();
        let stack = field(28)?.parse().ok()?;
        let (has_environment, is_stopped) = (field(51)? != "0", field(3)? == "T");
        (!matches!(field(3)?, "Z" | "X")).then_some(Self { stack, has_environment, is_stopped })
    }
}

/// The processes that any thread of this one has started.
pub fn children(pid: u32) -> Vec<u32> {
    let tasks = entries(Path::new(&format!("/proc/{pid}/task")));
    let lists: Vec<String> = tasks.filter_map(|task| fs::read_to_string(task.join("children")).ok()).collect();
    lists.iter().flat_map(|list| list.split_whitespace()).flat_map(str::parse).collect()
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

fn is_connected(folder: &Path) -> bool {
    let is_standard = |fd: &PathBuf| ["0", "1", "2"].iter().any(|number| fd.ends_with(number));
    let is_channel = |fd: PathBuf| {
        let is_named_pipe =
            |target: &Path| target.is_absolute() && fd.metadata().is_ok_and(|meta| is_fifo(meta.file_type()));
        fs::read_link(&fd).is_ok_and(|target| target.to_string_lossy().starts_with("socket:") || is_named_pipe(&target))
    };
    entries(&folder.join("fd")).filter(|fd| !is_standard(fd)).any(is_channel)
}

#[cfg(unix)]
fn is_fifo(kind: fs::FileType) -> bool {
    std::os::unix::fs::FileTypeExt::is_fifo(&kind)
}

#[cfg(not(unix))]
fn is_fifo(_kind: fs::FileType) -> bool {
    false
}

/// The start of an executable names its dynamic loader, if it has one. Go's also has a note there; its programs call the
/// kernel directly, even when they are linked dynamically.
fn takes_preloads(executable: &Path) -> bool {
    let mut head = Vec::new();
    let is_read = File::open(executable).and_then(|file| file.take(8 << 10).read_to_end(&mut head)).is_ok();
    let has = |bytes: &[u8]| head.windows(bytes.len()).any(|window| window == bytes);
    !is_read || (has(b"/ld") && !has(b"\x04\0\0\0Go\0\0"))
}
