//! Loads ROCm's libraries, once each, lists the devices, and turns statuses into errors.
#![allow(unsafe_code, non_upper_case_globals)]

use std::{
    env,
    ffi::{CStr, c_int},
    path::PathBuf,
    ptr,
    sync::OnceLock,
};

use super::sys::*;
use crate::{
    backend::{
        Component,
        ffi::library::{Library, call, once},
    },
    error::{DriverCode, Error, ErrorKind, Result},
    types::pairing::{Candidate, Identity},
};

const OLDEST_VERSION: [c_int; 2] = [6, 2];
const INSTALL: &str = "install ROCm 6.2 or later";

pub(super) fn hip() -> Result<&'static Hip> {
    static HIP: OnceLock<Result<Hip>> = OnceLock::new();
    once(&HIP, || {
        let hip = Hip::load(Library::find(&["libamdhip64.so.7", "libamdhip64.so.6"], &folders(), INSTALL)?)?;
        match hip.version()? {
            [major, minor] if [major, minor] < OLDEST_VERSION => {
                let found = hip.library.describe(format_args!("{major}.{minor}"));
                Err(Error::new(ErrorKind::Missing, format!("HIP {found} is too old")).with_remedy(INSTALL))
            }
            _ => Ok(hip),
        }
    })
}

/// The compiler of the runtime's own major version: one that does not know the device's architecture crashes.
pub(super) fn hiprtc() -> Result<&'static Hiprtc> {
    static HIPRTC: OnceLock<Result<Hiprtc>> = OnceLock::new();
    once(&HIPRTC, || {
        let name = format!("libhiprtc.so.{}", hip()?.version()?[0]);
        Hiprtc::load(Library::find(&[&name], &folders(), INSTALL)?)
    })
}

fn folders() -> Vec<PathBuf> {
    let chosen = ["ROCM_PATH", "HIP_PATH"].into_iter().filter_map(env::var_os).map(PathBuf::from);
    chosen.filter(|root| root.is_absolute()).chain(["/opt/rocm".into()]).map(|root| root.join("lib")).collect()
}

/// The text in a C array.
pub(super) fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(CStr::from_bytes_until_nul(bytes).map_or(bytes, CStr::to_bytes)).into()
}

impl Hip {
    pub(super) fn check(&self, call: &str, status: c_int) -> Result<()> {
        if status == hipSuccess {
            return Ok(());
        }
        let mut name = ptr::null();
        // SAFETY: the first call writes null or a pointer to a static C string. The second takes no arguments.
        let name = unsafe {
            (self.hipDrvGetErrorName)(status, &mut name);
            // The program may use HIP too, and must not find our failure when it asks for its own.
            (self.hipGetLastError)();
            if name.is_null() { c"an unknown status" } else { CStr::from_ptr(name) }
        };
        let message = format!("{call} failed with {} ({status})", name.to_string_lossy());
        Err(match status {
            hipErrorOutOfMemory => Error::out_of_memory(message),
            hipErrorNoDevice => Error::new(ErrorKind::NoDevice, format!("HIP finds no AMD GPU: {message}"))
                .with_remedy("check that rocminfo lists the GPU, and that you may open /dev/kfd (the render group)"),
            hipErrorNotSupported => Error::unsupported(message),
            _ => Error::new(ErrorKind::Driver, message),
        }
        .with_code(DriverCode::Hip(status)))
    }

    pub(super) fn version(&self) -> Result<[c_int; 2]> {
        let mut version = 0;
        // SAFETY: it writes one integer.
        unsafe { call!(self.hipRuntimeGetVersion(&mut version)) }?;
        Ok([version / 10_000_000, version / 100_000 % 100])
    }

    pub(super) fn properties(&self, ordinal: c_int) -> Result<hipDeviceProp_tR0600> {
        let mut properties = bytemuck::Zeroable::zeroed();
        // SAFETY: the suffix of the function's name fixes the size of the struct.
        unsafe { call!(self.hipGetDevicePropertiesR0600(&mut properties, ordinal)) }.map(|()| properties)
    }

    pub(super) fn candidates(&self) -> Result<Vec<Candidate>> {
        let mut count = 0;
        // SAFETY: it writes one integer.
        unsafe { call!(self.hipGetDeviceCount(&mut count)) }?;
        let candidate = |ordinal| {
            let device = self.properties(ordinal)?;
            let identity = Identity::Pci([device.pciDomainID, device.pciBusID, device.pciDeviceID]);
            Ok(Candidate { ordinal: ordinal as usize, name: text(&device.name), identity, architecture: None })
        };
        (0..count).map(candidate).collect()
    }
}

pub(crate) fn candidates() -> Result<Vec<Candidate>> {
    hip()?.candidates()
}

pub(crate) fn components() -> Vec<Component> {
    let dotted = |[major, minor]: [c_int; 2]| format!("{major}.{minor}");
    let compiler = hiprtc().map(|hiprtc| {
        let (mut major, mut minor) = (0, 0);
        // SAFETY: it writes two integers, and fails only on a null pointer.
        unsafe { (hiprtc.hiprtcVersion)(&mut major, &mut minor) };
        hiprtc.library.describe(dotted([major, minor]))
    });
    vec![
        Component::required("HIP runtime", hip().and_then(|hip| Ok(hip.library.describe(dotted(hip.version()?))))),
        Component::required("hipRTC", compiler),
    ]
}
