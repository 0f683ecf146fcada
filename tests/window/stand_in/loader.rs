//! Puts the stand-in between the library and the real Vulkan loader.

use std::{
    ffi::{CStr, CString},
    fs,
    mem::{transmute, zeroed},
    os::unix::ffi::OsStrExt,
    process::Command,
    sync::OnceLock,
};

use anyhow::{Result, ensure};
use vkcuda::ash::vk;

use super::hooks::instance_function;

const LOADER: &CStr = c"libvulkan.so.1";
/// A library under the loader's name, whose one function calls back into this program.
const SHIM: &str = "void* (*target)(void*, const char*);
void* vkGetInstanceProcAddr(void* instance, const char* name) { return target(instance, name); }";

pub(super) static REAL: OnceLock<vk::PFN_vkGetInstanceProcAddr> = OnceLock::new();

/// Call it before anything in the process has loaded Vulkan.
pub fn install() -> Result<()> {
    let folder = tempfile::tempdir()?;
    fs::write(folder.path().join("shim.c"), SHIM)?;
    let flags = ["-x", "c", "-shared", "-fPIC", "-Wl,-soname,libvulkan.so.1", "-o", "shim.so", "shim.c"];
    ensure!(Command::new("g++").args(flags).current_dir(&folder).status()?.success(), "the shim did not compile");
    let shim_path = CString::new(folder.path().join("shim.so").as_os_str().as_bytes())?;

    // SAFETY: both libraries stay loaded, and each symbol is used as the type that it has.
    unsafe {
        let open = |path: &CStr| {
            let library = libc::dlopen(path.as_ptr(), libc::RTLD_NOW);
            ensure!(!library.is_null(), "cannot load {path:?}");
            Ok(library)
        };
        let entry_of = |library| libc::dlsym(library, c"vkGetInstanceProcAddr".as_ptr());
        let (real, mut found) = (open(LOADER)?, zeroed());
        ensure!(libc::dladdr(entry_of(real), &mut found) != 0, "the loader has no path");
        let real_path = CStr::from_ptr(found.dli_fname).to_owned();
        libc::dlclose(real);

        // A name stands for the first library that is loaded under it.
        let shim = open(&shim_path)?;
        ensure!(open(LOADER)? == shim, "the real loader is in use already");
        let real = transmute::<*mut libc::c_void, vk::PFN_vkGetInstanceProcAddr>(entry_of(open(&real_path)?));
        REAL.get_or_init(|| real);
        libc::dlsym(shim, c"target".as_ptr()).cast::<vk::PFN_vkGetInstanceProcAddr>().write(instance_function);
    }
    Ok(())
}
