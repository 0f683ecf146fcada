//! Kernel source text, and the options it is compiled with.

use std::{
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

use crate::error::{Error, Result};

/// The text of `<vkcuda.cuh>`. It is built in; save it beside your sources to compile them with `nvcc`.
pub const DEVICE_HEADER: &str = include_str!("../../shaders/include/vkcuda.cuh");

/// The most bytes of source text that are accepted.
const MAX_SOURCE_BYTES: usize = 16 << 20;

/// CUDA C++ to compile at run time. A string converts into one named `kernel.cu`.
#[derive(Clone, Debug)]
pub struct Source {
    pub(crate) name: String,
    pub(crate) text: String,
    pub(crate) include_dirs: Vec<PathBuf>,
    pub(crate) defines: Vec<(String, String)>,
    pub(crate) fast_math: bool,
}

impl Source {
    /// Source text, under the name that compile errors should show.
    pub fn new(name: impl Into<String>, text: &str) -> Self {
        Self {
            name: name.into(),
            text: text.strip_prefix('\u{feff}').unwrap_or(text).to_owned(),
            include_dirs: Vec::new(),
            defines: Vec::new(),
            fast_math: false,
        }
    }

    /// Reads a UTF-8 file of at most 16 MiB. Headers beside it can be included.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let mut bytes = Vec::new();
        File::open(path)
            .and_then(|file| file.take(MAX_SOURCE_BYTES as u64 + 4).read_to_end(&mut bytes))
            .map_err(|error| Error::io(format_args!("read {}", path.display()), error))?;
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let source = Self::new(path.to_string_lossy(), &String::from_utf8_lossy(&bytes)).with_include_dir(folder);
        source.validate()?;
        Ok(source)
    }

    /// Adds a folder to search for headers.
    #[must_use]
    pub fn with_include_dir(mut self, folder: impl Into<PathBuf>) -> Self {
        self.include_dirs.push(folder.into());
        self
    }

    /// Defines a macro. The value is one line of C++.
    #[must_use]
    pub fn with_define(mut self, name: impl Into<String>, value: impl ToString) -> Self {
        self.defines.push((name.into(), value.to_string()));
        self
    }

    /// Lets the compiler trade the last bits of floating-point results for speed.
    #[must_use]
    pub fn with_fast_math(mut self, fast_math: bool) -> Self {
        self.fast_math = fast_math;
        self
    }

    pub(crate) fn validate(&self) -> Result<()> {
        let name = &self.name;
        if self.text.len() > MAX_SOURCE_BYTES {
            return Err(Error::invalid(format!("{name} is larger than the limit of 16 MiB for kernel source")));
        }
        if self.text.contains('\0') || name.contains('\0') {
            return Err(Error::invalid(format!("{name} contains a NUL byte, so it is not UTF-8 source text"))
                .with_remedy("save it as UTF-8; a compiled kernel is loaded, not compiled"));
        }
        for (macro_name, value) in &self.defines {
            if !is_identifier(macro_name) || value.contains(['\0', '\n', '\r']) {
                return Err(Error::invalid(format!(
                    "cannot define {macro_name:?} as {value:?}: the name must be an identifier and the value one line"
                )));
            }
        }
        Ok(())
    }
}

impl From<&str> for Source {
    fn from(text: &str) -> Self {
        Self::new("kernel.cu", text)
    }
}

impl From<String> for Source {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}

pub(crate) fn is_identifier(name: &str) -> bool {
    name.starts_with(|first: char| !first.is_ascii_digit())
        && name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_')
}
