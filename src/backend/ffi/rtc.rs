//! Drives a run-time compiler. NVRTC and hipRTC have the same functions, under different names.
#![allow(unsafe_code)]

use std::{
    ffi::{CStr, CString, c_char, c_int},
    os::unix::ffi::OsStrExt,
    path::Path,
};

use crate::{
    backend::compile::{Header, did_not_compile, macros},
    error::{Error, ErrorKind, Result},
    types::Source,
};

type Text = *const c_char;

/// A name and the text under it.
type File<'a> = (&'a str, &'a str);

/// The functions that give the size of one of a program's outputs, and then its bytes.
pub(crate) type Output =
    (unsafe extern "C" fn(u64, *mut usize) -> c_int, unsafe extern "C" fn(u64, *mut c_char) -> c_int);

pub(crate) struct Compiler {
    pub name: &'static str,
    pub create: unsafe extern "C" fn(*mut u64, Text, Text, c_int, *const Text, *const Text) -> c_int,
    pub compile: unsafe extern "C" fn(u64, c_int, *const Text) -> c_int,
    pub destroy: unsafe extern "C" fn(*mut u64) -> c_int,
    pub log: Output,
    pub add_name: unsafe extern "C" fn(u64, Text) -> c_int,
    pub lowered_name: unsafe extern "C" fn(u64, Text, *mut Text) -> c_int,
}

/// A program that has compiled.
pub(crate) struct Program<'a> {
    raw: u64,
    compiler: &'a Compiler,
    pub warnings: String,
    /// Each of the source's kernels, and its linker name.
    pub instances: Vec<(String, String)>,
}

impl Compiler {
    /// Compiles `main` with the folders, macros and kernels of `source`. It can include `headers`.
    pub fn build(
        &self,
        source: &Source,
        main: File<'_>,
        headers: &[Header],
        options: &[Vec<u8>],
    ) -> Result<Program<'_>> {
        let macros = macros::as_options(source).map(String::into_bytes);
        let options =
            Texts::new(source.include_dirs.iter().map(|it| include_option(it)).chain(macros).chain(options.to_vec()))?;
        let (names, texts) =
            (Texts::new(headers.iter().map(|it| &*it.0))?, Texts::new(headers.iter().map(|it| &*it.1))?);
        let kernels = Texts::new(source.kernels.iter().map(String::as_str))?;
        // NVRTC would take a name that starts with a dash for an option.
        let name = format!("{}{}", if main.0.starts_with('-') { "./" } else { "" }, main.0);
        let main = Texts::new([main.1, &name].into_iter())?;

        let mut raw = 0;
        // SAFETY: every string ends in a NUL, and there are as many names as texts.
        self.check("create a program", unsafe {
            (self.create)(&mut raw, main.each[0], main.each[1], names.count(), texts.each.as_ptr(), names.each.as_ptr())
        })?;
        let mut program = Program { raw, compiler: self, warnings: String::new(), instances: Vec::new() };
        for &kernel in &kernels.each {
            // SAFETY: the program is alive, and the name outlives it being compiled.
            self.check("take a kernel's name", unsafe { (self.add_name)(raw, kernel) })?;
        }
        // SAFETY: the program is alive, and there are that many options.
        let status = unsafe { (self.compile)(raw, options.count(), options.each.as_ptr()) };
        let log = program.output(self.log)?;
        let log = String::from_utf8_lossy(&log);
        let log = log.trim_end_matches('\0').trim_end();
        if status != 0 {
            let log = if log.is_empty() { &format!("{} gave status {status}", self.name) } else { log };
            return Err(did_not_compile(source, log));
        }
        program.warnings = log.into();
        for (name, &kernel) in source.kernels.iter().zip(&kernels.each) {
            let mut lowered = c"".as_ptr();
            // SAFETY: it writes a pointer to a C string that lives as long as the program.
            let lowered = unsafe {
                self.check("find a kernel by its name", (self.lowered_name)(raw, kernel, &mut lowered))?;
                CStr::from_ptr(lowered)
            };
            program.instances.push((name.clone(), lowered.to_string_lossy().into()));
        }
        Ok(program)
    }

    pub fn check(&self, action: &str, status: c_int) -> Result<()> {
        match status {
            0 => Ok(()),
            _ => Err(Error::new(ErrorKind::Driver, format!("{} could not {action}: status {status}", self.name))),
        }
    }
}

pub(crate) fn include_option(folder: &Path) -> Vec<u8> {
    [b"-I", folder.as_os_str().as_bytes()].concat()
}

impl Program<'_> {
    pub fn output(&self, (get_size, get_bytes): Output) -> Result<Vec<u8>> {
        let mut size = 0;
        // SAFETY: it writes one size.
        self.compiler.check("measure its output", unsafe { get_size(self.raw, &mut size) })?;
        let mut bytes = vec![0u8; size + 1];
        // SAFETY: there is room for that size, and for a NUL whether or not the size counts it.
        self.compiler.check("give its output", unsafe { get_bytes(self.raw, bytes.as_mut_ptr().cast()) })?;
        bytes.truncate(size);
        Ok(bytes)
    }
}

impl Drop for Program<'_> {
    fn drop(&mut self) {
        // SAFETY: the program is ours.
        unsafe { (self.compiler.destroy)(&mut self.raw) };
    }
}

/// An array of C strings.
struct Texts {
    each: Vec<Text>,
    _owned: Vec<CString>,
}

impl Texts {
    fn new(texts: impl Iterator<Item = impl Into<Vec<u8>>>) -> Result<Self> {
        let owned: Vec<_> = (texts.map(CString::new).collect::<Result<_, _>>())
            .map_err(|_| Error::invalid("a kernel's source, name or include folder contains a NUL byte"))?;
        Ok(Self { each: owned.iter().map(|text| text.as_ptr()).collect(), _owned: owned })
    }

    fn count(&self) -> c_int {
        self.each.len() as c_int
    }
}
