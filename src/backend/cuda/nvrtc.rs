//! Compiles source text with NVRTC.
#![allow(unsafe_code)]

use std::ffi::c_int;

use super::sys::Nvrtc;
use crate::{
    Error, Result, Source,
    backend::{library::Library, rtc::Compiler},
};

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
    pub(super) fn compile(&self, source: &Source, architecture: c_int) -> Result<Vec<u8>> {
        let nearest =
            self.architectures().into_iter().filter(|&known| known <= architecture).max().ok_or_else(|| {
                Error::unsupported(format!("NVRTC {} no longer compiles for sm_{architecture}", self.version()))
                    .with_remedy("install the NVRTC of CUDA 12")
            })?;
        let (target, code) = match nearest == architecture {
            true => (format!("-arch=sm_{nearest}"), (self.nvrtcGetCUBINSize, self.nvrtcGetCUBIN)),
            false => (format!("-arch=compute_{nearest}"), (self.nvrtcGetPTXSize, self.nvrtcGetPTX)),
        };
        let compiler = Compiler {
            name: "NVRTC",
            create: self.nvrtcCreateProgram,
            compile: self.nvrtcCompileProgram,
            destroy: self.nvrtcDestroyProgram,
            log: (self.nvrtcGetProgramLogSize, self.nvrtcGetProgramLog),
            code,
        };
        // A function without __device__ compiles on the CPU back end, so it has to here.
        let mut options = vec![&*target, "-std=c++17", "-default-device"];
        options.extend(source.fast_math.then_some("--use_fast_math"));
        compiler.build(source, (&source.name, &source.text), &[], &options)
    }
}
