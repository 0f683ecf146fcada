//! Compiles source text with NVRTC.
#![allow(unsafe_code)]

use std::{collections::HashSet, ffi::c_int, fs, mem, path::PathBuf};

use super::{includes, ptx, sys::Nvrtc};
use crate::{
    backend::{
        compile::{self, Header, Toolkit},
        ffi::{
            library::Library,
            rtc::{Compiler, Output, include_option},
        },
    },
    error::{Error, ErrorKind, Result},
    types::Source,
};

const BYTE_ORDER_MARK: char = '\u{feff}';
const PRELUDE_FILE: &str = "vkcuda-prelude.h";
const PRELUDE: &str = include_str!("../../../shaders/runtime/cuda/prelude.h");

#[derive(Debug, Default)]
pub(super) struct Compiled {
    pub code: Vec<u8>,
    /// The same as text, which tells the kernels, their parameters and the variables.
    pub ptx: String,
    /// Whether the code is known to take the sampler from one of Vulkan's texture handles.
    pub reads_samplers: bool,
    pub warnings: String,
    pub instances: Vec<(String, String)>,
}

pub(super) struct NvrtcCompiler {
    nvrtc: Nvrtc,
    pub version: [u32; 2],
    /// The folders of the toolkit's headers.
    pub includes: Vec<PathBuf>,
}

impl NvrtcCompiler {
    /// Headers are looked for beside the library, and then in `roots`.
    pub fn open(library: Library, roots: &[PathBuf]) -> Result<Self> {
        let (nvrtc, mut major, mut minor) = (Nvrtc::load(library)?, 0, 0);
        // SAFETY: it writes two integers, and fails only on a null pointer.
        unsafe { (nvrtc.nvrtcVersion)(&mut major, &mut minor) };
        let (version, file) =
            ([major, minor].map(c_int::cast_unsigned), Library::file_of(nvrtc.nvrtcVersion as _).unwrap_or_default());
        // NVRTC loads this library by name, and does not look in its own folder.
        let _ = Library::open(file.with_file_name(format!("libnvrtc-builtins.so.{major}.{minor}")));
        Ok(Self { includes: includes::find(&file, version, roots), nvrtc, version })
    }

    pub fn describe(&self) -> String {
        self.nvrtc.library.describe(format_args!("{}.{}", self.version[0], self.version[1]))
    }

    fn architectures(&self) -> Vec<c_int> {
        let mut count = 0;
        // SAFETY: it writes one integer, and fails only on a null pointer.
        unsafe { (self.nvrtc.nvrtcGetNumSupportedArchs)(&mut count) };
        let mut architectures = vec![0; count.try_into().unwrap_or(0)];
        // SAFETY: there is room for that many.
        unsafe { (self.nvrtc.nvrtcGetSupportedArchs)(architectures.as_mut_ptr()) };
        architectures
    }

    /// A cubin, which loads even where NVRTC is newer than the driver. For a GPU newer than NVRTC, PTX.
    pub fn compile(&self, source: &Source, architecture: c_int) -> Result<Compiled> {
        let (nvrtc, [major, minor]) = (&self.nvrtc, self.version);
        let nearest =
            self.architectures().into_iter().filter(|&known| known <= architecture).max().ok_or_else(|| {
                Error::unsupported(format!("NVRTC {major}.{minor} no longer compiles for sm_{architecture}"))
                    .with_remedy("install the NVRTC of CUDA 12")
            })?;
        let ptx: Output = (nvrtc.nvrtcGetPTXSize, nvrtc.nvrtcGetPTX);
        let (target, code) = match nearest == architecture {
            true => (format!("-arch=sm_{nearest}"), (nvrtc.nvrtcGetCUBINSize, nvrtc.nvrtcGetCUBIN)),
            false => (format!("-arch=compute_{nearest}"), ptx),
        };
        let compiler = Compiler {
            name: "NVRTC",
            create: nvrtc.nvrtcCreateProgram,
            compile: nvrtc.nvrtcCompileProgram,
            destroy: nvrtc.nvrtcDestroyProgram,
            log: (nvrtc.nvrtcGetProgramLogSize, nvrtc.nvrtcGetProgramLog),
            add_name: nvrtc.nvrtcAddNameExpression,
            lowered_name: nvrtc.nvrtcGetLoweredName,
        };
        let (toolkit, mut options) = (Toolkit::Installed { major }, self.options(source, target));
        // On sm_90, Vulkan has the sampler in the upper half of a handle, and ptxas replaces that half with 0. CUDA's own
        // handles have 0 there, so keeping it changes nothing on a stream. Older versions lack the option.
        let reads_samplers = architecture != 90 || self.version >= [12, 9];
        options.extend((architecture == 90 && reads_samplers).then(|| "--ptxas-options=--set-texmode-raw=true".into()));
        let headers = [compile::headers(source, toolkit), headers_with_byte_order_marks(source)].concat();
        let build = |definitions: &str| {
            let headers = [&headers[..], &[(PRELUDE_FILE.into(), format!("{PRELUDE}{definitions}"))]].concat();
            compiler.build(source, (&source.name, &source.text), &headers, &options)
        };
        let mut program = compile::compile(source, toolkit, build).map_err(|error| {
            match error.message().contains(BYTE_ORDER_MARK) {
                true => {
                    error.with_remedy("save the header as UTF-8 without a byte-order mark, which NVRTC cannot read")
                }
                false => error,
            }
        })?;
        let ptx = String::from_utf8_lossy(&program.output(ptx)?).into_owned();
        if let Some(instruction) = ptx::hardware_trap(&ptx) {
            let message =
                format!("{} has the instruction {instruction}, whose trap can stop the GPU from drawing", source.name);
            return Err(Error::new(ErrorKind::Compile, message)
                .with_remedy("call surf2Dwrite and its like, which are checked, or use the mode .zero or .clamp"));
        }
        let (warnings, instances) = (about_the_source(&program.warnings), mem::take(&mut program.instances));
        Ok(Compiled { code: program.output(code)?, ptx, reads_samplers, warnings, instances })
    }

    fn options(&self, source: &Source, target: String) -> Vec<Vec<u8>> {
        let is_given = |names: &[&str]| {
            source
                .options
                .iter()
                .any(|option| names.contains(&option.trim_start_matches('-').split('=').next().unwrap_or("")))
        };
        // A function without __device__ is one for the device, as on the other back ends.
        let defaults = [
            (!is_given(&["default-device", "device-as-default-execution-space"])).then(|| "-default-device".into()),
            (!is_given(&["arch", "gpu-architecture"])).then_some(target),
            (!is_given(&["std"])).then(|| "-std=c++17".into()),
            (!is_given(&["use_fast_math"]) && source.fast_math).then(|| "--use_fast_math".into()),
            // Unoptimised, a checked surface access keeps a trapping instruction in a branch that is never taken.
            (is_given(&["G", "device-debug"]) && !is_given(&["dopt"])).then(|| "--dopt=on".into()),
            Some(format!("--pre-include={PRELUDE_FILE}")),
        ];
        // Our headers need C++17, which takes nearly all older code.
        let given = source
            .options
            .iter()
            .map(|option| option.replace("std=c++11", "std=c++17").replace("std=c++14", "std=c++17"));
        let words = defaults.into_iter().flatten().chain(given).map(String::into_bytes);
        words.chain(self.includes.iter().map(|folder| include_option(folder))).collect()
    }
}

/// Leaves out that NVIDIA's headers, or the source, spell a standard macro in another way than our stand-ins do.
fn about_the_source(log: &str) -> String {
    let is_wanted = |message: &&str| !message.starts_with("Remark:") && !message.contains("vkcuda/std/");
    log.split("\n\n").filter(is_wanted).collect::<Vec<_>>().join("\n\n")
}

/// NVRTC cannot read a file that starts with a byte-order mark, so such headers are handed over without it. It finds
/// them only by the name in the `#include`, which limits this to names that the include folders resolve.
fn headers_with_byte_order_marks(source: &Source) -> Vec<Header> {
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
