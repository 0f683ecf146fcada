//! Builds a kernel's source into a shared object with Clang.

use std::{
    env,
    ffi::OsString,
    path::{Path, PathBuf},
    process::Command,
    sync::atomic::{AtomicU64, Ordering},
};

use super::{
    hazard, ir,
    module::{INSTANCE_PREFIX, SharedObject, runs_code_at_load},
    scan::{Scanned, scan},
    workshop::{Stage, Workshop},
};
use crate::{
    backend::Contents,
    backend::{
        compile::{self, Toolkit, options::ClangOptions},
        host::{BUILTINS_SOURCE, PITCHED_SURFACE_SOURCE, WARP_SOURCE},
    },
    error::{Error, ErrorKind, Result},
    types::Source,
};

/// The compiler sees the source under this name, and messages get the user's back. So no name needs escaping.
pub(super) const SOURCE_FILE: &str = "vkcuda-source.cu";
pub(super) const PRELUDE_FILE: &str = "vkcuda-prelude.h";

const PRELUDE: [&str; 11] = [
    include_str!("../../../shaders/runtime/cpu/types.h"),
    BUILTINS_SOURCE,
    include_str!("../../../shaders/runtime/cpu/launch.h"),
    include_str!("../../../shaders/runtime/cpu/maths.h"),
    include_str!("../../../shaders/runtime/cpu/intrinsics.h"),
    include_str!("../../../shaders/runtime/cpu/rare.h"),
    WARP_SOURCE,
    PITCHED_SURFACE_SOURCE,
    include_str!("../../../shaders/runtime/cpu/surface.h"),
    include_str!("../../../shaders/runtime/cpu/sampling.h"),
    include_str!("../../../shaders/runtime/cpu/texture.h"),
];

/// The first whose casts can saturate.
const OLDEST_CLANG: u32 = 14;

/// As with NVRTC, the host's headers are out of reach, and no macro leads a header to the host's intrinsics.
const PREPROCESS: &str = "-E -x c++ -std=c++17 -nostdinc -U__clang__ -U__GNUC__ -U__x86_64__ -U__linux__ -U__SSE__ \
    -U__SSE2__ -U__ARM_NEON -Wmacro-redefined -W#warnings";

/// Kernels cast pointers, overflow and forget to return freely, and can see neither `errno` nor float exceptions.
/// The warnings are those that NVRTC gives too.
const TRANSLATE: &str = "-S -emit-llvm -Xclang -disable-llvm-passes -x c++ -std=c++17 -nostdinc -O3 -march=native -fPIC \
    -fvisibility=hidden -fno-exceptions -fno-rtti -fno-strict-aliasing -fwrapv -fsigned-char -fno-math-errno \
    -fno-trapping-math -ffp-contract=fast -fno-plt -fno-stack-protector -fstack-clash-protection -fno-strict-return \
    -fno-strict-float-cast-overflow -fsanitize=integer-divide-by-zero -fno-sanitize-recover=all -Wreturn-type \
    -Wuninitialized -Wunused-variable -Wdivision-by-zero -Wshift-count-overflow -Warray-bounds -Wformat \
    -Wreturn-stack-address -Werror=vla";

const OPTIMISE: &str = "-O3 -march=native -fPIC -ffp-contract=fast";

/// Without start files, and with no function named to run first or last, the linker adds no code of its own.
const LINK: &str = "-shared -nostartfiles -Wl,-z,defs,--as-needed -Wl,-init=vkcuda.none -Wl,-fini=vkcuda.none";

/// Not `-ffast-math`, under which NaN is undefined: CUDA's fast maths keeps it.
const FAST_MATH: [&str; 3] = ["-fassociative-math", "-freciprocal-math", "-fno-signed-zeros"];

pub(super) struct Compiler {
    /// The program, and any arguments that `CXX` gives it.
    words: Vec<OsString>,
    pub version: String,
}

impl Compiler {
    /// The first of `CXX` and the usual names that is a Clang.
    pub fn find() -> Result<Self> {
        let versions = (OLDEST_CLANG..OLDEST_CLANG + 16).rev().map(|version| format!("clang++-{version}"));
        let mut names = env::var("CXX").into_iter().chain(["clang++".into()]).chain(versions);
        names.find_map(|name| Self::probe(&name)).ok_or_else(|| {
            let message = format!("the CPU back end has no C++ compiler: it needs Clang {OLDEST_CLANG} or later");
            Error::new(ErrorKind::Missing, message)
                .with_remedy("install it (Debian and Ubuntu: clang), or name it in CXX")
        })
    }

    fn probe(name: &str) -> Option<Self> {
        let is_path = Path::new(name).is_file();
        let words = if is_path { vec![name.into()] } else { name.split_whitespace().map(Into::into).collect() };
        let mut compiler = Self { words, version: String::new() };
        let output = Command::new(compiler.words.first()?).args(&compiler.words[1..]).arg("--version").output().ok()?;
        compiler.version = String::from_utf8_lossy(&output.stdout).lines().next()?.into();
        let major: u32 = compiler.version.split_once("clang version ")?.1.split('.').next()?.parse().ok()?;
        (major >= OLDEST_CLANG).then_some(compiler)
    }

    fn command(&self, flags: &str) -> Command {
        let mut command = Command::new(&self.words[0]);
        command.args(&self.words[1..]).args(["-Wno-everything", "-fdiagnostics-color=never"]);
        command.args(flags.split_whitespace());
        command
    }

    pub fn build(&self, source: &Source) -> Result<SharedObject> {
        let options = compile::options::for_clang(source)?;
        let mut build = Build::start(self, source, options)?;
        for (name, text) in compile::headers(source, Toolkit::BuiltIn) {
            build.workshop.write(&format!("include/{name}"), &format!("#pragma GCC system_header\n#line 1\n{text}"))?;
        }
        compile::compile(source, Toolkit::BuiltIn, |definitions| {
            let code = build.translate(definitions)?;
            build.link(&code)
        })
    }
}

/// Clang takes longer to start than to translate a small kernel, so the later stages start beside the first.
struct Build<'a> {
    compiler: &'a Compiler,
    source: &'a Source,
    options: ClangOptions,
    /// Each is `None` unless it is waiting for its input. They end before their folder goes.
    translator: Option<Stage>,
    linker: Option<Stage>,
    library: PathBuf,
    workshop: Workshop,
    warnings: String,
}

impl<'a> Build<'a> {
    fn start(compiler: &'a Compiler, source: &'a Source, options: ClangOptions) -> Result<Self> {
        // The dynamic linker would take a path that it has seen before for the module that it already has.
        static BUILDS: AtomicU64 = AtomicU64::new(0);
        let workshop = Workshop::open()?;
        let library = workshop.path().join(format!("module-{}.so", BUILDS.fetch_add(1, Ordering::Relaxed)));
        let (translator, linker, warnings) = (None, None, String::new());
        let mut build = Self { compiler, source, options, translator, linker, library, workshop, warnings };
        // A wrapper may let only so many compilers run at once, and waiting ones would then keep the first out.
        if compiler.words.len() == 1 {
            build.translator = Some(build.start_translator()?);
            build.linker = Some(build.start_linker()?);
        }
        Ok(build)
    }

    /// From plain C++ to LLVM IR.
    fn start_translator(&self) -> Result<Stage> {
        let mut command = self.compiler.command(TRANSLATE);
        let is_for_preprocessor = |flag: &&String| ["-D", "-U", "-I"].iter().any(|it| flag.starts_with(it));
        command.args(self.options.flags.iter().filter(|flag| !is_for_preprocessor(flag)));
        command.args(FAST_MATH.iter().filter(|_| self.options.fast_math)).args(["-o", "-", "-"]);
        self.workshop.start(command)
    }

    /// From LLVM IR to the library.
    fn start_linker(&self) -> Result<Stage> {
        let mut command = self.compiler.command(OPTIMISE);
        command.args(self.options.flags.iter().filter(|&flag| flag == "-ffp-contract=off"));
        command.args(LINK.split_whitespace()).args(["-x", "ir", "-", "-o"]).arg(&self.library);
        self.workshop.start(command)
    }

    /// The source as LLVM IR.
    fn translate(&mut self, definitions: &str) -> Result<String> {
        let (source, workshop) = (self.source, &self.workshop);
        let mut text = source.text.clone();
        for (index, name) in source.kernels.iter().enumerate() {
            text += &format!(
                "\n\n#line 1 \"the kernel's name\"\nextern \"C\" __variable__ const auto {INSTANCE_PREFIX}{index} = \
                 &::vkcuda_cpu::EntryOf<&{name} >::entry;"
            );
        }
        let prelude = format!("#pragma GCC system_header\n{}{definitions}", PRELUDE.concat());
        let mut preprocess = self.compiler.command(PREPROCESS);
        // Not -isystem, which the user's folders would come before.
        preprocess.arg("-I").arg(workshop.path().join("include"));
        preprocess.arg("-include").arg(workshop.write(PRELUDE_FILE, &prelude)?);
        for include_dir in &source.include_dirs {
            // Joining keeps a relative name such as "-" from being read as an option.
            preprocess.arg("-I").arg(Path::new(".").join(include_dir));
        }
        preprocess.args(compile::macros::as_options(source));
        preprocess.args(&self.options.flags).arg(workshop.write(SOURCE_FILE, &text)?);
        let preprocessor = workshop.start(preprocess)?;
        self.warnings.clear();
        let scanned = scan(&self.finish(preprocessor, "", None)?, &source.name)?;
        let base_name = |name: &str| name.split('<').next()?.rsplit(':').next().map(|it| it.trim().to_owned());
        let is_kernel =
            |name: &&String| !name.contains('<') || base_name(name).is_some_and(|it| scanned.templates.contains(&it));
        if let Some(name) = source.kernels.iter().find(|name| !is_kernel(name)) {
            return Err(compile::did_not_compile(source, &format!("{name} names no __global__ template")));
        }

        let translator = self.translator.take().map_or_else(|| self.start_translator(), Ok)?;
        let code = self.finish(translator, &scanned.text, Some(&scanned))?;
        match ir::dynamically_initialised(&code) {
            Some(variable) => Err(self.dynamic_initialiser(&format!("the variable {variable}"))),
            None => Ok(ir::as_on_a_gpu(&code)),
        }
    }

    #[allow(unsafe_code)]
    fn link(&mut self, code: &str) -> Result<SharedObject> {
        let hazard = hazard::of_ir(code);
        let linker = self.linker.take().map_or_else(|| self.start_linker(), Ok)?;
        self.finish(linker, code, None)?;
        let bytes = std::fs::read(&self.library).map_err(|error| Error::io("read the compiled kernel", error))?;
        if runs_code_at_load(&bytes) {
            return Err(self.dynamic_initialiser("it"));
        }
        let contents = Contents { warnings: std::mem::take(&mut self.warnings), hazard, ..Contents::default() };
        // SAFETY: it has just been built from the scanned source, and has no code that runs when it is loaded.
        unsafe { SharedObject::load(&self.library, &bytes, self.source, contents) }
    }

    fn dynamic_initialiser(&self, what: &str) -> Error {
        let log = format!("{what} has a dynamic initialiser or finaliser, which CUDA does not allow");
        compile::did_not_compile(self.source, &log)
            .with_remedy("give global variables constant values, such as {0, 1, 0} in place of make_float3(0, 1, 0)")
    }

    /// Gives the stage's output. Its log, with the user's name for the source, is an error or joins the warnings.
    fn finish(&mut self, stage: Stage, input: &str, scanned: Option<&Scanned>) -> Result<String> {
        let output = stage.finish(input)?;
        let mut log = String::new();
        for line in String::from_utf8_lossy(&output.stderr).lines().filter(|line| !line.ends_with(" generated.")) {
            let ends = scanned.iter().flat_map(|scanned| &scanned.function_ends);
            match ends.into_iter().find(|(place, _)| line.starts_with(place)) {
                Some((_, name)) => log += &line.replace("non-void function does", &format!("function '{name}' does")),
                None => log += line,
            }
            log += "\n";
        }
        let folder = self.workshop.path().join("");
        let log = log.replace(&*folder.to_string_lossy(), "").replace(SOURCE_FILE, &self.source.name);
        if !output.status.success() {
            return Err(compile::did_not_compile(
                self.source,
                &if log.is_empty() { output.status.to_string() } else { log },
            ));
        }
        self.warnings += &log;
        Ok(String::from_utf8_lossy(&output.stdout).into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backend::Module;

    #[test]
    fn a_wrapper_that_runs_one_compiler_at_a_time_works() -> Result<()> {
        let (lock, mut compiler) = (tempfile::NamedTempFile::new().unwrap(), Compiler::find()?);
        compiler.words.splice(..0, ["flock".into(), "--timeout=30".into(), lock.path().into()]);
        let module = compiler.build(&Source::from(r#"extern "C" __global__ void alone() {}"#))?;
        assert_eq!(module.contents().kernels[0].name, "alone");
        Ok(())
    }
}
