//! Writes a file whole or not at all, and adds to a stream.

use std::{
    fs::{self, File, Metadata, Permissions},
    io::{self, BufWriter, ErrorKind, Write},
    iter,
    os::{
        fd::AsFd,
        unix::{
            ffi::OsStrExt,
            fs::{MetadataExt, PermissionsExt},
        },
    },
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use rustix::fs::{Access, PROC_SUPER_MAGIC};
use tempfile::NamedTempFile;

use crate::interrupt;

/// Linux's own limit.
const MOST_LINKS: usize = 40;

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
            if existing.as_ref().is_none_or(Metadata::is_file)
                && let Some((_, what)) = in_use.iter().find(|(other, _)| is_same_file(path, other))
            {
                bail!("it would overwrite {what}");
            }
            if !is_stream(path) {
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
            _ if is_stream(&self.0) => fill_file(&self.open_stream()?, fill),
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

    pub fn is_standard_output(&self) -> bool {
        is_stream(&self.0) && is_same_file(&self.0, Path::new("/proc/self/fd/1"))
    }

    fn open_stream(&self) -> io::Result<File> {
        // A copy of the descriptor shares its position, so that what is printed later comes after.
        if self.is_standard_output() {
            io::stdout().as_fd().try_clone_to_owned().map(File::from)
        } else if is_same_file(&self.0, Path::new("/proc/self/fd/2")) {
            io::stderr().as_fd().try_clone_to_owned().map(File::from)
        } else {
            File::options().append(true).open(&self.0)
        }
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

/// The one of `formats` whose extension the name has, so that no other kind of file is replaced by mistake. A stream
/// needs no extension, and then gets the first format.
pub fn choose_format<T: Copy>(path: &Path, formats: &[(&str, T)]) -> Result<T> {
    let chosen = match path.extension() {
        Some(extension) => formats.iter().find(|(known, _)| extension.eq_ignore_ascii_case(known)),
        None => formats.first().filter(|_| is_stream(path)),
    };
    let extensions = || formats.iter().map(|(known, _)| format!(".{known}")).collect::<Vec<_>>().join(" or ");
    chosen.map(|&(_, format)| format).with_context(|| format!("the name must end in {}", extensions()))
}

/// Whether `path` is a pipe, a device, or an open descriptor such as `/dev/stdout`, none of which may be renamed over.
fn is_stream(path: &Path) -> bool {
    let follow = |link: &PathBuf| Some(folder_of(link).join(link.read_link().ok()?));
    let is_descriptor = |step: PathBuf| {
        step.is_symlink() && rustix::fs::statfs(folder_of(&step)).is_ok_and(|it| it.f_type == PROC_SUPER_MAGIC)
    };
    path.metadata().is_ok_and(|found| !found.is_file() && !found.is_dir())
        || iter::successors(Some(path.into()), follow).take(MOST_LINKS).any(is_descriptor)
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
pub fn resolve(path: &Path) -> io::Result<PathBuf> {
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
