//! Builds a kernel's source into a shared object with the system's C++ compiler.
#![allow(unsafe_code)]

use std::{
    env,
    ffi::OsString,
    fs,
    path::Path,
    process::{Command, Stdio},
    sync::atomic::{AtomicU64, Ordering},
};

use super::{kernel::SharedObject, scan::scan};
use crate::{
    backend::host::PITCHED_SURFACE_SOURCE,
    error::{Error, ErrorKind, Result},
    types::{DEVICE_HEADER, Source},
};

/// The compiler sees the source under this name, and messages get the user's back. So no name needs escaping.
pub(super) const SOURCE_FILE: &str = "vkcuda-source.cu";
pub(super) const PRELUDE_FILE: &str = "vkcuda-prelude.h";

const PRELUDE: [&str; 8] = [
    include_str!("../../../shaders/runtime/cpu/types.h"),
    include_str!("../../../shaders/runtime/cpu/launch.h"),
    include_str!("../../../shaders/runtime/cpu/maths.h"),
    include_str!("../../../shaders/runtime/cpu/intrinsics.h"),
    PITCHED_SURFACE_SOURCE,
    include_str!("../../../shaders/runtime/cpu/surface.h"),
    include_str!("../../../shaders/runtime/cpu/sampling.h"),
    include_str!("../../../shaders/runtime/cpu/texture.h"),
];

/// Kernels cast pointers and overflow freely, narrow in braces, and can see neither `errno` nor float exceptions.
const FLAGS: &str = "-std=c++17 -O3 -march=native -fPIC -fvisibility=hidden -w -Wno-narrowing -fdiagnostics-color=never \
    -fno-exceptions -fno-rtti -fno-strict-aliasing -fwrapv -fsigned-char -fno-math-errno -fno-trapping-math \
    -ffp-contract=fast -fno-plt -fno-stack-protector -fsanitize=integer-divide-by-zero -fno-sanitize-recover=all";

/// Not `-ffast-math`, under which NaN is undefined: CUDA's fast maths keeps it.
const FAST_MATH_FLAGS: [&str; 3] = ["-fassociative-math", "-freciprocal-math", "-fno-signed-zeros"];

/// Without start files, and with no function named to run first or last, the linker adds no code of its own.
const LINK_FLAGS: [&str; 5] =
    ["-shared", "-nostartfiles", "-Wl,-z,defs,--as-needed", "-Wl,-init=vkcuda.none", "-Wl,-fini=vkcuda.none"];

pub(super) struct Compiler {
    /// The program, and any arguments that `CXX` gives it.
    words: Vec<OsString>,
    pub version: String,
}

impl Compiler {
    /// `CXX` where it is set, and otherwise the first usual name that runs.
    pub fn find() -> Result<Self> {
        let chosen = env::var("CXX").ok().filter(|chosen| !chosen.trim().is_empty());
        let names = chosen.as_deref().map_or(vec!["c++", "g++", "clang++"], |chosen| vec![chosen]);
        names.iter().find_map(|name| Self::probe(name)).ok_or_else(|| {
            let tried = names.join(", ");
            Error::new(ErrorKind::Missing, format!("the CPU back end cannot run a C++ compiler: tried {tried}"))
                .with_remedy("install one (Debian and Ubuntu: g++), or name it in CXX")
        })
    }

    fn probe(name: &str) -> Option<Self> {
        let is_path = Path::new(name).is_file();
        let words = if is_path { vec![name.into()] } else { name.split_whitespace().map(Into::into).collect() };
        let mut compiler = Self { words, version: String::new() };
        let output = compiler.command().arg("--version").output().ok().filter(|output| output.status.success())?;
        compiler.version = String::from_utf8_lossy(&output.stdout).lines().next()?.into();
        Some(compiler)
    }

    fn command(&self) -> Command {
        let mut command = Command::new(&self.words[0]);
        command.args(&self.words[1..]).stdin(Stdio::null());
        command
    }

    pub fn build(&self, source: &Source) -> Result<SharedObject> {
        // The dynamic linker would take a path that it has seen before for the module that it already has.
        static BUILDS: AtomicU64 = AtomicU64::new(0);
        let folder = tempfile::tempdir().map_err(|error| Error::io("make a folder to compile in", error))?;
        let write = |name: &str, text: &str| {
            let path = folder.path().join(name);
            fs::write(&path, text).map_err(|error| Error::io(format_args!("write {}", path.display()), error))?;
            Ok::<_, Error>(path)
        };
        let run = |command: &mut Command| run(command, folder.path(), &source.name);
        let fast_math = if source.fast_math { &FAST_MATH_FLAGS[..] } else { &[] };

        write("vkcuda.cuh", DEVICE_HEADER)?;
        let mut preprocess = self.command();
        // As with NVRTC, the host's headers are out of reach.
        preprocess.args(["-E", "-std=c++17", "-w", "-nostdinc", "-I"]).arg(folder.path());
        preprocess.arg("-include").arg(write(PRELUDE_FILE, &PRELUDE.concat())?);
        for include_dir in &source.include_dirs {
            // Joining keeps a relative name such as "-" from being read as an option.
            preprocess.arg("-I").arg(Path::new(".").join(include_dir));
        }
        preprocess.args(source.defines.iter().map(|(name, value)| format!("-D{name}={value}")));
        let scanned = scan(&run(preprocess.args(["-x", "c++"]).arg(write(SOURCE_FILE, &source.text)?))?, &source.name)?;

        let mut compile = self.command();
        compile.args(FLAGS.split(' ')).args(fast_math).args(["-S", "-o", "-"]);
        let assembly = run(compile.arg(write("module.ii", &scanned.text)?))?;
        if assembly.lines().any(runs_at_load) {
            let message = format!("{} has a dynamic initialiser or finaliser, which CUDA does not allow", source.name);
            return Err(Error::new(ErrorKind::Compile, message)
                .with_remedy("give global variables constant values and constexpr constructors"));
        }

        let object = folder.path().join(format!("module-{}.so", BUILDS.fetch_add(1, Ordering::Relaxed)));
        run(self.command().args(LINK_FLAGS).arg(write("module.s", &assembly)?).arg("-o").arg(&object))?;
        // SAFETY: neither the assembly nor the linker gave it code to run when it is loaded or unloaded.
        unsafe { SharedObject::load(&object, &source.name, scanned) }
    }
}

/// The command's output or, as an error, its log with the user's name for the source.
fn run(command: &mut Command, folder: &Path, source_name: &str) -> Result<String> {
    let output = command.output().map_err(|error| Error::io("run the C++ compiler", error))?;
    if output.status.success() {
        return Ok(String::from_utf8_lossy(&output.stdout).into());
    }
    let log = String::from_utf8_lossy(&output.stderr).replace(&*folder.join("").to_string_lossy(), "");
    let log = if log.is_empty() { output.status.to_string() } else { log.replace(SOURCE_FILE, source_name) };
    Err(Error::new(ErrorKind::Compile, format!("{source_name} did not compile:\n{}", log.trim_end())))
}

/// Whether a line of assembly starts code that the dynamic linker would call.
fn runs_at_load(line: &str) -> bool {
    let mut words = line.split([' ', '\t', ',', '"']).filter(|word| !word.is_empty());
    match words.next() {
        Some(".section" | ".pushsection") => words.next().is_some_and(|section| {
            [".init", ".fini", ".preinit", ".ctors", ".dtors"].iter().any(|name| section.starts_with(name))
        }),
        Some(".type") => line.ends_with("gnu_indirect_function"),
        _ => false,
    }
}
