//! Holds our declarations against a vendor's C headers, by having the C++ compiler assert each fact.

use std::{ffi::c_int, fmt::Write, fs, path::PathBuf, process::Command};

use super::descriptor::DESCRIPTOR_BYTES;
use crate::{
    error::{Error, ErrorKind},
    types::{Format, Source},
};

#[path = "../../../tests/in_queue/table.rs"]
pub(crate) mod hazards;
#[path = "../../../tests/kernels/table.rs"]
pub(crate) mod table;

const PRELUDE: &str = "#include <cstddef>
template <std::size_t...> struct Sizes {};
template <class R, class... A> Sizes<sizeof(R), sizeof(A)...> sizes(R (*)(A...));
template <class, class> constexpr bool same = false;
template <class T> constexpr bool same<T, T> = true;
";

/// The folder that an environment variable names. A test that lacks it fails.
pub(crate) fn folder(variable: &str) -> PathBuf {
    std::env::var_os(variable).unwrap_or_else(|| panic!("{variable} is not set: scripts/test sets it")).into()
}

pub(crate) struct Facts(String);

impl Facts {
    pub fn about(headers: &[&str]) -> Self {
        Self(headers.iter().map(|header| format!("#include <{header}>\n")).chain([PRELUDE.into()]).collect())
    }

    pub fn holds(&mut self, condition: &str) {
        writeln!(self.0, "static_assert({condition});").unwrap();
    }

    pub fn constants(&mut self, constants: &[(&str, c_int)]) {
        constants.iter().for_each(|(name, value)| self.holds(&format!("{name} == {value}")));
    }

    /// Each function returns an `int` or an enum, and takes arguments of these sizes.
    pub fn signatures(&mut self, signatures: &[(&str, &[usize])]) {
        for (name, sizes) in signatures {
            let sizes: String = sizes.iter().map(|size| format!(", {size}")).collect();
            // Deduction passes over the templates that overload some of these names.
            self.holds(&format!("same<decltype(sizes(&{name})), Sizes<4{sizes}>>"));
        }
    }

    pub fn fits_a_descriptor(&mut self, name: &str) {
        self.holds(&format!("sizeof({name}) <= {DESCRIPTOR_BYTES} && alignof({name}) <= 8"));
    }

    /// `path` is the Rust one, which differs by a `base.` that C does not have and by `type_` for `type`.
    pub fn field<T, Field>(&mut self, name: &str, path: &str, offset: usize, _field: fn(*const T) -> *const Field) {
        let path = path.replace(' ', "").replace("base.", "").replace("type_", "type");
        let size = size_of::<Field>();
        self.holds(&format!("offsetof({name}, {path}) == {offset} && sizeof((({name}*)0)->{path}) == {size}"));
    }

    /// The compiler's complaints, if it has any.
    pub fn check(&self, include_folders: &[PathBuf]) -> Result<(), String> {
        let file = tempfile::Builder::new().suffix(".cpp").tempfile().unwrap();
        fs::write(&file, &self.0).unwrap();
        let mut compiler = Command::new("c++");
        compiler.args(["-std=c++17", "-fsyntax-only", "-w"]).arg(file.path());
        for folder in include_folders {
            compiler.arg("-I").arg(folder);
        }
        let output = compiler.output().expect("cannot run c++");
        if output.status.success() { Ok(()) } else { Err(String::from_utf8_lossy(&output.stderr).into()) }
    }
}

/// States the offset and size of each field, and that the struct fits a `Descriptor`.
macro_rules! layouts {
    ($facts:ident: $($layout:ident { $($($field:ident).+),* })*) => {$(
        $facts.fits_a_descriptor(stringify!($layout));
        $($facts.field::<$layout, _>(
            stringify!($layout),
            stringify!($($field).+),
            std::mem::offset_of!($layout, $($field).+),
            // SAFETY: this is never called.
            |layout| unsafe { &raw const (*layout).$($field).+ },
        );)*
    )*};
}
pub(crate) use layouts;

/// Every `.cu` file in `shaders/` and in the example crates, and those that check a machine.
pub(crate) fn shaders() -> Vec<Source> {
    const FOLDERS: [&str; 6] = [
        "shaders/examples",
        "shaders/runtime",
        "examples/bevy/src",
        "examples/eframe/src",
        "examples/vulkano/src",
        "src/bin/vkcuda/check",
    ];
    let root = PathBuf::from(env!("CARGO_MANIFEST_DIR"));
    let entries = FOLDERS.into_iter().flat_map(|folder| fs::read_dir(root.join(folder)).unwrap());
    let paths = entries.map(|entry| entry.unwrap().path()).filter(|path| path.extension() == Some("cu".as_ref()));
    let mut sources: Vec<_> = paths.map(|path| Source::from_file(path).unwrap()).collect();
    // As the examples compile them.
    for source in sources.iter_mut().filter(|source| !source.text.contains("#include")) {
        source.text.insert_str(0, "#include \"common.cuh\"\n#line 1\n");
    }
    assert!(!sources.is_empty());
    let mip_variant =
        [("MIP_FORMAT", Format::Rgba8Srgb as u32), ("MIP_SHAPE", 1), ("MIP_BY_ALPHA", 1), ("MIP_LEVELS", 2)];
    let define =
        |source| mip_variant.iter().fold(source, |source: Source, (name, value)| source.with_define(*name, value));
    sources.into_iter().map(define).collect()
}

#[track_caller]
pub(crate) fn assert_says(error: &Error, kind: ErrorKind, parts: &[&str]) {
    assert!(error.kind() == kind && parts.iter().all(|part| error.to_string().contains(part)), "{error:?}");
}
