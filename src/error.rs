//! The crate's one error type.

use std::{fmt, io, sync::Arc};

use ash::vk;

/// A `Result` whose error is [`Error`] unless another is named.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, in a form to match on. `docs/troubleshooting.md` goes from each kind to its remedy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A library, driver or compiler is not installed, or is too old.
    Missing,
    /// No device is known to both Vulkan and the back end.
    NoDevice,
    /// The request is valid, but this back end or device cannot do it exactly.
    Unsupported,
    /// An argument is wrong, or past a limit. Nothing was changed.
    InvalidInput,
    /// A resource was used out of turn: someone else holds it, or the caller does not.
    OutOfTurn,
    /// A kernel did not compile or load. The message carries the log.
    Compile,
    /// Host or device memory ran out. Drop something and try again.
    OutOfMemory,
    /// A kernel faulted, and the back end cannot run any more work. Vulkan's waits for it have been released.
    ComputeLost,
    /// The Vulkan device is lost.
    VulkanLost,
    /// The other process of an exchange has gone.
    PeerLost,
    /// A host wait reached its deadline. The work may still finish.
    Timeout,
    /// The window system failed, or the window has gone.
    Window,
    /// A file or descriptor could not be read or written.
    Io,
    /// A driver call failed for another reason.
    Driver,
    /// The caller's own error, from [`Error::other`].
    Other,
}

/// The status with which a driver's call failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DriverCode {
    /// A `VkResult`.
    Vulkan(vk::Result),
    /// A `CUresult` or a `cudaError_t`, which are numbered alike.
    Cuda(i32),
    /// A `hipError_t`.
    Hip(i32),
}

/// A failure: its [kind](Error::kind), the call or argument at fault and, where one is known, the remedy.
///
/// Where another error caused it, such as an [`std::io::Error`], that is its [`source`](std::error::Error::source).
pub struct Error(Box<Details>);

type Cause = dyn std::error::Error + Send + Sync;

#[derive(Clone)]
struct Details {
    kind: ErrorKind,
    message: String,
    remedy: Option<String>,
    code: Option<DriverCode>,
    source: Option<Arc<Cause>>,
}

impl Error {
    /// Wraps the caller's own error, to return it from a scope or a frame. It becomes the `source()`.
    pub fn other(error: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        Self::new(ErrorKind::Other, "the program's own code failed").with_source(error)
    }

    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The cause, without the remedy.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// What to do about it, where that is known.
    pub fn remedy(&self) -> Option<&str> {
        self.0.remedy.as_deref()
    }

    /// The status that a driver returned, where that is the cause.
    pub fn driver_code(&self) -> Option<DriverCode> {
        self.0.code
    }

    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Box::new(Details { kind, message: message.into(), remedy: None, code: None, source: None }))
    }

    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::InvalidInput, message)
    }

    pub(crate) fn unsupported(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Unsupported, message)
    }

    pub(crate) fn io(action: impl fmt::Display, error: impl Into<io::Error>) -> Self {
        let error = error.into();
        Self::new(ErrorKind::Io, format!("cannot {action}: {error}")).with_source(error)
    }

    pub(crate) fn with_source(mut self, source: impl Into<Box<Cause>>) -> Self {
        self.0.source = Some(source.into().into());
        self
    }

    pub(crate) fn with_code(mut self, code: DriverCode) -> Self {
        self.0.code = Some(code);
        self
    }

    /// The same failure as another `kind`, with `context` before its message.
    pub(crate) fn explained(mut self, kind: ErrorKind, context: impl fmt::Display) -> Self {
        (self.0.kind, self.0.message) = (kind, format!("{context}: {}", self.0.message));
        self
    }

    pub(crate) fn with_remedy(mut self, remedy: impl Into<String>) -> Self {
        self.0.remedy = Some(remedy.into());
        self
    }

    /// A copy, for a failure that is kept and reported more than once.
    pub(crate) fn duplicate(&self) -> Self {
        Self(self.0.clone())
    }

    pub(crate) fn vulkan(call: &str, status: vk::Result) -> Self {
        let message = format!("{call} failed with VK_{status:?}");
        let error = match status {
            vk::Result::ERROR_OUT_OF_HOST_MEMORY
            | vk::Result::ERROR_OUT_OF_DEVICE_MEMORY
            | vk::Result::ERROR_TOO_MANY_OBJECTS => Self::out_of_memory(message),
            vk::Result::ERROR_DEVICE_LOST => Self::new(ErrorKind::VulkanLost, message)
                .with_remedy("drop everything made from this Gpu and open a new one"),
            vk::Result::ERROR_SURFACE_LOST_KHR => Self::new(ErrorKind::Window, message),
            _ => Self::new(ErrorKind::Driver, message),
        };
        error.with_code(DriverCode::Vulkan(status))
    }

    pub(crate) fn out_of_memory(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::OutOfMemory, message).with_remedy("drop images or buffers, or ask for smaller ones")
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.message())?;
        self.remedy().iter().try_for_each(|remedy| write!(f, "\nremedy: {remedy}"))
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(self.0.source.as_deref()?)
    }
}

/// Shows the message, so that an error returned from `main` or unwrapped reads as text.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {self}", self.0.kind)?;
        let source = self.0.source.as_ref().map(ToString::to_string);
        source.iter().filter(|source| !self.message().contains(*source)).try_for_each(|source| write!(f, ": {source}"))
    }
}

/// Lets `?` pass on the failure of the caller's own Vulkan call.
impl From<vk::Result> for Error {
    fn from(status: vk::Result) -> Self {
        Self::vulkan("a Vulkan call", status)
    }
}

/// Names the Vulkan call that a result came from.
pub(crate) trait Call<T> {
    fn call(self, name: &str) -> Result<T>;
}

impl<T> Call<T> for ash::prelude::VkResult<T> {
    fn call(self, name: &str) -> Result<T> {
        self.map_err(|status| Error::vulkan(name, status))
    }
}
