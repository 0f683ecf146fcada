//! Compiles source text with NVRTC.
#![allow(unsafe_code)]

use std::{collections::HashSet, ffi::c_int, fs};

use super::sys::Nvrtc;
use crate::{
    backend::ffi::{
        library::Library,
        rtc::{Compiler, Output},
    },
    error::{Error, Result},
    types::Source,
};

const BYTE_ORDER_MARK: char = '\u{feff}';

#[derive(Debug)]
pub(super) struct Compiled {
    pub code: Vec<u8>,
    /// The same kernels as text, which tells how many parameters each has.
    pub ptx: Vec<u8>,
}

impl Nvrtc {
    pub(super) fn open(library: Library) -> Result<Self> {
        let nvrtc = Self::load(library)?;
        // NVRTC loads this library by name, and does not look in its own folder.
        if let Ok(path) = nvrtc.library.path.canonicalize() {
            let builtins = path.with_file_name(format!("libnvrtc-builtins.so.{}", nvrtc.version()));
            let _ = Library::open(builtins);
        }
        Ok(nvrtc)
    }

    pub(super) fn version(&self) -> String {
        let (mut major, mut minor) = (0, 0);
        // SAFETY: it writes two integers, and fails only on a null pointer.
        unsafe { (self.nvrtcVersion)(&mut major, &mut minor) };
        format!("{major}.{minor}")
    }

    fn architectures(&self) -> Vec<c_int> {
        let mut count = 0;
        // SAFETY: it writes one integer, and fails only on a null pointer.
        unsafe { (self.nvrtcGetNumSupportedArchs)(&mut count) };
        let mut architectures = vec![0; count.try_into().unwrap_or(0)];
        // SAFETY: there is room for that many.
        unsafe { (self.nvrtcGetSupportedArchs)(architectures.as_mut_ptr()) };
        architectures
    }

    /// A cubin, which loads even where NVRTC is newer than the driver. For a GPU newer than NVRTC, PTX.
    pub(super) fn compile(&self, source: &Source, architecture: c_int) -> Result<Compiled> {
        let nearest =
            self.architectures().into_iter().filter(|&known| known <= architecture).max().ok_or_else(|| {
                Error::unsupported(format!("NVRTC {} no longer compiles for sm_{architecture}", self.version()))
                    .with_remedy("install the NVRTC of CUDA 12")
            })?;
        let ptx: Output = (self.nvrtcGetPTXSize, self.nvrtcGetPTX);
        let (target, code) = match nearest == architecture {
            true => (format!("-arch=sm_{nearest}"), (self.nvrtcGetCUBINSize, self.nvrtcGetCUBIN)),
            false => (format!("-arch=compute_{nearest}"), ptx),
        };
        let compiler = Compiler {
            name: "NVRTC",
            create: self.nvrtcCreateProgram,
            compile: self.nvrtcCompileProgram,
            destroy: self.nvrtcDestroyProgram,
            log: (self.nvrtcGetProgramLogSize, self.nvrtcGetProgramLog),
        };
        // A function without __device__ compiles on the CPU back end, so it has to here.
        let mut options = vec![&*target, "-std=c++17", "-default-device"];
        options.extend(source.fast_math.then_some("--use_fast_math"));
        let marked = headers_with_byte_order_marks(source);
        let headers: Vec<_> = marked.iter().map(|(name, text)| (&**name, &**text)).collect();
        let program = compiler.build(source, (&source.name, &source.text), &headers, &options).map_err(|error| {
            match error.message().contains(BYTE_ORDER_MARK) {
                true => {
                    error.with_remedy("save the header as UTF-8 without a byte-order mark, which NVRTC cannot read")
                }
                false => error,
            }
        })?;
        Ok(Compiled { code: program.output(code)?, ptx: program.output(ptx)? })
    }
}

/// NVRTC cannot read a file that starts with a byte-order mark, so such headers are handed over without it. It finds
/// them only by the name in the `#include`, which limits this to names that the include folders resolve.
fn headers_with_byte_order_marks(source: &Source) -> Vec<(String, String)> {
    let (mut texts, mut seen, mut marked) = (vec![source.text.clone()], HashSet::new(), Vec::new());
    while let Some(text) = texts.pop() {
        let includes = text.lines().filter_map(|line| line.trim().strip_prefix('#')?.trim().strip_prefix("include"));
        for name in includes.filter_map(|rest| rest.split(['"', '<', '>']).nth(1)) {
            let path = source.include_dirs.iter().map(|folder| folder.join(name)).find(|path| path.is_file());
            let Some(Ok(bytes)) = path.filter(|_| seen.insert(name.to_owned())).map(fs::read) else { continue };
            let header = String::from_utf8_lossy(&bytes);
            marked.extend(header.strip_prefix(BYTE_ORDER_MARK).map(|rest| (name.to_owned(), rest.to_owned())));
            texts.push(header.trim_start_matches(BYTE_ORDER_MARK).to_owned());
        }
    }
    marked
}
