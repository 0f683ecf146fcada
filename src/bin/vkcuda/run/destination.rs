//! Writes a file whole or not at all.

use std::{
    fs::{self, File, Metadata, Permissions},
    io::{self, BufWriter, ErrorKind, Write},
    os::unix::{
        ffi::OsStrExt,
        fs::{MetadataExt, PermissionsExt},
    },
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use rustix::fs::Access;
use tempfile::NamedTempFile;

use crate::interrupt;

/// A file that the run needs, and what it is.
pub type InUse<'a> = (&'a Path, &'static str);

pub struct Destination(PathBuf);

impl Destination {
    pub fn new(path: PathBuf) -> Self {
        Self(path)
    }

    /// Fails if the file cannot be written, or is one of `in_use` under any name. It changes nothing.
    pub fn checked(path: &Path, in_use: &[InUse<'_>]) -> Result<Self> {
        let destination = Self::new(path.into());
        destination.attempt(|existing| {
            if existing.as_ref().is_none_or(Metadata::is_file) {
                if let Some((_, what)) = in_use.iter().find(|(other, _)| is_same_file(path, other)) {
                    bail!("it would overwrite {what}");
                }
                let resolved = resolve(path)?;
                interrupt::shielded(|| temporary_beside(&resolved).map(drop))
                    .context("no file can be made in its folder")?;
            }
            Ok(existing.map_or(Ok(()), |_| rustix::fs::access(path, Access::WRITE_OK))?)
        })?;
        Ok(destination)
    }

    /// Replaces the file, keeping its permissions and any link to it, once `fill` has succeeded.
    pub fn write(&self, fill: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
        self.attempt(|existing| match existing {
            // A pipe or a device must not be renamed over.
            Some(existing) if !existing.is_file() => fill_file(&File::options().write(true).open(&self.0)?, fill),
            _ => interrupt::shielded(|| {
                let path = resolve(&self.0)?;
                let temporary = temporary_beside(&path)?;
                fill_file(temporary.as_file(), fill)?;
                if let Some(existing) = existing {
                    // Some file systems have no permissions to set.
                    let _ = temporary.as_file().set_permissions(existing.permissions());
                    temporary.as_file().sync_data()?;
                }
                Ok(temporary.persist(path).map(drop).map_err(|failure| failure.error)?)
            }),
        })
    }

    /// Gives `work` what is there now, and names the file in its error.
    fn attempt(&self, work: impl FnOnce(Option<Metadata>) -> Result<()>) -> Result<()> {
        let attempt = || {
            let existing = match fs::metadata(&self.0) {
                Err(error) if error.kind() == ErrorKind::NotFound => None,
                found => Some(found?),
            };
            let is_folder =
                self.0.as_os_str().as_bytes().ends_with(b"/") || existing.as_ref().is_some_and(Metadata::is_dir);
            ensure!(!is_folder, "it is a folder");
            work(existing)
        };
        attempt().with_context(|| format!("cannot write {}", self.0.display()))
    }
}

/// Writes a file in the working folder, under the first of `names` that is free.
pub fn write_new(
    names: impl Iterator<Item = PathBuf>,
    fill: impl FnOnce(&mut dyn Write) -> Result<()>,
) -> Result<PathBuf> {
    interrupt::shielded(|| {
        let mut temporary = temporary_beside(Path::new(""))?;
        fill_file(temporary.as_file(), fill)?;
        for name in names {
            match temporary.persist_noclobber(&name) {
                Ok(_) => return Ok(name),
                Err(failure) if failure.error.kind() == ErrorKind::AlreadyExists => temporary = failure.file,
                Err(failure) => return Err(failure.error.into()),
            }
        }
        bail!("every name is taken")
    })
}

/// The folder that `path` is in, which is `.` for a bare name.
pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

fn fill_file(file: &File, fill: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    let mut writer = BufWriter::new(file);
    fill(&mut writer)?;
    Ok(writer.flush()?)
}

fn temporary_beside(path: &Path) -> io::Result<NamedTempFile> {
    // The umask applies, as for any new file. Only the kind of error is kept, since its text has the temporary name.
    let mut builder = tempfile::Builder::new();
    builder.prefix(".vkcuda-").permissions(Permissions::from_mode(0o666));
    builder.tempfile_in(folder_of(path)).map_err(|error| error.kind().into())
}

/// The path with its links followed, also where the file itself does not exist yet.
fn resolve(path: &Path) -> io::Result<PathBuf> {
    match (path.canonicalize(), path.read_link()) {
        (Err(error), Ok(target)) if error.kind() == ErrorKind::NotFound => resolve(&folder_of(path).join(target)),
        (Err(error), _) if error.kind() == ErrorKind::NotFound => {
            Ok(folder_of(path).canonicalize()?.join(path.file_name().ok_or(error)?))
        }
        (outcome, _) => outcome,
    }
}

fn is_same_file(one: &Path, other: &Path) -> bool {
    match (one.metadata(), other.metadata()) {
        (Ok(one), Ok(other)) => (one.dev(), one.ino()) == (other.dev(), other.ino()),
        _ => matches!((resolve(one), resolve(other)), (Ok(one), Ok(other)) if one == other),
    }
}
