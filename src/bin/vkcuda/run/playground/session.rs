//! Keeps a session going after its process has been lost to a kernel.
//!
//! CUDA cannot be regained after a fault, nothing ends an endless kernel, and on the CPU back end a bad address ends the
//! process. So the process that the user started opens no device. It starts another that has the window, and replaces
//! that one when it is lost. The two share a file that says where the session stands.

use std::{
    env,
    fs::File,
    io::{BufReader, Seek},
    os::{
        fd::AsRawFd,
        unix::{
            fs::FileExt,
            process::{CommandExt, ExitStatusExt},
        },
    },
    path::PathBuf,
    process::{self, Command, ExitStatus},
    sync::atomic::{AtomicBool, Ordering},
    thread,
    time::Duration,
};

use anyhow::{Context, Result, bail};
use rustix::{
    io::{FdFlags, fcntl_setfd},
    process::{Pid, Signal, kill_process, set_parent_process_death_signal},
};
use serde::{Deserialize, Serialize};
use signal_hook::low_level;

use crate::{
    console, interrupt,
    run::{demo::Parameter, input},
};

/// Names the shared file. Both processes are the same program, so its contents need no version.
const VARIABLE: &str = "VKCUDA_SESSION";
/// The status with which the window's process asks to be replaced.
const REPLACE: i32 = 75;
const LOOK_PERIOD: Duration = Duration::from_millis(20);
const FAULTS: [Signal; 6] = [Signal::SEGV, Signal::BUS, Signal::ILL, Signal::FPE, Signal::ABORT, Signal::TRAP];

#[derive(Default, Serialize, Deserialize)]
pub struct State {
    /// The fingerprint of the sources whose kernels have been launched.
    pub running: Option<u64>,
    /// Why the process before was lost, and what it was running.
    pub lost: Option<(String, u64)>,
    pub size: Option<[u32; 2]>,
    pub position: Option<[i32; 2]>,
    pub is_fullscreen: bool,
    pub parameters: Vec<Parameter>,
    /// For each input that came from a pipe, a copy that can be read again.
    pub copies: Vec<Option<PathBuf>>,
}

pub struct Session {
    file: File,
    pub state: State,
}

impl Session {
    /// The session whose window this process is to open, if it was started for one.
    pub fn join() -> Result<Option<Self>> {
        let Some(path) = env::var_os(VARIABLE) else { return Ok(None) };
        set_parent_process_death_signal(Some(Signal::TERM))?;
        // It was started under the name "exe".
        rustix::thread::set_name(c"vkcuda")?;
        let file = File::options().read(true).write(true).open(path);
        Self::read(file.with_context(|| format!("cannot open the file in {VARIABLE}"))?).map(Some)
    }

    fn read(mut file: File) -> Result<Self> {
        file.rewind()?;
        // What follows the value is left over from a longer one.
        let state = State::deserialize(&mut serde_json::Deserializer::from_reader(BufReader::new(&file)))?;
        Ok(Self { file, state })
    }

    /// It is one write, so that a fault cannot leave half of it.
    pub fn save(&self) -> Result<()> {
        self.file.write_all_at(&serde_json::to_vec(&self.state)?, 0).context("cannot save the session's state")
    }

    /// Ends this process at once, because closing its device would wait for the kernel. Another takes over.
    pub fn hand_over(&mut self, cause: String) -> anyhow::Error {
        self.state.lost = self.state.running.take().map(|running| (cause, running));
        self.save().map_or_else(|error| error, |()| low_level::exit(REPLACE))
    }
}

/// Runs the same command in further processes, until one of them ends the session.
pub fn supervise(inputs: &[PathBuf], stop: &AtomicBool) -> Result<()> {
    let copies = inputs.iter().map(|path| input::copy_if_pipe(path)).collect::<Result<Vec<_>>>()?;
    let paths = copies.iter().map(|copy| copy.as_ref().map(inherited).transpose()).collect::<Result<_>>()?;
    let file = tempfile::tempfile().context("cannot make a temporary file")?;
    let mut session = Session { file, state: State { copies: paths, ..State::default() } };
    loop {
        session.save()?;
        let status = run_window(&session.file, stop)?;
        session = Session::read(session.file)?;
        let is_fault = FAULTS.iter().any(|fault| status.signal() == Some(fault.as_raw()));
        match (status.code(), session.state.running.take()) {
            _ if stop.load(Ordering::Acquire) => return Ok(()),
            (Some(REPLACE), _) => {}
            (Some(code), _) => process::exit(code),
            (None, Some(running)) if is_fault => {
                let cause =
                    anyhow::anyhow!("a kernel crashed with {status}\nremedy: look for an index that is out of range");
                session.state.lost = Some((console::report(&cause), running));
            }
            (None, _) => bail!("the window's process ended with {status}"),
        }
    }
}

/// Lets the processes that this one starts open a file that has no name.
fn inherited(file: &File) -> Result<PathBuf> {
    fcntl_setfd(file, FdFlags::empty())?;
    Ok(format!("/proc/self/fd/{}", file.as_raw_fd()).into())
}

fn run_window(shared: &File, stop: &AtomicBool) -> Result<ExitStatus> {
    // This very program, even if it has been rebuilt or reinstalled since.
    let (mut command, mut arguments) = (Command::new("/proc/self/exe"), env::args_os());
    command.arg0(arguments.next().unwrap_or_default()).args(arguments).env(VARIABLE, inherited(shared)?);
    let (mut child, mut is_told) = (command.spawn().context("cannot start the window's process")?, false);
    // It has its own time to stop.
    interrupt::shielded(|| {
        loop {
            if let Some(status) = child.try_wait()? {
                return Ok(status);
            }
            if stop.load(Ordering::Acquire) && !std::mem::replace(&mut is_told, true) {
                kill_process(Pid::from_child(&child), Signal::TERM)?;
            }
            thread::sleep(LOOK_PERIOD);
        }
    })
}
