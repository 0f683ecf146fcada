//! Gives a descriptor to CUDA, so that it is closed exactly once.
#![allow(unsafe_code)]

use std::os::fd::{BorrowedFd, FromRawFd, IntoRawFd, OwnedFd, RawFd};

use rustix::fs::{OFlags, fcntl_getfl, fcntl_setfl};

use crate::error::{Error, Result};

/// Calls `import`, which takes the descriptor when it succeeds. On failure, driver 580 has closed that of memory
/// and left that of a semaphore open. Neither is documented, so this looks.
pub(super) fn hand_over<T>(fd: OwnedFd, import: impl FnOnce(RawFd) -> Result<T>) -> Result<T> {
    let twin = fd.try_clone().map_err(|error| Error::io("duplicate a descriptor", error))?;
    let number = fd.into_raw_fd();
    import(number).inspect_err(|_| {
        if is_duplicate(number, &twin) == Ok(true) {
            // SAFETY: it is still the descriptor that we gave up, and nothing else owns it.
            drop(unsafe { OwnedFd::from_raw_fd(number) });
        }
    })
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
        hand_over(given.into(), |_| refusal()).unwrap_err();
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
        hand_over(open(), close_and_reuse).unwrap_err();
        fcntl_getfl(reused.unwrap()).unwrap();
    }
}
