//! What nvcc has built from a file with host code.

use std::{fs, process::Command};

use vkcuda::{Backend, ErrorKind};

use crate::{
    answer,
    common::{assert_fails, open},
    names::{KERNELS, NAMES},
    variables::VARIABLES,
};

#[test]
#[ignore = "needs an NVIDIA GPU and nvcc"]
fn names_work_in_the_ptx_cubin_and_fatbin_of_nvcc() -> anyhow::Result<()> {
    let (gpu, folder) = (open(Backend::Cuda), tempfile::tempdir()?);
    let host_code = "#include <thread>\nint main() { std::thread([] { fill<12><<<1, 1>>>(nullptr); }).join(); }";
    fs::write(folder.path().join("all.cu"), format!("{KERNELS}{}\n{host_code}", VARIABLES.replace("twin", "pair")))?;
    for kind in ["ptx", "cubin", "fatbin"] {
        let mut nvcc = Command::new("nvcc");
        assert!(nvcc.args([&format!("-{kind}"), "-arch=native", "all.cu"]).current_dir(&folder).status()?.success());
        let code = fs::read(folder.path().join("all").with_extension(kind))?;
        let module = match kind {
            "ptx" => gpu.load_ptx(str::from_utf8(&code)?)?,
            // SAFETY: nvcc has just made it.
            _ => unsafe { gpu.load_binary(&code) }?,
        };
        for (name, expected) in NAMES.into_iter().chain([("fill<12>", 12)]) {
            assert_eq!(answer(&gpu, &module.function(name)?)?, expected, "{name} in the {kind}");
        }
        assert_fails(module.function("twin"), ErrorKind::InvalidInput, &["fx::twin", "gx::twin"]);
        assert_fails(module.function("fill<13>"), ErrorKind::InvalidInput, &["fill<12>", "instantiated"]);

        let mut stream = gpu.stream()?;
        stream.scope(|cuda| cuda.write_variable(&module.variable("taps")?, &[1, 2, 3]))?;
        stream.wait()?;
        assert_eq!(answer(&gpu, &module.function("sum")?)?, 6);
        let count = if kind == "fatbin" { "fx::count" } else { "count" };
        assert_eq!(stream.read_variable(&module.variable::<i32>(count)?)?, [1]);
    }
    Ok(())
}
