//! The crate's errors as Python's exceptions, and waits that Ctrl-C ends.

use std::{
    error::Error as _,
    thread,
    time::{Duration, Instant},
};

use pyo3::{exceptions::PyValueError, ffi, prelude::*};
use vkcuda::ErrorKind;

/// A wait yields for this long before it sleeps, because the shortest sleep is about as long as a frame.
const SPIN: Duration = Duration::from_millis(1);
const PAUSE: Duration = Duration::from_micros(200);
const SIGNAL_PERIOD: Duration = Duration::from_millis(20);

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// It can be made without the GIL.
#[derive(Debug)]
pub enum Error {
    /// The name of a class in `vkcuda.errors`, the message and the remedy.
    Own(&'static str, String, Option<String>),
    Python(PyErr),
}

impl Error {
    pub fn new(class: &'static str, message: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self::Own(class, message.into(), Some(remedy.into()))
    }

    pub fn invalid(message: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self::new("InvalidInputError", message, remedy)
    }
}

impl From<vkcuda::Error> for Error {
    fn from(error: vkcuda::Error) -> Self {
        if let Some(raised) = error.source().and_then(|source| source.downcast_ref::<PyErr>()) {
            return Self::Python(Python::attach(|py| raised.clone_ref(py)));
        }
        let class = match error.kind() {
            ErrorKind::Missing | ErrorKind::NoDevice => "UnavailableError",
            ErrorKind::Unsupported => "UnsupportedError",
            ErrorKind::InvalidInput => "InvalidInputError",
            ErrorKind::Compile => "CompileError",
            ErrorKind::OutOfMemory => "OutOfMemoryError",
            ErrorKind::ComputeLost | ErrorKind::VulkanLost => "DeviceLostError",
            ErrorKind::Timeout => "WaitTimeoutError",
            ErrorKind::Window => "WindowError",
            _ => "Error",
        };
        // The crate's remedy for a loss is one that only Rust can follow.
        let remedy = if class == "DeviceLostError" { Some("start Python again") } else { error.remedy() };
        Self::Own(class, error.message().into(), remedy.map(Into::into))
    }
}

impl From<PyErr> for Error {
    fn from(error: PyErr) -> Self {
        Self::Python(error)
    }
}

impl From<Error> for PyErr {
    fn from(error: Error) -> Self {
        match error {
            Error::Python(error) => error,
            Error::Own(class, message, remedy) => Python::attach(|py| {
                let made = py.import("vkcuda.errors").and_then(|errors| errors.call_method1(class, (&message, remedy)));
                made.map_or_else(|_| PyValueError::new_err(message), PyErr::from_value)
            }),
        }
    }
}

/// Runs Python's signal handlers, from a thread that has released the GIL.
pub fn check_signals() -> PyResult<()> {
    Python::try_attach(|py| py.check_signals()).unwrap_or(Ok(()))
}

/// Asks until the answer is yes or a signal handler raises. The caller has released the GIL.
pub fn wait_until(mut is_done: impl FnMut() -> Result<bool>) -> Result<()> {
    let start = Instant::now();
    let mut checked = start;
    while !is_done()? {
        if start.elapsed() < SPIN {
            thread::yield_now();
            continue;
        }
        thread::sleep(PAUSE);
        if checked.elapsed() >= SIGNAL_PERIOD {
            check_signals()?;
            checked = Instant::now();
        }
    }
    Ok(())
}

/// Waits for a read from the device, and gives its bytes.
pub fn finish_read(py: Python<'_>, start: impl Send + FnOnce() -> Result<vkcuda::Readback>) -> Result<Py<PyAny>> {
    let mut readback = py.detach(|| {
        let mut readback = start()?;
        wait_until(|| Ok(readback.is_ready()?)).map(|()| readback)
    })?;
    Ok(pyo3::types::PyByteArray::new(py, readback.wait()?).into_any().unbind())
}

/// Does `work` with the GIL released, from a destructor, which may or may not have it. No lock may be held.
pub fn without_gil(work: impl Send + FnOnce()) {
    // SAFETY: it may be called at any time.
    if unsafe { ffi::Py_IsInitialized() } == 0 {
        return work();
    }
    // Python is asked, and not PyO3, which does not notice that PyTorch releases the GIL before it calls a deleter.
    // SAFETY: the interpreter is running, and the thread has the GIL from the first call to the last.
    unsafe {
        let state = ffi::PyGILState_Ensure();
        Python::assume_attached().detach(work);
        ffi::PyGILState_Release(state);
    }
}
