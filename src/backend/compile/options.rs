//! NVRTC's options, for the back ends whose compiler is Clang.

use crate::{
    error::{Error, Result},
    types::Source,
};

/// These change how fast a kernel is or what is reported about it, or allow less exact results.
const WITHOUT_EFFECT: &str = "lineinfo generate-line-info G device-debug dopt maxrregcount restrict Xptxas ptxas-options \
    extra-device-vectorization default-device device-as-default-execution-space diag-suppress ftz prec-div prec-sqrt \
    expt-relaxed-constexpr expt-extended-lambda extended-lambda Wno-deprecated-gpu-targets";

pub(crate) struct ClangOptions {
    /// To follow the back end's own.
    pub flags: Vec<String>,
    pub fast_math: bool,
}

pub(crate) fn for_clang(source: &Source) -> Result<ClangOptions> {
    let mut options = ClangOptions { flags: Vec::new(), fast_math: source.fast_math };
    for option in &source.options {
        let bare = option.trim_start_matches('-');
        let flag = match bare.split_once('=').unwrap_or((bare, "")) {
            _ if option.len() > 2 && ["-D", "-U", "-I"].iter().any(|it| option.starts_with(it)) => option.clone(),
            ("std", standard @ ("c++17" | "c++20")) => format!("-std={standard}"),
            // Our headers need C++17, which takes nearly all older code.
            ("std", "c++11" | "c++14") | ("fmad", "true") => continue,
            ("fmad", "false") => "-ffp-contract=off".into(),
            ("w" | "disable-warnings", "") => "-w".into(),
            ("use_fast_math", "") => {
                options.fast_math = true;
                continue;
            }
            (name, _) if WITHOUT_EFFECT.split_whitespace().any(|known| known == name) => continue,
            _ => {
                return Err(Error::unsupported(format!(
                    "this back end has nothing like the compiler option {option:?}"
                ))
                .with_remedy("give it only on the CUDA back end"));
            }
        };
        options.flags.push(flag);
    }
    Ok(options)
}
