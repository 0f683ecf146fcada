//! A folder to compile in, which goes with its compilers however this process ends.

use std::{
    fs,
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{Child, Command, Output, Stdio},
};

use tempfile::TempDir;

use crate::error::{Error, Result};

/// Its input ends when this process does. The compilers are in its process group.
const JANITOR: &str = r#"trap '' HUP INT TERM; read -r _; kill -TERM 0; rm -rf -- "$0""#;

pub(super) struct Workshop {
    folder: TempDir,
    janitor: Child,
}

impl Workshop {
    pub fn open() -> Result<Self> {
        let folder = tempfile::tempdir().map_err(|error| Error::io("make a folder to compile in", error))?;
        let mut janitor = Command::new("/bin/sh");
        janitor.args(["-c", JANITOR]).arg(folder.path()).process_group(0);
        let janitor = janitor.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
        Ok(Self { folder, janitor: janitor.map_err(|error| Error::io("run /bin/sh", error))? })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    pub fn write(&self, name: &str, text: &str) -> Result<PathBuf> {
        let path = self.path().join(name);
        (path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(&path, text)))
            .map_err(|error| Error::io(format_args!("write {}", path.display()), error))?;
        Ok(path)
    }

    pub fn run(&self, command: &mut Command) -> Result<Output> {
        let command = command.process_group(self.janitor.id().cast_signed()).env("TMPDIR", self.path());
        command.output().map_err(|error| Error::io("run the C++ compiler", error))
    }
}

impl Drop for Workshop {
    fn drop(&mut self) {
        // Nobody is left to tell if it has gone already.
        let _ = self.janitor.kill().and_then(|()| self.janitor.wait());
    }
}
