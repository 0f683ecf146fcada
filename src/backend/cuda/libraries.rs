//! Loads NVIDIA's libraries, once each, and lists the devices.
#![allow(unsafe_code)]

use std::{
    env,
    ffi::{CStr, c_int},
    fmt,
    path::{Path, PathBuf},
    sync::OnceLock,
};

use super::{includes, nvrtc::NvrtcCompiler, sys::*};
use crate::{
    backend::{
        Component,
        ffi::library::{Library, call, once},
    },
    error::Result,
    types::pairing::{Candidate, Identity, Uuid},
};

/// CUDA 13 dropped the architectures before this one.
const OLDEST_ARCHITECTURE_OF_13: c_int = 75;

/// A CUDA version, as the libraries number it.
#[derive(Clone, Copy)]
pub(super) struct Version(c_int);

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.0 / 1000, self.0 % 1000 / 10)
    }
}

/// The driver, initialised.
pub(super) fn driver() -> Result<&'static Driver> {
    static DRIVER: OnceLock<Result<Driver>> = OnceLock::new();
    once(&DRIVER, || {
        let remedy = "install NVIDIA's driver, version 535 or later; start a container with --gpus all";
        let driver = Driver::load(Library::find(&["libcuda.so.1"], &[], remedy)?)?;
        // SAFETY: it takes no pointer.
        unsafe { call!(driver.cuInit(0)) }?;
        Ok(driver)
    })
}

pub(super) fn runtime() -> Result<&'static Runtime> {
    static RUNTIME: OnceLock<Result<Runtime>> = OnceLock::new();
    once(&RUNTIME, || Runtime::load(toolkit_library("libcudart", "nvidia-cuda-runtime-cu12")?))
}

/// `None` under a driver older than 550.
pub(super) fn introspection() -> Option<&'static Introspection> {
    static INTROSPECTION: OnceLock<Result<Introspection>> = OnceLock::new();
    once(&INTROSPECTION, || Introspection::load(Library::open(driver()?.library.path.clone())?)).ok()
}

pub(super) fn nvrtc() -> Result<&'static NvrtcCompiler> {
    static NVRTC: OnceLock<Result<NvrtcCompiler>> = OnceLock::new();
    once(&NVRTC, || {
        let roots: Vec<_> = toolkits()
            .chain(
                own_folder().into_iter().flat_map(|own| ["wheels", "wheels13"].map(|it| own.join(it).join("nvidia"))),
            )
            .collect();
        NvrtcCompiler::open(toolkit_library("libnvrtc", "nvidia-cuda-nvrtc-cu12")?, &roots)
    })
}

fn path_variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute())
}

fn toolkits() -> impl Iterator<Item = PathBuf> {
    ["CUDA_HOME", "CUDA_PATH"]
        .into_iter()
        .filter_map(path_variable)
        .chain(["/usr/local/cuda".into(), "/opt/cuda".into()])
}

/// Where `scripts/demo` installs.
fn own_folder() -> Option<PathBuf> {
    Some(path_variable("XDG_DATA_HOME").or_else(|| Some(env::home_dir()?.join(".local/share")))?.join("vkcuda"))
}

fn toolkit_library(stem: &str, package: &str) -> Result<Library> {
    let mut folders: Vec<_> = toolkits().flat_map(|root| [root.join("lib64"), root.join("lib")]).collect();
    folders.extend(own_folder().map(|own| own.join("lib")));
    let names = [13, 12].map(|major| format!("{stem}.so.{major}"));
    let find = |names: &[&str], remedy: &str| Library::find(names, &folders, remedy);
    let remedy = format!("install the CUDA toolkit, or only the Python package {package}, as scripts/demo does");

    let Ok(driver) = driver() else { return find(&[&names[0], &names[1]], &remedy) };
    if let Some(version) = driver.version().ok().filter(|version| version.0 < 13_000) {
        let reason = format!("the driver is for CUDA {version}, and cannot use the libraries of 13");
        return find(&[&names[1]], &format!("{reason}: update it, or {remedy}"));
    }
    let architectures = driver.devices()?.into_iter().map(|device| driver.architecture(device));
    let (old, new): (Vec<_>, Vec<_>) = architectures.flatten().partition(|&it| it < OLDEST_ARCHITECTURE_OF_13);
    let Some(old) = old.first() else { return find(&[&names[0], &names[1]], &remedy) };
    // Wherever it lies, 12 comes first.
    find(&[&names[1]], &format!("CUDA 13 has dropped this GPU, an sm_{old}, so it needs 12: {remedy}"))
        .or_else(|error| if new.is_empty() { Err(error) } else { find(&[&names[0]], &remedy) })
}

impl Driver {
    pub(super) fn version(&self) -> Result<Version> {
        let mut version = 0;
        // SAFETY: it writes one integer.
        unsafe { call!(self.cuDriverGetVersion(&mut version)) }.map(|()| Version(version))
    }

    /// Each `CUdevice`, by ordinal.
    pub(super) fn devices(&self) -> Result<Vec<c_int>> {
        let mut count = 0;
        // SAFETY: it writes one integer.
        unsafe { call!(self.cuDeviceGetCount(&mut count)) }?;
        let device = |ordinal| {
            let mut device = 0;
            // SAFETY: it writes one integer.
            unsafe { call!(self.cuDeviceGet(&mut device, ordinal)) }.map(|()| device)
        };
        (0..count).map(device).collect()
    }

    pub(super) fn attribute(&self, device: c_int, attribute: c_int) -> Result<c_int> {
        let mut value = 0;
        // SAFETY: it writes one integer.
        unsafe { call!(self.cuDeviceGetAttribute(&mut value, attribute, device)) }.map(|()| value)
    }

    /// The compute capability, as in `sm_90`.
    pub(super) fn architecture(&self, device: c_int) -> Result<c_int> {
        Ok(self.attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)? * 10
            + self.attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?)
    }

    pub(super) fn candidate(&self, ordinal: usize, device: c_int) -> Result<Candidate> {
        let (mut name, mut uuid) = ([0u8; 256], [0; 16]);
        // SAFETY: each writes within the array that it is given.
        unsafe {
            call!(self.cuDeviceGetName(name.as_mut_ptr().cast(), 255, device))?;
            call!(self.cuDeviceGetUuid_v2(&mut uuid, device))?;
        }
        let name = CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into();
        Ok(Candidate {
            ordinal,
            name,
            identity: Identity::Uuid(Uuid(uuid)),
            architecture: Some(self.architecture(device)?),
        })
    }
}

impl Runtime {
    /// Its status is not checked, because [`Runtime::check`] calls this.
    pub(super) fn version(&self) -> Option<Version> {
        let mut version = 0;
        // SAFETY: it writes one integer.
        (unsafe { (self.cudaRuntimeGetVersion)(&mut version) } == CUDA_SUCCESS).then_some(Version(version))
    }
}

pub(crate) fn candidates() -> Result<Vec<Candidate>> {
    let driver = driver()?;
    driver.devices()?.into_iter().enumerate().map(|(ordinal, device)| driver.candidate(ordinal, device)).collect()
}

/// What to do when CUDA has a GPU and Vulkan lacks it, where the cause can be seen.
pub(crate) fn remedy_for_missing_vulkan() -> Option<String> {
    // WSL sets the variable, and a container within it has at least the device.
    if env::var_os("WSL_DISTRO_NAME").is_some() || Path::new("/dev/dxg").exists() {
        return Some("NVIDIA has no Vulkan driver for WSL 2: use the CPU back end, or Linux itself".into());
    }
    let needed = [("libEGL.so.1", "libegl1"), ("libXext.so.6", "libxext6")];
    let (files, packages): (Vec<_>, Vec<_>) =
        needed.into_iter().filter(|(file, _)| Library::open(file.into()).is_err()).unzip();
    (!files.is_empty()).then(|| {
        format!("NVIDIA's Vulkan driver needs {} (Debian and Ubuntu: {})", files.join(" and "), packages.join(" "))
    })
}

pub(crate) fn components() -> Vec<Component> {
    let runtime = runtime().map(|runtime| match runtime.version() {
        Some(version) => runtime.library.describe(version),
        None => runtime.library.describe("an unknown version"),
    });
    let mut components = vec![
        Component::required("CUDA driver", driver().and_then(|driver| Ok(driver.library.describe(driver.version()?)))),
        Component::required("CUDA runtime", runtime),
        Component::required("NVRTC", nvrtc().map(NvrtcCompiler::describe)),
    ];
    components.extend(nvrtc().into_iter().flat_map(|nvrtc| includes::components(&nvrtc.includes, nvrtc.version[0])));
    components
}
