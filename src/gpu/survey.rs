//! What is installed, what is paired, and what is missing.

use std::fmt;

use ash::vk;

use crate::{
    error::{Error, Result},
    types::{
        Backend,
        pairing::{Choice, VulkanCandidate},
    },
    vulkan::Instance,
};

/// A report on this machine's drivers, libraries and devices, for a person or a bug report. It displays as text,
/// and with the `serde` feature serialises as `vkcuda info --json` shows.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
pub struct Survey {
    #[cfg_attr(not(feature = "serde"), expect(dead_code, reason = "it is for readers of the serialised form"))]
    version: u32,
    vkcuda: &'static str,
    vulkan: Section,
    backends: Vec<Section>,
}

#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
struct Section {
    name: String,
    usable: bool,
    components: Vec<Component>,
    devices: Vec<Device>,
    problems: Vec<Problem>,
}

#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
struct Component {
    name: &'static str,
    /// Its version and place.
    found: Option<String>,
}

#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
struct Device {
    index: usize,
    name: String,
    /// For a back end's device, that of the Vulkan device that it is paired with.
    vulkan_uuid: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
struct Problem {
    message: String,
    remedy: Option<String>,
}

impl Survey {
    /// Looks at the machine. What fails goes into the report.
    pub fn take() -> Self {
        let mut vulkan = Section::new("vulkan");
        let instance = Instance::create(None);
        let loader = instance.as_ref().map_err(Error::duplicate).and_then(|instance| instance.loader_version());
        vulkan.add_component("loader", loader.map(version_text));
        let listed = vulkan.note(instance.and_then(|instance| list(&instance))).unwrap_or_default();
        for (index, device) in listed.iter().enumerate() {
            vulkan.devices.push(Device {
                index,
                name: device.name.clone(),
                vulkan_uuid: Some(device.uuid.to_string()),
            });
        }
        vulkan.usable = !listed.is_empty();
        let backends = Backend::ALL.iter().map(|&backend| Section::of_backend(backend, &listed)).collect();
        Self { version: 1, vkcuda: env!("CARGO_PKG_VERSION"), vulkan, backends }
    }

    /// Whether `backend` has all its libraries, and a device that is paired with one of Vulkan's.
    pub fn is_usable(&self, backend: Backend) -> bool {
        Backend::ALL.iter().zip(&self.backends).any(|(&known, section)| known == backend && section.usable)
    }
}

fn list(instance: &Instance) -> Result<Vec<VulkanCandidate>> {
    instance.physical_devices()?.into_iter().map(|device| instance.identify(device)).collect()
}

fn version_text(version: u32) -> String {
    format!("{}.{}.{}", vk::api_version_major(version), vk::api_version_minor(version), vk::api_version_patch(version))
}

impl Section {
    fn new(name: impl ToString) -> Self {
        Self {
            name: name.to_string(),
            usable: false,
            components: Vec::new(),
            devices: Vec::new(),
            problems: Vec::new(),
        }
    }

    fn of_backend(backend: Backend, vulkan: &[VulkanCandidate]) -> Self {
        let mut section = Self::new(backend);
        let (optional, required): (Vec<_>, _) = backend.components().into_iter().partition(|it| it.is_optional);
        required.into_iter().for_each(|component| section.add_component(component.name, component.found));
        if let Some(candidates) = section.note(backend.candidates()) {
            for candidate in &candidates {
                let vulkan_uuid =
                    vulkan.iter().find(|device| candidate.is(device)).map(|device| device.uuid.to_string());
                section.devices.push(Device { index: candidate.ordinal, name: candidate.name.clone(), vulkan_uuid });
            }
            section.note(backend.pair(&candidates, vulkan, Choice::First));
        }
        section.usable = section.problems.is_empty();
        optional.into_iter().for_each(|component| section.add_component(component.name, component.found));
        section
    }

    fn add_component(&mut self, name: &'static str, found: Result<String>) {
        let found = self.note(found);
        self.components.push(Component { name, found });
    }

    fn note<T>(&mut self, outcome: Result<T>) -> Option<T> {
        let problem =
            |error: Error| Problem { message: error.message().into(), remedy: error.remedy().map(Into::into) };
        match outcome.map_err(problem) {
            Ok(value) => return Some(value),
            Err(problem) if self.problems.contains(&problem) => {}
            Err(problem) => self.problems.push(problem),
        }
        None
    }

    fn write(&self, f: &mut fmt::Formatter<'_>, uuid_label: &str) -> fmt::Result {
        write!(f, "\n\n{}: {}", self.name, if self.usable { "ready" } else { "not usable" })?;
        for Component { name, found } in &self.components {
            write!(f, "\n  {name}: {}", found.as_deref().unwrap_or("missing"))?;
        }
        for Device { index, name, vulkan_uuid } in &self.devices {
            let pairing = vulkan_uuid.as_ref().map_or("not paired".into(), |uuid| format!("{uuid_label} {uuid}"));
            write!(f, "\n  device {index}: {name}, {pairing}")?;
        }
        for Problem { message, remedy } in &self.problems {
            write!(f, "\n  problem: {}", message.replace('\n', "\n  "))?;
            remedy.iter().try_for_each(|remedy| write!(f, "\n    remedy: {remedy}"))?;
        }
        Ok(())
    }
}

impl fmt::Display for Survey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "vkcuda {}", self.vkcuda)?;
        self.vulkan.write(f, "UUID")?;
        self.backends.iter().try_for_each(|backend| backend.write(f, "paired with Vulkan's"))
    }
}
