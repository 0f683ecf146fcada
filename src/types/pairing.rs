//! Finds the Vulkan device that is the same hardware as a back end's device.

use std::fmt;

use crate::{
    error::{Error, ErrorKind, Result},
    types::Backend,
};

/// A device's UUID, on which Vulkan and CUDA agree. It is shown as `nvidia-smi -L` shows it, less the `GPU-`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Uuid(pub [u8; 16]);

impl fmt::Display for Uuid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0
            .iter()
            .enumerate()
            .try_for_each(|(at, byte)| write!(f, "{}{byte:02x}", if matches!(at, 4 | 6 | 8 | 10) { "-" } else { "" }))
    }
}

/// What a back end's device is recognised by.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Identity {
    Uuid(Uuid),
    /// The domain, bus and device numbers. HIP's UUID is not Vulkan's.
    #[cfg(feature = "hip")]
    Pci([u32; 3]),
    Lavapipe,
}

/// A device as a back end lists it.
#[derive(Clone)]
pub(crate) struct Candidate {
    pub ordinal: usize,
    pub name: String,
    pub identity: Identity,
    /// On an NVIDIA GPU, the number in `sm_90`.
    pub architecture: Option<i32>,
}

/// A device as Vulkan lists it.
#[derive(Clone)]
pub(crate) struct VulkanCandidate {
    pub name: String,
    pub uuid: Uuid,
    pub is_lavapipe: bool,
    /// The domain, bus and device numbers, where the driver tells them.
    pub pci: Option<[u32; 3]>,
}

impl Candidate {
    pub fn is(&self, vulkan: &VulkanCandidate) -> bool {
        match self.identity {
            Identity::Uuid(uuid) => uuid == vulkan.uuid,
            #[cfg(feature = "hip")]
            Identity::Pci(address) => vulkan.pci == Some(address),
            Identity::Lavapipe => vulkan.is_lavapipe,
        }
    }
}

impl fmt::Display for Candidate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.identity {
            Identity::Uuid(uuid) => write!(f, "{}: {} ({uuid})", self.ordinal, self.name),
            #[cfg(feature = "hip")]
            Identity::Pci(address) => write!(f, "{}: {} ({})", self.ordinal, self.name, pci_address(address)),
            Identity::Lavapipe => write!(f, "{}: {}", self.ordinal, self.name),
        }
    }
}

impl fmt::Display for VulkanCandidate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let address = self.pci.map(|address| format!(", {}", pci_address(address))).unwrap_or_default();
        write!(f, "{} ({}{address})", self.name, self.uuid)
    }
}

fn pci_address([domain, bus, device]: [u32; 3]) -> String {
    format!("PCI {domain:04x}:{bus:02x}:{device:02x}")
}

/// Which device the user wants.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Choice {
    #[default]
    First,
    Ordinal(usize),
    Uuid([u8; 16]),
}

/// The first of the back end's devices that is wanted and known to Vulkan, and its index in `vulkan`.
pub(crate) fn pair<'a>(
    backend: Backend,
    candidates: &'a [Candidate],
    vulkan: &[VulkanCandidate],
    choice: Choice,
) -> Result<(&'a Candidate, usize)> {
    let mut pairs =
        candidates.iter().filter_map(|candidate| Some((candidate, vulkan.iter().position(|v| candidate.is(v))?)));
    let found = pairs.find(|&(candidate, index)| match choice {
        Choice::First => true,
        Choice::Ordinal(ordinal) => candidate.ordinal == ordinal,
        Choice::Uuid(uuid) => vulkan[index].uuid.0 == uuid,
    });
    found.ok_or_else(|| {
        let wanted = match choice {
            Choice::First => "no device is".to_owned(),
            Choice::Ordinal(ordinal) => format!("device {ordinal} is not"),
            Choice::Uuid(uuid) => format!("device {} is not", Uuid(uuid)),
        };
        let message = format!(
            "{wanted} known to both Vulkan and the {backend} back end\n  Vulkan found: {}\n  {backend} found: {}",
            list(vulkan),
            list(candidates)
        );
        Error::new(ErrorKind::NoDevice, message).with_remedy(match (choice, backend) {
            (Choice::Ordinal(_) | Choice::Uuid(_), _) => "choose a device that `vkcuda info` shows as paired",
            (_, Backend::Cpu) => "install lavapipe (Debian and Ubuntu: mesa-vulkan-drivers)",
            #[cfg(feature = "hip")]
            (_, Backend::Hip) => "install RADV (Debian and Ubuntu: mesa-vulkan-drivers)",
            _ => "install the GPU's Vulkan driver; in an NVIDIA container, set NVIDIA_DRIVER_CAPABILITIES=all",
        })
    })
}

fn list(devices: &[impl ToString]) -> String {
    if devices.is_empty() {
        return "nothing".into();
    }
    devices.iter().map(ToString::to_string).collect::<Vec<_>>().join("; ")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn vulkan(devices: &[(&str, u8)]) -> Vec<VulkanCandidate> {
        let device = |&(name, id): &(&str, u8)| VulkanCandidate {
            name: name.into(),
            uuid: Uuid([id; 16]),
            is_lavapipe: name == "llvmpipe",
            pci: None,
        };
        devices.iter().map(device).collect()
    }

    fn cuda() -> Vec<Candidate> {
        let device = |ordinal, name: &str, id| Candidate {
            architecture: None,
            ordinal,
            name: name.into(),
            identity: Identity::Uuid(Uuid([id; 16])),
        };
        vec![device(0, "card A", 0xa), device(1, "card B", 0xb)]
    }

    #[test]
    fn devices_pair_by_uuid_whatever_their_order() {
        let vulkan = vulkan(&[("integrated", 1), ("llvmpipe", 2), ("card B", 0xb), ("card A", 0xa)]);
        let paired = |choice| pair(Backend::Cuda, &cuda(), &vulkan, choice).map(|(c, v)| (c.ordinal, v)).ok();
        assert_eq!(paired(Choice::First), Some((0, 3)));
        assert_eq!(paired(Choice::Ordinal(1)), Some((1, 2)));
        assert_eq!(paired(Choice::Uuid([0xb; 16])), Some((1, 2)));
        assert_eq!(paired(Choice::Ordinal(2)), None);
        assert_eq!(paired(Choice::Uuid([1; 16])), None);
    }

    #[test]
    #[cfg(feature = "hip")]
    fn hip_devices_pair_by_pci_address() {
        let mut vulkan = vulkan(&[("llvmpipe", 1), ("card", 2), ("card", 3)]);
        (vulkan[1].pci, vulkan[2].pci) = (Some([0, 0xc3, 0]), Some([1, 0xc3, 0]));
        let at = |address| {
            [Candidate { ordinal: 0, name: "card".into(), identity: Identity::Pci(address), architecture: None }]
        };
        assert_eq!(pair(Backend::Hip, &at([1, 0xc3, 0]), &vulkan, Choice::First).unwrap().1, 2);
        let error = pair(Backend::Hip, &at([0, 4, 0]), &vulkan, Choice::First).map(|_| ()).unwrap_err();
        assert!(["0000:04:00", "0001:c3:00"].iter().all(|part| error.message().contains(part)), "{error}");
    }

    #[test]
    fn with_no_pair_the_error_lists_both_sides() {
        let vulkan = vulkan(&[("integrated", 1), ("llvmpipe", 2)]);
        let error = pair(Backend::Cuda, &cuda(), &vulkan, Choice::First).map(|_| ()).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::NoDevice);
        for part in ["integrated", "llvmpipe", "card A", "card B", "0a0a0a0a-0a0a-0a0a-0a0a-0a0a0a0a0a0a"] {
            assert!(error.message().contains(part), "{error}");
        }
    }
}
