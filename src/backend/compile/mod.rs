//! What every back end's compiler needs in order to take CUDA code as people write it.

pub(super) mod hazard;
mod headers;
mod implicit;
pub(super) mod macros;
pub(super) mod options;
mod symbols;

pub(super) use self::headers::{Header, PACKAGES, Toolkit, headers};
pub(crate) use self::{
    hazard::Hazard,
    symbols::{Symbol, find_symbol, mangled_variable},
};
use crate::{
    error::{Error, ErrorKind, Result},
    types::Source,
};

/// Calls `attempt` with text to put ahead of the source, until it compiles or has a fault of its own.
pub(super) fn compile<T>(source: &Source, toolkit: Toolkit, mut attempt: impl FnMut(&str) -> Result<T>) -> Result<T> {
    let mut definitions = macros::after_the_prelude(source);
    loop {
        match attempt(&definitions) {
            Err(error) if error.kind() == ErrorKind::Compile => {
                if !implicit::add_missing(&mut definitions, error.message()) {
                    return Err(with_remedy(error, source, toolkit));
                }
            }
            outcome => return outcome,
        }
    }
}

pub(super) fn did_not_compile(source: &Source, log: &str) -> Error {
    Error::new(ErrorKind::Compile, format!("{} did not compile:\n{}", source.name, log.trim_end()))
}

fn with_remedy(error: Error, source: &Source, toolkit: Toolkit) -> Error {
    const NVCC: &str = "build a file that has host code with `nvcc -cubin` and load that, or move its kernels to a \
                        file of their own";
    let Some(header) = missing_header(error.message()).map(str::to_owned) else {
        let is_host_code = ["<<<", "Unresolved extern", "undefined reference to", "undefined hidden symbol"];
        return match is_host_code.iter().any(|sign| error.message().contains(sign)) {
            true => error.with_remedy(format!("only device code can be compiled here: {NVCC}")),
            false => error,
        };
    };
    match (headers::package_of(&header), toolkit) {
        (Some(package), Toolkit::Installed { major }) => {
            let remedy = format!("install the toolkit of CUDA {major}, or {}", package.how_to_get(major));
            error.explained(ErrorKind::Missing, format_args!("CUDA's header {header} was not found")).with_remedy(remedy)
        }
        (Some(_), Toolkit::BuiltIn) => error
            .explained(ErrorKind::Unsupported, format_args!("this back end has no {header}"))
            .with_remedy("use the CUDA back end"),
        (None, _) => error.with_remedy(format!(
            "name the folder of {header} with -I or Source::with_include_dir. If {} needs it only for host code, {NVCC}",
            source.name
        )),
    }
}

/// As NVRTC and Clang report it.
fn missing_header(log: &str) -> Option<&str> {
    let of_nvrtc = || log.split_once("open source file \"")?.1.split('"').next();
    of_nvrtc().or_else(|| log.split_once("' file not found")?.0.rsplit('\'').next())
}
