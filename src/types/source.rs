//! Kernel source text, and the options it is compiled with.

use std::{
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

use crate::error::{Error, Result};

/// The text of `<vkcuda.cuh>`. It is built in; save it beside your sources to compile them with `nvcc`.
pub const DEVICE_HEADER: &str = include_str!("../../shaders/include/vkcuda.cuh");

/// The text of `<vkcuda_math.cuh>`, which has vector maths as in a shader. It is built in too.
pub const MATH_HEADER: &str = include_str!("../../shaders/include/vkcuda_math.cuh");

/// The text of `<vkcuda_demo.cuh>`, which has the declarations of a demo for `vkcuda run`. It is built in too.
pub const DEMO_HEADER: &str = include_str!("../../shaders/include/vkcuda_demo.cuh");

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
    pub(crate) options: Vec<String>,
    /// C++ names of kernels, which the compiler is asked to instantiate and find.
    pub(crate) kernels: Vec<String>,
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
            options: Vec::new(),
            kernels: Vec::new(),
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

    /// Adds one of NVRTC's options, such as `-std=c++20`, `--fmad=false` or `--maxrregcount=64`, as one word.
    ///
    /// The other back ends follow those that affect results, ignore those that only tune, and refuse the rest.
    #[must_use]
    pub fn with_option(mut self, option: impl Into<String>) -> Self {
        self.options.push(option.into());
        self
    }

    /// Instantiates a kernel template, such as `blur<3>`, along with the rest of the source.
    ///
    /// Without this, [`Module::function`](crate::Module::function) compiles the source again for each new instance.
    #[must_use]
    pub fn with_kernel(mut self, name: impl Into<String>) -> Self {
        self.kernels.push(name.into());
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
        if let Some(option) = self.options.iter().find(|it| !it.starts_with('-') || it.contains(['\0', '\n', '\r'])) {
            return Err(Error::invalid(format!("{option:?} is not a compiler option, which is one word after a dash")));
        }
        match self.kernels.iter().find(|name| !is_kernel_name(name)) {
            Some(name) => {
                Err(Error::invalid(format!("{name:?} is not the name of a kernel, such as fx::blur<float, 3>")))
            }
            None => Ok(()),
        }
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

/// Whether `name` is a name with at most one list of template arguments, and so stays a name in generated code.
fn is_kernel_name(name: &str) -> bool {
    let (path, arguments) = name.split_at(name.find('<').unwrap_or(name.len()));
    let (mut depth, arguments) = ([0_i32; 2], arguments.trim_end());
    let stays_inside = |(at, letter): (usize, char)| {
        depth[0] += i32::from(letter == '<') - i32::from(letter == '>');
        depth[1] += i32::from(letter == '(') - i32::from(letter == ')');
        let is_closed = depth == [0, 0];
        (letter.is_ascii_alphanumeric() || "_<>():, *&+-|!.".contains(letter))
            && depth.iter().all(|&depth| depth >= 0)
            && is_closed == (at + 1 == arguments.len())
    };
    path.trim().trim_start_matches("::").split("::").all(is_identifier) && arguments.char_indices().all(stays_inside)
}

fn is_identifier(name: &str) -> bool {
    name.starts_with(|first: char| !first.is_ascii_digit())
        && name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_')
}
