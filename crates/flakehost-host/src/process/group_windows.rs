//! A command and its descendants on Windows: a job object.

use std::io;
use std::process::{Command, ExitStatus};

use process_wrap::std::{ChildWrapper, CommandWrap, JobObject};

/// Windows has no signal that asks a process to end, so a job is killed at once.
pub const END_SIGNAL: i32 = 9;

pub struct Group(Box<dyn ChildWrapper>);

impl Group {
    pub fn spawn(command: Command, _output: &io::PipeReader) -> io::Result<Self> {
        CommandWrap::from(command).wrap(JobObject).spawn().map(Self)
    }

    pub fn id(&self) -> u32 {
        self.0.id()
    }

    /// The status of the command itself, once it has exited.
    pub fn try_wait(&mut self) -> io::Result<Option<ExitStatus>> {
        self.0.inner_mut().try_wait()
    }

    /// Kills the job. No process can leave one, so there is nothing to warn of.
    pub fn end(mut self, _has_exited: bool, _pause: &mut dyn FnMut()) -> Vec<String> {
        _ = self.0.start_kill();
        _ = self.0.inner_mut().wait();
        Vec::new()
    }
}
