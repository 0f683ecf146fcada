//! Finds and loads a vendor's shared libraries at run time.
#![allow(unsafe_code)]

use std::{
    env,
    ffi::{CStr, OsStr, c_char, c_int, c_void},
    fmt,
    mem::ManuallyDrop,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    ptr,
    sync::OnceLock,
};

use crate::error::{Error, ErrorKind, Result};

/// Folders, separated by colons, that are searched before any other.
const PATH_VARIABLE: &str = "VKCUDA_LIBRARY_PATH";

/// A loaded library. It is never unloaded, which drivers do not survive.
pub(crate) struct Library {
    handle: ManuallyDrop<libloading::Library>,
    pub path: PathBuf,
}

impl Library {
    /// Loads the first of `names` from `VKCUDA_LIBRARY_PATH`, else the dynamic linker's path, else `folders`.
    pub fn find(names: &[&str], folders: &[PathBuf], remedy: &str) -> Result<Self> {
        let preferred = env::var_os(PATH_VARIABLE).unwrap_or_default();
        let preferred = env::split_paths(&preferred).filter(|folder| !folder.as_os_str().is_empty());
        let places: Vec<PathBuf> = preferred.chain([PathBuf::new()]).chain(folders.iter().cloned()).collect();
        let mut broken = String::new();
        for path in places.iter().flat_map(|place| names.iter().map(|name| place.join(name))) {
            match Self::open(path.clone()) {
                Ok(library) => return Ok(library),
                Err(error) if path.exists() => broken += &format!("\n  {error}"),
                Err(_) => {}
            }
        }
        let places: Vec<_> = (places.iter().map(|place| place.display().to_string()))
            .map(|place| if place.is_empty() { "the dynamic linker's path".into() } else { place })
            .collect();
        let message = format!("cannot load {}: looked in {}{broken}", names.join(" or "), places.join(", "));
        Err(Error::new(ErrorKind::Missing, message)
            .with_remedy(format!("{remedy}; if it is installed elsewhere, name its folder in {PATH_VARIABLE}")))
    }

    pub fn open(path: PathBuf) -> Result<Self> {
        // SAFETY: these are the vendor's own libraries, from folders that the user or the system chose.
        let handle = unsafe { libloading::Library::new(&path) }.map_err(|error| {
            let reason = std::error::Error::source(&error).map_or(error.to_string(), ToString::to_string);
            Error::new(ErrorKind::Missing, reason).with_source(error)
        })?;
        Ok(Self { handle: ManuallyDrop::new(handle), path })
    }

    /// The file that `function` is in, also where the dynamic linker found the library by its name alone.
    pub fn file_of(function: *const c_void) -> Option<PathBuf> {
        unsafe extern "C" {
            /// The first of the four pointers is the file's name.
            fn dladdr(address: *const c_void, info: *mut [*const c_char; 4]) -> c_int;
        }
        let mut info = [ptr::null(); 4];
        // SAFETY: it only looks the address up, and the name is a C string that lives as long as its library.
        let name =
            unsafe { (dladdr(function, &mut info) != 0 && !info[0].is_null()).then(|| CStr::from_ptr(info[0])) }?;
        Path::new(OsStr::from_bytes(name.to_bytes())).canonicalize().ok()
    }

    /// Its version and place, for a report.
    pub fn describe(&self, version: impl fmt::Display) -> String {
        format!("{version} ({})", self.path.display())
    }

    /// The first of `names` that the library exports.
    ///
    /// # Safety
    /// `F` is that function's type.
    pub unsafe fn function<F: Copy>(&self, names: &[&str]) -> Result<F> {
        // SAFETY: the caller vouches for the type.
        names.iter().find_map(|&name| unsafe { self.handle.get::<F>(name) }.ok().map(|symbol| *symbol)).ok_or_else(
            || {
                Error::new(ErrorKind::Missing, format!("{} has no {}", self.path.display(), names.join(" or ")))
                    .with_remedy("it is too old: update it")
            },
        )
    }
}

/// What `load` gave, the first time that it was asked for.
pub(crate) fn once<T>(cell: &'static OnceLock<Result<T>>, load: impl FnOnce() -> Result<T>) -> Result<&'static T> {
    cell.get_or_init(load).as_ref().map_err(Error::duplicate)
}

/// Declares C constants, and lists them for the test against the vendor's headers.
macro_rules! constants {
    ($($name:ident = $value:literal;)*) => {
        $(pub(super) const $name: std::ffi::c_int = $value;)*

        #[cfg(test)]
        pub(super) const CONSTANTS: &[(&str, std::ffi::c_int)] = &[$((stringify!($name), $value)),*];
    };
}
pub(crate) use constants;

/// Declares a table of C functions that return a status, and loads it. `as "other"` names a symbol to prefer.
macro_rules! function_table {
    ($(#[$doc:meta])* $table:ident { $($name:ident $(as $preferred:literal)? ($($argument:ty),*);)* }) => {
        $(#[$doc])*
        #[allow(non_snake_case, clippy::type_complexity)]
        pub(super) struct $table {
            $(pub $name: unsafe extern "C" fn($($argument),*) -> std::ffi::c_int,)*
            #[allow(dead_code, reason = "a table of optional functions only has to keep it")]
            pub library: $crate::backend::ffi::library::Library,
        }

        impl $table {
            /// Each function's name and the sizes of its arguments, for the test against the vendor's headers.
            #[cfg(test)]
            pub const SIGNATURES: &[(&str, &[usize])] = &[$((stringify!($name), &[$(size_of::<$argument>()),*])),*];

            pub fn load(library: $crate::backend::ffi::library::Library) -> $crate::error::Result<Self> {
                Ok(Self {
                    // SAFETY: the declarations follow the vendor's headers.
                    $($name: unsafe { library.function(&[$($preferred,)? stringify!($name)]) }?,)*
                    library,
                })
            }
        }
    };
}
pub(crate) use function_table;

/// Calls a function of a table, and names it in the error.
macro_rules! call {
    ($table:ident.$function:ident($($argument:expr),*)) => {
        $table.check(stringify!($function), ($table.$function)($($argument),*))
    };
}
pub(crate) use call;
