//! What memory and semaphores travel as between APIs and processes.
#![allow(unsafe_code)]

use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, IntoRawFd, OwnedFd, RawFd};

use rustix::{
    fs::{OFlags, fcntl_getfl, fcntl_setfl},
    io::Errno,
};

use crate::error::{Error, ErrorKind, Result};

/// An opaque file descriptor that one driver has exported for another to import.
#[derive(Debug)]
pub(crate) struct ExternalHandle(OwnedFd);

impl ExternalHandle {
    /// Takes what `call` has just exported. Lavapipe reports success and gives -1 when no descriptor is free.
    ///
    /// # Safety
    /// `raw` is negative, or an open descriptor that nothing else owns.
    pub unsafe fn exported_by(call: &str, raw: RawFd) -> Result<Self> {
        if raw < 0 {
            return Err(out_of_descriptors(call));
        }
        // SAFETY: the caller's promise.
        Ok(Self(unsafe { OwnedFd::from_raw_fd(raw) }))
    }

    pub fn duplicate(&self) -> Result<Self> {
        self.0.try_clone().map(Self).map_err(|error| match Errno::from_io_error(&error) {
            Some(Errno::MFILE | Errno::NFILE) => out_of_descriptors("dup").with_source(error),
            _ => Error::io("duplicate a descriptor", error),
        })
    }

    /// The same handle under a number of at least `lowest`, if one is free.
    pub fn renumbered(self, lowest: RawFd) -> Self {
        rustix::io::fcntl_dupfd_cloexec(&self.0, lowest).map_or(self, Self)
    }

    /// Calls an `import` that leaves the descriptor open.
    pub fn lend<T>(&self, import: impl FnOnce(RawFd) -> T) -> T {
        import(self.0.as_raw_fd())
    }

    /// Calls an `import` that owns the descriptor if, and only if, it succeeds, as Vulkan's does.
    pub fn give<T>(self, import: impl FnOnce(RawFd) -> Result<T>) -> Result<T> {
        self.lend(import).inspect(|_| _ = self.0.into_raw_fd())
    }

    /// Calls an `import` that owns the descriptor if it succeeds, and may close it if it fails. When CUDA's fail,
    /// driver 580 has closed that of memory and left that of a semaphore open. Neither is documented, so this looks.
    pub fn give_or_lose<T>(self, import: impl FnOnce(RawFd) -> Result<T>) -> Result<T> {
        let twin = self.duplicate()?;
        let number = self.0.into_raw_fd();
        import(number).inspect_err(|_| {
            if is_duplicate(number, &twin.0) == Ok(true) {
                // SAFETY: it is still the descriptor that we gave up, and nothing else owns it.
                drop(unsafe { OwnedFd::from_raw_fd(number) });
            }
        })
    }
}

impl From<OwnedFd> for ExternalHandle {
    fn from(fd: OwnedFd) -> Self {
        Self(fd)
    }
}

impl From<ExternalHandle> for OwnedFd {
    fn from(handle: ExternalHandle) -> Self {
        handle.0
    }
}

impl AsFd for ExternalHandle {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

fn out_of_descriptors(call: &str) -> Error {
    Error::new(ErrorKind::OutOfMemory, format!("{call} gave no file descriptor"))
        .with_remedy("drop images or buffers, or raise the limit on open files (ulimit -n)")
}

/// Another thread may have been given a closed number again, even for the same device. But only a duplicate shares
/// its status flags.
fn is_duplicate(number: RawFd, twin: &OwnedFd) -> rustix::io::Result<bool> {
    // SAFETY: its flags are only read, which fails harmlessly if it is closed.
    let doubtful = unsafe { BorrowedFd::borrow_raw(number) };
    let (flags, before) = (fcntl_getfl(twin)?, fcntl_getfl(doubtful)?);
    fcntl_setfl(twin, flags ^ OFlags::NONBLOCK)?;
    let after = fcntl_getfl(doubtful);
    fcntl_setfl(twin, flags)?;
    Ok(before == flags && after? != flags)
}

#[cfg(test)]
mod tests {
    use std::{fs::File, io::Read, os::unix::net::UnixStream};

    use super::*;

    fn refusal() -> Result<()> {
        Err(Error::invalid("refused"))
    }

    #[test]
    fn a_failed_import_that_left_the_descriptor_open_has_it_closed() {
        let (given, mut peer) = UnixStream::pair().unwrap();
        peer.set_read_timeout(Some(std::time::Duration::from_secs(10))).unwrap();
        ExternalHandle(given.into()).give_or_lose(|_| refusal()).unwrap_err();
        assert_eq!(peer.read(&mut [0]).unwrap(), 0);
    }

    #[test]
    fn a_number_that_now_belongs_to_another_file_stays_open() {
        let open = || OwnedFd::from(File::open("/dev/null").unwrap());
        let mut reused = None;
        let close_and_reuse = |number| {
            // SAFETY: an import owns the descriptor.
            rustix::io::dup2(open(), reused.insert(unsafe { OwnedFd::from_raw_fd(number) })).unwrap();
            refusal()
        };
        ExternalHandle(open()).give_or_lose(close_and_reuse).unwrap_err();
        fcntl_getfl(reused.unwrap()).unwrap();
    }
}
