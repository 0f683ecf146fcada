//! What an importer must know to map exported memory. Version 1 is frozen: see `docs/across-processes.md`.

use ash::vk;
use serde::{Deserialize, Serialize};

use crate::{
    error::{Error, Result},
    types::{Format, ImageDesc, Shape, pairing::Uuid},
};

const VERSION: u32 = 1;

/// A turn names its resources in one 64-bit mask.
pub(super) const MAX_RESOURCES: usize = 64;

pub(super) const MAX_JSON_BYTES: usize = 1 << 16;

/// The GPU and the resources of an [`Export`](super::Export). It is checked whenever one is made of it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Description {
    version: u32,
    device: String,
    #[serde(default)]
    pub(super) note: String,
    resources: Vec<ResourceDesc>,
}

/// One exported buffer or image.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ResourceDesc {
    pub(super) allocation_bytes: u64,
    pub(super) dedicated: bool,
    pub(super) offset: u64,
    pub(super) contents: Contents,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Contents {
    Buffer { bytes: u64 },
    Pitched { format: Format, size: [u32; 2], row_pitch: u64 },
    Array { format: Format, shape: Shape, extent: [u32; 3], levels: u32, allocated_levels: u32, color_attachment: bool },
}

impl Description {
    pub(super) fn new(device: Uuid, resources: Vec<ResourceDesc>) -> Self {
        Self { version: VERSION, device: device.to_string(), note: String::new(), resources }
    }

    /// Reads and checks a description of at most 64 KiB. It needs no GPU.
    pub fn from_json(json: impl AsRef<[u8]>) -> Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }

        let json = json.as_ref();
        check_length(json.len())?;
        let json = json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json);
        let malformed = |error| Error::invalid(format!("the description is malformed: {error}"));
        // Another version may have other fields, and must not be called malformed for that.
        check_version(serde_json::from_slice::<Versioned>(json).map_err(malformed)?.version)?;
        let description: Self = serde_json::from_slice(json).map_err(malformed)?;
        description.validate().map(|()| description)
    }

    /// The description as one line of JSON.
    pub fn to_json(&self) -> String {
        // Only a map with keys that are not text can fail, and there is none.
        serde_json::to_string(self).unwrap_or_default()
    }

    /// The GPU's UUID, as `nvidia-smi -L` shows it, less the `GPU-`.
    pub fn device(&self) -> &str {
        &self.device
    }

    /// The text from [`Export::with_note`](super::Export::with_note).
    pub fn note(&self) -> &str {
        &self.note
    }

    /// The resources, in the order in which they were exported. A turn names them by their index here.
    pub fn resources(&self) -> &[ResourceDesc] {
        &self.resources
    }

    pub(super) fn validate(&self) -> Result<()> {
        check_version(self.version)?;
        check_count(self.resources.len())?;
        let is_hex = |group: &str| group.bytes().all(|digit| matches!(digit, b'0'..=b'9' | b'a'..=b'f'));
        if !self.device.split('-').map(str::len).eq([8, 4, 4, 4, 12]) || !self.device.split('-').all(is_hex) {
            return Err(Error::invalid(format!("the description's device {:?} is no lower-case UUID", self.device)));
        }
        self.resources
            .iter()
            .enumerate()
            .try_for_each(|(index, resource)| resource.validate().map_err(|error| in_resource(index, error)))
    }
}

impl ResourceDesc {
    /// The bytes that its pointer reaches, or `None` for an optimally tiled image, which has no pointer.
    pub fn size_bytes(&self) -> Option<u64> {
        match self.contents {
            Contents::Buffer { bytes } => Some(bytes),
            Contents::Pitched { size: [_, height], row_pitch, .. } => Some(row_pitch.saturating_mul(height.into())),
            Contents::Array { .. } => None,
        }
    }

    /// What the image is, or `None` for a buffer. Of its Vulkan usage only `COLOR_ATTACHMENT` is known.
    pub fn image(&self) -> Option<ImageDesc> {
        let desc = match self.contents {
            Contents::Buffer { .. } => return None,
            Contents::Pitched { format, size: [width, height], .. } => {
                ImageDesc::new_2d(format, width, height).with_linear_tiling()
            }
            Contents::Array { format, shape, extent, levels, .. } => {
                ImageDesc::new(shape, format, extent).with_levels(levels)
            }
        };
        Some(desc.with_usage(match self.contents {
            Contents::Array { color_attachment: true, .. } => vk::ImageUsageFlags::COLOR_ATTACHMENT,
            _ => vk::ImageUsageFlags::empty(),
        }))
    }

    /// The bytes between the rows of an image with linear tiling.
    pub fn row_pitch(&self) -> Option<u64> {
        match self.contents {
            Contents::Pitched { row_pitch, .. } => Some(row_pitch),
            _ => None,
        }
    }

    /// The image with every level that its memory has.
    pub(super) fn allocated_image(&self) -> Option<ImageDesc> {
        match self.contents {
            Contents::Array { allocated_levels, .. } => Some(self.image()?.with_levels(allocated_levels)),
            _ => self.image(),
        }
    }

    fn validate(&self) -> Result<()> {
        let Self { allocation_bytes, dedicated, offset, .. } = *self;
        let mut bytes = self.size_bytes().unwrap_or(0);
        if let Some((image, allocated)) = self.image().zip(self.allocated_image()) {
            image.validate()?;
            allocated.validate()?;
            let levels = allocated.levels();
            if levels < image.levels() || levels != allocated.allocated_levels() {
                let (needed, shape) = (image.allocated_levels(), image.shape());
                return Err(Error::invalid(format!(
                    "this {shape:?} image needs {needed} allocated levels, not {levels}"
                )));
            }
            let packed = (0..levels).map(|level| allocated.level_bytes(level)).fold(0, u64::saturating_add);
            if let Some(row_pitch) = self.row_pitch().filter(|_| bytes < packed) {
                let row = u64::from(image.size()[0]) * u64::from(image.format().block_bytes());
                return Err(Error::invalid(format!("the row pitch {row_pitch} is less than a row of {row} bytes")));
            }
            bytes = bytes.max(packed);
        }
        if !(1..1 << 63).contains(&allocation_bytes) {
            Err(Error::invalid(format!(
                "an allocation of {allocation_bytes} bytes is outside the limit of 1 to 2^63 - 1"
            )))
        } else if bytes == 0 {
            Err(Error::invalid("a buffer cannot have 0 bytes"))
        } else if offset.checked_add(bytes).is_none_or(|end| end > allocation_bytes) {
            Err(Error::invalid(format!(
                "{bytes} bytes at offset {offset} pass the allocation's size of {allocation_bytes}"
            )))
        } else if dedicated && offset != 0 {
            Err(Error::invalid(format!("a dedicated allocation is bound at offset 0, not {offset}")))
        } else {
            Ok(())
        }
    }
}

/// Says which resource an error is about.
pub(super) fn in_resource(index: usize, error: Error) -> Error {
    let kind = error.kind();
    error.explained(kind, format_args!("resource {index} of the description"))
}

fn check_version(version: u32) -> Result<()> {
    if version == VERSION {
        return Ok(());
    }
    Err(Error::unsupported(format!("the description has version {version}, and this vkcuda reads version {VERSION}"))
        .with_remedy("update vkcuda in the importing program"))
}

pub(super) fn check_count(resources: usize) -> Result<()> {
    if (1..=MAX_RESOURCES).contains(&resources) {
        return Ok(());
    }
    Err(Error::invalid(format!("an export has 1 to {MAX_RESOURCES} resources, not {resources}")))
}

pub(super) fn check_length(bytes: usize) -> Result<()> {
    if bytes <= MAX_JSON_BYTES {
        return Ok(());
    }
    Err(Error::invalid(format!("a description of {bytes} bytes is over the limit of {MAX_JSON_BYTES}")))
}
