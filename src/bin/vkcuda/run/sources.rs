//! The files that a demo or a picture is made from.

use std::{
    collections::HashSet,
    ffi::OsStr,
    fs,
    hash::{DefaultHasher, Hash, Hasher},
    os::unix::{ffi::OsStrExt, fs::MetadataExt},
    path::{Path, PathBuf},
};

use super::destination::folder_of;

/// A larger file is not searched for includes. The library refuses such a source.
const MOST_BYTES: u64 = 16 << 20;

/// A source file and every place where a header that it includes is looked for, as they were at one moment.
pub struct Sources {
    files: Vec<(PathBuf, Option<Stamp>)>,
    /// `None` for a file that includes nothing.
    include_dirs: Option<Vec<PathBuf>>,
}

/// Differs after any way of saving a file, or of pointing a link at another.
#[derive(PartialEq, Hash)]
struct Stamp {
    inode: u64,
    bytes: u64,
    changed: [i64; 2],
}

impl Stamp {
    /// A pipe has none, and must not be read here.
    fn of(path: &Path) -> Option<Self> {
        let file = path.metadata().ok().filter(fs::Metadata::is_file)?;
        Some(Self { inode: file.ino(), bytes: file.len(), changed: [file.ctime(), file.ctime_nsec()] })
    }
}

impl Sources {
    pub fn single(path: &Path) -> Self {
        Self { files: vec![(path.into(), Stamp::of(path))], include_dirs: None }
    }

    pub fn find(main: &Path, include_dirs: &[PathBuf]) -> Self {
        let folders = [folder_of(main).to_owned()].into_iter().chain(folder_behind_link(main));
        let folders: Vec<_> = folders.chain(include_dirs.iter().cloned()).collect();
        let (mut files, mut searched) = (vec![(main.to_owned(), Stamp::of(main))], HashSet::new());
        let mut next = 0;
        while let Some((path, stamp)) = files.get(next) {
            next += 1;
            let is_small = stamp.as_ref().is_some_and(|stamp| stamp.bytes <= MOST_BYTES);
            if !is_small || !searched.insert(path.canonicalize().ok()) {
                continue;
            }
            let (text, own_folder) = (fs::read(path).unwrap_or_default(), folder_of(path).to_owned());
            for name in text.split(|byte| b"\n\r".contains(byte)).filter_map(included_name) {
                for folder in [&own_folder].into_iter().chain(&folders) {
                    let header = folder.join(name);
                    let stamp = Stamp::of(&header);
                    files.push((header, stamp));
                }
            }
        }
        Self { files, include_dirs: Some(include_dirs.into()) }
    }

    pub fn as_they_are_now(&self) -> Self {
        self.include_dirs.as_ref().map_or_else(|| Self::single(self.main()), |folders| Self::find(self.main(), folders))
    }

    /// The same in every process of this program, until one of the files is saved.
    pub fn fingerprint(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        self.files.hash(&mut hasher);
        hasher.finish()
    }

    pub fn main(&self) -> &Path {
        &self.files[0].0
    }

    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.files.iter().map(|(path, _)| &**path)
    }

    pub fn have_changed(&self) -> bool {
        self.files.iter().any(|(path, stamp)| Stamp::of(path) != *stamp)
    }
}

/// The folder of the file that a symbolic link leads to.
pub fn folder_behind_link(path: &Path) -> Option<PathBuf> {
    path.is_symlink().then(|| Some(path.canonicalize().ok()?.parent()?.into()))?
}

/// The name in an `#include`. One in a comment or an unused branch counts too, which does no harm.
fn included_name(line: &[u8]) -> Option<&OsStr> {
    let directive = line.splitn(2, |&byte| byte == b'#').nth(1)?;
    let quoted = directive.trim_ascii_start().strip_prefix(b"include")?;
    quoted.split(|byte| b"\"<>".contains(byte)).nth(1).map(OsStr::from_bytes)
}
