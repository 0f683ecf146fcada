//! Loads NVIDIA's libraries, once each, and lists the devices.
#![allow(unsafe_code)]

use std::{
    env,
    ffi::{CStr, c_int},
    fmt,
    path::PathBuf,
    sync::OnceLock,
};

use super::sys::*;
use crate::{
    backend::ffi::library::{Library, call, once},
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
        let remedy = "install NVIDIA's driver, version 550 or later; start a container with --gpus all";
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

pub(super) fn nvrtc() -> Result<&'static Nvrtc> {
    static NVRTC: OnceLock<Result<Nvrtc>> = OnceLock::new();
    once(&NVRTC, || Nvrtc::open(toolkit_library("libnvrtc", "nvidia-cuda-nvrtc-cu12")?))
}

fn toolkit_library(stem: &str, package: &str) -> Result<Library> {
    let names: Vec<_> = usable_majors().iter().map(|major| format!("{stem}.so.{major}")).collect();
    let variable = |name| env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let toolkits = ["CUDA_HOME", "CUDA_PATH"].into_iter().filter_map(variable);
    let toolkits = toolkits.chain(["/usr/local/cuda".into(), "/opt/cuda".into()]);
    let mut folders: Vec<_> = toolkits.flat_map(|root| [root.join("lib64"), root.join("lib")]).collect();
    let data = variable("XDG_DATA_HOME").or_else(|| Some(env::home_dir()?.join(".local/share")));
    folders.extend(data.map(|data| data.join("vkcuda/lib")));
    let mut remedy = format!("install the CUDA toolkit, or only the Python package {package}, as scripts/demo does");
    if let Some(version) = driver().and_then(Driver::version).ok().filter(|version| version.0 < 13_000) {
        remedy =
            format!("the driver is for CUDA {version}, and cannot use the libraries of 13: update it, or {remedy}");
    }
    Library::find(&names.iter().map(String::as_str).collect::<Vec<_>>(), &folders, &remedy)
}

/// The toolkit versions that the driver can run, the best first.
fn usable_majors() -> &'static [u32] {
    let Ok(driver) = driver() else { return &[13, 12] };
    let is_old = |device| driver.architecture(device).is_ok_and(|number| number < OLDEST_ARCHITECTURE_OF_13);
    if driver.version().is_ok_and(|version| version.0 < 13_000) {
        &[12]
    } else if driver.devices().unwrap_or_default().into_iter().any(is_old) {
        &[12, 13]
    } else {
        &[13, 12]
    }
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
        Ok(Candidate { ordinal, name, identity: Identity::Uuid(Uuid(uuid)) })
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

pub(crate) fn components() -> Vec<(&'static str, Result<String>)> {
    let runtime = runtime().map(|runtime| match runtime.version() {
        Some(version) => runtime.library.describe(version),
        None => runtime.library.describe("an unknown version"),
    });
    vec![
        ("CUDA driver", driver().and_then(|driver| Ok(driver.library.describe(driver.version()?)))),
        ("CUDA runtime", runtime),
        ("NVRTC", nvrtc().map(|nvrtc| nvrtc.library.describe(nvrtc.version()))),
    ]
}
