//! Builds, loads and steers the stand-in drivers.

use std::{
    collections::BTreeMap,
    env,
    ffi::{CStr, CString, c_char, c_int},
    fs,
    os::unix::fs::symlink,
    path::PathBuf,
    process::Command,
};

use libloading::Library;
use tempfile::TempDir;

use crate::isolation::{Server, isolated};

pub const FAKE_CUDA: &[&str] = &["libcuda.so.1", "libcudart.so.13", "libnvrtc.so.13"];

/// Names, each with a number.
pub type Counts = BTreeMap<String, i32>;

pub struct Drivers {
    library: &'static Library,
    pub fakes_cuda: bool,
    /// What `VKCUDA_LIBRARY_PATH` names, where CUDA is fake.
    pub folder: TempDir,
}

/// Runs `test` in a process of its own, in which Vulkan is wrapped and the libraries named in `fakes` are fake.
pub fn with_drivers(server: Server, fakes: &[&str], test: impl FnOnce(&Drivers) -> anyhow::Result<()>) {
    with_drivers_that_lack(&[], server, fakes, test);
}

/// The same, where the fakes do not export `functions`.
pub fn with_drivers_that_lack(
    functions: &[&str],
    server: Server,
    fakes: &[&str],
    test: impl FnOnce(&Drivers) -> anyhow::Result<()>,
) {
    isolated(server, || {
        let drivers = Drivers::load(fakes, functions)?;
        test(&drivers)?;
        assert_eq!(drivers.violations(), "");
        Ok(())
    });
}

pub fn set_variable(name: &str, value: impl AsRef<std::ffi::OsStr>) {
    // SAFETY: the test is alone in its process, and calls this before it opens a device.
    unsafe { env::set_var(name, value) };
}

/// A machine that has only the test program names the built library in `VKCUDA_TEST_INJECTION`.
fn build() -> anyhow::Result<PathBuf> {
    if let Some(built) = env::var_os("VKCUDA_TEST_INJECTION") {
        return Ok(built.into());
    }
    let folder = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join("injection");
    let status =
        Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/injection/drivers/build")).arg(&folder).status()?;
    anyhow::ensure!(status.success(), "the stand-in drivers did not build");
    Ok(folder.join("libinjection.so"))
}

/// Asks another process, because loading it here would give it the name that the wrapper is to have.
fn real_loader() -> anyhow::Result<CString> {
    let maps = Command::new("cat").arg("/proc/self/maps").env("LD_PRELOAD", "libvulkan.so.1").output()?.stdout;
    let maps = String::from_utf8(maps)?;
    let path = maps.lines().find(|line| line.contains("/libvulkan.so")).and_then(|line| Some(&line[line.find('/')?..]));
    Ok(CString::new(path.ok_or_else(|| anyhow::anyhow!("there is no Vulkan loader"))?)?)
}

impl Drivers {
    fn load(fakes: &[&str], lacking: &[&str]) -> anyhow::Result<Self> {
        let (mut code, folder, fakes_cuda) = (std::fs::read(build()?)?, tempfile::tempdir()?, !fakes.is_empty());
        for name in lacking.iter().map(|name| format!("\0{name}\0")) {
            let at = code.windows(name.len()).position(|bytes| bytes == name.as_bytes());
            code[at.ok_or_else(|| anyhow::anyhow!("there is no {name}"))? + 1] = b'_';
        }
        let path = folder.path().join("libinjection.so");
        std::fs::write(&path, code)?;
        fakes.iter().try_for_each(|name| symlink(&path, folder.path().join(name)))?;
        if fakes_cuda {
            set_variable("VKCUDA_LIBRARY_PATH", folder.path());
        }
        // SAFETY: the test's own library. Its soname is the loader's, so the crate gets it when it asks for that.
        let drivers = Self { library: Box::leak(Box::new(unsafe { Library::new(&path) }?)), fakes_cuda, folder };
        let start: extern "C" fn(*const c_char, bool) -> bool = drivers.function("injection_start");
        anyhow::ensure!(start(real_loader()?.as_ptr(), fakes_cuda), "the real Vulkan loader did not load");
        Ok(drivers)
    }

    fn function<F: Copy>(&self, name: &str) -> F {
        // SAFETY: callers give the type that the C++ declares, and the library is never unloaded.
        *unsafe { self.library.get(name) }.unwrap()
    }

    fn text(&self, function: &str) -> String {
        // SAFETY: the text stays until this thread's next call.
        unsafe { CStr::from_ptr(self.function::<extern "C" fn() -> *const c_char>(function)()) }
            .to_str()
            .unwrap()
            .into()
    }

    fn counts(&self, function: &str) -> Counts {
        let parse = |(name, count): (&str, &str)| (name.into(), count.parse().unwrap());
        self.text(function).lines().filter_map(|line| line.rsplit_once(' ')).map(parse).collect()
    }

    /// Makes the `nth` call of `function` from now on give `status`. With `lasts`, its API stays lost.
    pub fn plan(&self, function: &str, nth: i32, status: c_int, lasts: bool) {
        let plan: extern "C" fn(*const c_char, c_int, c_int, bool) = self.function("injection_plan");
        plan(CString::new(function).unwrap().as_ptr(), nth, status, lasts);
    }

    pub fn plan_nothing(&self) {
        self.plan("", 0, 0, false);
    }

    pub fn has_struck(&self) -> bool {
        self.function::<extern "C" fn() -> bool>("injection_has_struck")()
    }

    pub fn kernels_run(&self) -> c_int {
        self.function::<extern "C" fn() -> c_int>("injection_kernels_run")()
    }

    /// What has been recorded and submitted since the last call, where CUDA is fake.
    pub fn commands(&self) -> Vec<String> {
        self.text("injection_commands").lines().map(Into::into).collect()
    }

    /// The calls since the last plan.
    pub fn calls(&self) -> Counts {
        self.counts("injection_calls")
    }

    /// The drivers' objects, and the process's descriptors.
    pub fn live(&self) -> Counts {
        let mut live = self.counts("injection_live");
        live.insert("descriptor".into(), fs::read_dir("/proc/self/fd").unwrap().count() as i32);
        live
    }

    /// The drivers' rules that were broken since the last call.
    pub fn violations(&self) -> String {
        let has_context = self.function::<extern "C" fn() -> bool>("injection_has_context")();
        self.text("injection_violations") + if has_context { "a context was left current" } else { "" }
    }
}
