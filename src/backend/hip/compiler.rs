//! Compiles CUDA source with hipRTC, and reads what the code object says of its kernels.

use std::{mem, sync::LazyLock};

use rmpv::Value;

use super::sys::Hiprtc;
use crate::{
    backend::{
        compile::{self, Toolkit},
        ffi::rtc::Compiler,
        host::{BUILTINS_SOURCE, PITCHED_SURFACE_SOURCE, WARP_SOURCE},
    },
    error::{Error, ErrorKind, Result},
    types::Source,
};

const PRELUDE_FILE: &str = "vkcuda-prelude.h";
const VECTORS: &str = "char uchar short ushort int uint long ulong longlong ulonglong float double";

static PRELUDE: LazyLock<String> = LazyLock::new(|| {
    let files = [
        include_str!("../../../shaders/runtime/hip/types.h"),
        BUILTINS_SOURCE,
        PITCHED_SURFACE_SOURCE,
        include_str!("../../../shaders/runtime/hip/functions.h"),
        WARP_SOURCE,
    ];
    let vectors = VECTORS.split(' ').flat_map(|element| (1..=4).map(move |count| format!("{element}{count}")));
    let renames = vectors.map(|name| format!("#define {name} vkcuda_{name}\n#define make_{name} vkcuda_make_{name}\n"));
    files.concat() + &renames.collect::<String>()
});

/// Not `-ffast-math`, under which NaN is undefined: CUDA's fast maths keeps it.
const FAST_MATH_OPTIONS: [&str; 3] = ["-fapprox-func", "-freciprocal-math", "-fgpu-flush-denormals-to-zero"];

/// The type and the name that begin the ELF note `NT_AMDGPU_METADATA`.
const METADATA_NOTE: &[u8] = b"\x20\0\0\0AMDGPU\0\0";

/// An entry point, as the code object describes it. HIP has no call that tells the parameters.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Entry {
    pub name: String,
    pub parameter_sizes: Vec<usize>,
    pub max_block_threads: u32,
    pub static_shared_bytes: u32,
}

#[derive(Debug)]
pub(super) struct Compiled {
    /// A code object.
    pub code: Vec<u8>,
    pub warnings: String,
    pub instances: Vec<(String, String)>,
}

impl Hiprtc {
    /// Compiles for an architecture such as `gfx1100`.
    pub(super) fn compile(&self, source: &Source, architecture: &str) -> Result<Compiled> {
        let compiler = Compiler {
            name: "hipRTC",
            create: self.hiprtcCreateProgram,
            compile: self.hiprtcCompileProgram,
            destroy: self.hiprtcDestroyProgram,
            log: (self.hiprtcGetProgramLogSize, self.hiprtcGetProgramLog),
            add_name: self.hiprtcAddNameExpression,
            lowered_name: self.hiprtcGetLoweredName,
        };
        let target = format!("--offload-arch={architecture}");
        // Like NVRTC, it has to let kernels narrow in braces, cast freely and forget to return.
        let mut options = vec![
            &*target,
            "-std=c++17",
            "-Wno-c++11-narrowing",
            "-fno-strict-aliasing",
            "-fno-strict-return",
            "-fno-strict-float-cast-overflow",
        ];
        let given = compile::options::for_clang(source)?;
        options.extend(FAST_MATH_OPTIONS.iter().filter(|_| given.fast_math));
        let options: Vec<_> =
            options.into_iter().chain(given.flags.iter().map(String::as_str)).map(Vec::from).collect();
        // hipRTC writes a file under the program's name, so the user's goes only into a `#line`.
        let name: String = source.name.bytes().map(|byte| format!("\\{byte:03o}")).collect();
        let text = format!("#include <{PRELUDE_FILE}>\n#line 1 \"{name}\"\n{}", source.text);
        let headers = compile::headers(source, Toolkit::BuiltIn);
        let mut program = compile::compile(source, Toolkit::BuiltIn, |definitions| {
            let headers = [&headers[..], &[(PRELUDE_FILE.into(), format!("{}{definitions}", *PRELUDE))]].concat();
            compiler.build(source, ("vkcuda-source.cu", &text), &headers, &options)
        })?;
        let (warnings, instances) = (mem::take(&mut program.warnings), mem::take(&mut program.instances));
        Ok(Compiled { code: program.output((self.hiprtcGetCodeSize, self.hiprtcGetCode))?, warnings, instances })
    }
}

pub(super) fn entries(code: &[u8]) -> Result<Vec<Entry>> {
    let read = || {
        let note = code.windows(METADATA_NOTE.len()).position(|bytes| bytes == METADATA_NOTE)?;
        let metadata = rmpv::decode::read_value(&mut &code[note + METADATA_NOTE.len()..]).ok()?;
        list(&metadata["amdhsa.kernels"]).iter().map(entry).collect::<Option<_>>()
    };
    read().ok_or_else(|| Error::new(ErrorKind::Compile, "hipRTC's code object does not describe its kernels"))
}

fn entry(kernel: &Value) -> Option<Entry> {
    let number = |value: &Value| u32::try_from(value.as_u64()?).ok();
    let is_hidden = |argument: &Value| argument[".value_kind"].as_str().is_some_and(|kind| kind.starts_with("hidden_"));
    let parameters = list(&kernel[".args"]).iter().filter(|argument| !is_hidden(argument));
    Some(Entry {
        name: kernel[".name"].as_str()?.into(),
        parameter_sizes: parameters
            .map(|argument| Some(number(&argument[".size"])? as usize))
            .collect::<Option<_>>()?,
        max_block_threads: number(&kernel[".max_flat_workgroup_size"])?,
        static_shared_bytes: number(&kernel[".group_segment_fixed_size"])?,
    })
}

/// An empty list is left out.
fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
