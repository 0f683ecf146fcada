//! The headers that are built in, and the toolkit's packages that hold the others.

use crate::types::{DEMO_HEADER, DEVICE_HEADER, MATH_HEADER, Source};

/// The name by which a header is included, and its text.
pub(crate) type Header = (String, String);

/// Where a back end's `cuda_fp16.h` and its like come from.
#[derive(Clone, Copy)]
pub(crate) enum Toolkit {
    /// NVIDIA's own, of this version of CUDA.
    Installed { major: u32 },
    /// Our stand-ins.
    BuiltIn,
}

/// A file of `shaders/runtime`: its path, its text, and the names that it stands in for.
type StandIn = (&'static str, &'static str, &'static str);

macro_rules! stand_ins {
    ($($path:literal: $names:literal,)*) => {
        &[$(($path, include_str!(concat!("../../../shaders/runtime/", $path)), $names)),*]
    };
}

/// No run-time compiler has the C and C++ headers, and the host's own are not device code.
pub(super) const STANDARD: &[StandIn] = stand_ins! {
    "std/stdint.h": "stdint.h cstdint inttypes.h cinttypes",
    "std/assert.h": "assert.h cassert",
    "std/stddef.h": "stddef.h cstddef stdarg.h cstdarg stdbool.h new initializer_list memory",
    "std/types.h": "sys/types.h",
    "std/float.h": "float.h cfloat",
    "std/limits.h": "limits.h climits",
    "std/math.h": "math.h cmath",
    "std/stdlib.h": "stdlib.h cstdlib",
    "std/stdio.h": "stdio.h cstdio",
    "std/string.h": "string.h cstring memory.h",
    "std/time.h": "time.h ctime",
    "std/iostream.h": "iostream ostream istream iosfwd iomanip sstream fstream string",
    "std/vector.h": "vector",
    "std/type_traits.h": "type_traits",
    "std/numeric_limits.h": "limits",
    "std/utility.h": "utility algorithm numeric functional iterator array",
    "std/cuda_runtime.h": "cuda.h cuda_runtime.h cuda_runtime_api.h device_launch_parameters.h device_functions.h \
        device_atomic_functions.h math_functions.h vector_types.h vector_functions.h builtin_types.h driver_types.h \
        driver_functions.h host_defines.h texture_types.h surface_types.h texture_fetch_functions.h \
        surface_functions.h texture_indirect_functions.h surface_indirect_functions.h cuda_texture_types.h \
        cuda_surface_types.h channel_descriptor.h cuda_gl_interop.h cuda_profiler_api.h",
};

const BESIDE_THE_TOOLKIT: &[StandIn] = stand_ins! {
    "cuda/cub.h": "cub/cub.cuh",
};

const IN_PLACE_OF_THE_TOOLKIT: &[StandIn] = stand_ins! {
    "toolkit/small_float.h": "",
    "toolkit/small_float_base.h": "",
    "toolkit/cuda_fp16.h": "cuda_fp16.h",
    "toolkit/cuda_bf16.h": "cuda_bf16.h",
    "toolkit/math_constants.h": "math_constants.h",
    "toolkit/cuComplex.h": "cuComplex.h",
    "toolkit/curand_kernel.h": "curand_kernel.h curand.h",
    "toolkit/cooperative_groups.h": "cooperative_groups.h cooperative_groups/reduce.h cooperative_groups/scan.h \
        cooperative_groups/memcpy_async.h",
    "toolkit/cub.h": "cub/cub.cuh cub/block/block_reduce.cuh cub/block/block_scan.cuh cub/block/block_load.cuh \
        cub/block/block_store.cuh cub/block/block_radix_sort.cuh cub/warp/warp_reduce.cuh cub/warp/warp_scan.cuh",
    "toolkit/cuda_std.h": "cuda/functional cuda/std/array cuda/std/cassert cuda/std/cfloat cuda/std/climits \
        cuda/std/cmath cuda/std/cstddef cuda/std/cstdint cuda/std/functional cuda/std/limits cuda/std/numeric \
        cuda/std/type_traits cuda/std/utility",
};

/// What `source` can include besides its own files. One of those hides a stand-in of the same name.
pub(crate) fn headers(source: &Source, toolkit: Toolkit) -> Vec<Header> {
    let of_toolkit = match toolkit {
        Toolkit::Installed { .. } => BESIDE_THE_TOOLKIT,
        Toolkit::BuiltIn => IN_PLACE_OF_THE_TOOLKIT,
    };
    // A folder of the toolkit or of the system has these names too, but not as device code.
    let is_own =
        |folder: &&std::path::PathBuf| !["cuda_runtime.h", "features.h"].iter().any(|it| folder.join(it).exists());
    let own_folders: Vec<_> = source.include_dirs.iter().filter(is_own).collect();
    let mut headers = vec![("vkcuda.cuh".into(), DEVICE_HEADER.into()), ("vkcuda_math.cuh".into(), MATH_HEADER.into())];
    headers.push(("vkcuda_demo.cuh".into(), DEMO_HEADER.into()));
    for (path, text, names) in STANDARD.iter().chain(of_toolkit) {
        headers.push((format!("vkcuda/{path}"), (*text).into()));
        let names = names.split_whitespace().filter(|name| !own_folders.iter().any(|it| it.join(name).is_file()));
        // C headers are often included with C linkage.
        headers.extend(names.map(|name| (name.into(), format!("extern \"C++\" {{\n#include <vkcuda/{path}>\n}}\n"))));
    }
    headers
}

/// A part of the toolkit's headers, as NVIDIA packages it for Python.
pub(crate) struct Package {
    /// What `vkcuda info` calls it.
    pub title: &'static str,
    /// A header by which it is recognised.
    pub witness: &'static str,
    /// For CUDA 12, and for 13.
    names: [&'static str; 2],
    prefixes: &'static [&'static str],
}

/// The first whose prefix fits has the header.
pub(crate) const PACKAGES: [Package; 4] = [
    Package {
        title: "CCCL headers",
        witness: "cub/block/block_reduce.cuh",
        names: ["nvidia-cuda-cccl-cu12", "nvidia-cuda-cccl"],
        prefixes: &["cub/", "thrust/", "cuda/", "nv/"],
    },
    Package {
        title: "cuRAND headers",
        witness: "curand_kernel.h",
        names: ["nvidia-curand-cu12", "nvidia-curand"],
        prefixes: &["curand"],
    },
    Package {
        title: "compiler headers",
        witness: "crt/mma.h",
        names: ["nvidia-cuda-nvcc-cu12", "nvidia-cuda-crt"],
        prefixes: &["crt/"],
    },
    Package {
        title: "runtime headers",
        witness: "cuda_fp16.h",
        names: ["nvidia-cuda-runtime-cu12", "nvidia-cuda-runtime"],
        prefixes: &[
            "cuda_fp",
            "cuda_bf16",
            "cuda_pipeline",
            "cuda_awbarrier",
            "cooperative_groups",
            "math_constants.h",
            "cuComplex.h",
            "mma.h",
        ],
    },
];

impl Package {
    pub fn how_to_get(&self, major: u32) -> String {
        format!("the Python package {} beside NVRTC's, as scripts/demo does", self.names[usize::from(major > 12)])
    }
}

pub(super) fn package_of(header: &str) -> Option<&'static Package> {
    PACKAGES.iter().find(|package| package.prefixes.iter().any(|prefix| header.starts_with(prefix)))
}
