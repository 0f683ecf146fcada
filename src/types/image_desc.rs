//! What an image is, apart from any device.

use ash::vk;

use crate::{
    error::{Error, Result},
    types::Format,
};

/// The shape of an image. A kernel must use the surface and texture functions of the same shape.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, bytemuck::NoUninit)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
#[repr(u32)]
pub enum Shape {
    /// One row.
    D1 = 0,
    /// One picture.
    D2 = 1,
    /// A volume, whose depth shrinks with each mip level.
    D3 = 2,
    /// Layers of one row each.
    D1Array = 3,
    /// Layers of one picture each.
    D2Array = 4,
    /// Six square layers: +x, -x, +y, -y, +z, -z.
    Cube = 5,
    /// Six square layers for each cube.
    CubeArray = 6,
}

impl Shape {
    /// Every shape.
    pub const ALL: &[Self] = &[Self::D1, Self::D2, Self::D3, Self::D1Array, Self::D2Array, Self::Cube, Self::CubeArray];

    /// Whether the third number of an extent counts layers or faces, which every mip level has as many of.
    pub const fn has_layers(self) -> bool {
        !matches!(self, Self::D1 | Self::D2 | Self::D3)
    }

    /// Whether this is a cube or an array of cubes.
    pub const fn is_cube(self) -> bool {
        matches!(self, Self::Cube | Self::CubeArray)
    }

    /// The type of a Vulkan view of the whole image.
    pub const fn view_type(self) -> vk::ImageViewType {
        match self {
            Self::D1 => vk::ImageViewType::TYPE_1D,
            Self::D2 => vk::ImageViewType::TYPE_2D,
            Self::D3 => vk::ImageViewType::TYPE_3D,
            Self::D1Array => vk::ImageViewType::TYPE_1D_ARRAY,
            Self::D2Array => vk::ImageViewType::TYPE_2D_ARRAY,
            Self::Cube => vk::ImageViewType::CUBE,
            Self::CubeArray => vk::ImageViewType::CUBE_ARRAY,
        }
    }

    pub(crate) const fn is_1d(self) -> bool {
        matches!(self, Self::D1 | Self::D1Array)
    }
}

/// The description of an image: one level, sampled by Vulkan and resting in `GENERAL`, unless changed.
///
/// ```
/// use vkcuda::{Format, ImageDesc, ash::vk};
///
/// let desc = ImageDesc::new_2d(Format::Rgba16Float, 1920, 1080)
///     .with_all_levels()
///     .with_usage(vk::ImageUsageFlags::COLOR_ATTACHMENT | vk::ImageUsageFlags::SAMPLED);
/// assert_eq!((desc.levels(), desc.level_extent(4)), (11, [120, 67, 1]));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ImageDesc {
    shape: Shape,
    format: Format,
    extent: [u32; 3],
    levels: u32,
    samples: u32,
    usage: vk::ImageUsageFlags,
    resting_layout: vk::ImageLayout,
    /// The layout between turns: `GENERAL`, but for a depth image of wgpu's, whose tracker has no such state.
    pub(crate) released_layout: vk::ImageLayout,
    linear: bool,
}

impl ImageDesc {
    /// An image of any shape. `extent` is the width, the height, and the depth or the number of layers (six a cube).
    pub const fn new(shape: Shape, format: Format, extent: [u32; 3]) -> Self {
        Self {
            shape,
            format,
            extent,
            levels: 1,
            samples: 1,
            usage: vk::ImageUsageFlags::SAMPLED,
            resting_layout: vk::ImageLayout::GENERAL,
            released_layout: vk::ImageLayout::GENERAL,
            linear: false,
        }
    }

    /// A 2D image.
    pub const fn new_2d(format: Format, width: u32, height: u32) -> Self {
        Self::new(Shape::D2, format, [width, height, 1])
    }

    /// Sets the number of mip levels.
    #[must_use]
    pub const fn with_levels(self, levels: u32) -> Self {
        Self { levels, ..self }
    }

    /// Asks for every mip level, down to one texel.
    #[must_use]
    pub fn with_all_levels(self) -> Self {
        self.with_levels(self.max_levels())
    }

    /// Sets the samples per texel. Only 1 can be shared: any other count is refused with the alternative.
    #[must_use]
    pub const fn with_samples(self, samples: u32) -> Self {
        Self { samples, ..self }
    }

    /// Sets how Vulkan will use the image. Images that vkcuda creates can always be copied to and from.
    #[must_use]
    pub const fn with_usage(self, usage: vk::ImageUsageFlags) -> Self {
        Self { usage, ..self }
    }

    /// Sets the layout that the image is in when a [`Queue`](crate::Queue) acquires it, and must be in at release.
    #[must_use]
    pub const fn with_resting_layout(self, resting_layout: vk::ImageLayout) -> Self {
        Self { resting_layout, ..self }
    }

    /// Asks for linear tiling, on a 2D image of one level. CUDA then sees a pointer and a pitch, not an array.
    #[must_use]
    pub const fn with_linear_tiling(self) -> Self {
        Self { linear: true, ..self }
    }

    /// The shape.
    pub const fn shape(&self) -> Shape {
        self.shape
    }

    /// The format.
    pub const fn format(&self) -> Format {
        self.format
    }

    /// The width, the height, and the depth or the number of layers.
    pub const fn extent(&self) -> [u32; 3] {
        self.extent
    }

    /// The width and height.
    pub const fn size(&self) -> [u32; 2] {
        [self.extent[0], self.extent[1]]
    }

    /// The number of mip levels.
    pub const fn levels(&self) -> u32 {
        self.levels
    }

    /// The number of Vulkan array layers.
    pub const fn layers(&self) -> u32 {
        if self.shape.has_layers() { self.extent[2] } else { 1 }
    }

    /// The Vulkan usage that was asked for.
    pub const fn usage(&self) -> vk::ImageUsageFlags {
        self.usage
    }

    /// The layout that the image is in when a queue acquires or releases it.
    pub const fn resting_layout(&self) -> vk::ImageLayout {
        self.resting_layout
    }

    /// Whether linear tiling was asked for.
    pub const fn is_linear(&self) -> bool {
        self.linear
    }

    /// The number of levels in a full mip chain.
    pub fn max_levels(&self) -> u32 {
        let [width, height, depth] = self.extent;
        let depth = if self.shape == Shape::D3 { depth } else { 1 };
        width.max(height).max(depth).max(1).ilog2() + 1
    }

    /// The extent of a mip level: halved for each level, rounded down, and at least 1. Layers do not shrink.
    pub fn level_extent(&self, level: u32) -> [u32; 3] {
        let [width, height, depth] = self.extent.map(|side| side.checked_shr(level).unwrap_or(0).max(1));
        [width, height, if self.shape.has_layers() { self.extent[2] } else { depth }]
    }

    /// The bytes in a mip level, with all its layers, when rows are tightly packed. Saturates.
    pub fn level_bytes(&self, level: u32) -> u64 {
        let bytes = u64::from(self.format.block_bytes());
        self.level_blocks(level).iter().fold(bytes, |bytes, &blocks| bytes.saturating_mul(blocks.into()))
    }

    /// The subresources that were asked for, to name in a Vulkan view.
    pub const fn subresource_range(&self) -> vk::ImageSubresourceRange {
        vk::ImageSubresourceRange {
            aspect_mask: self.format.aspect(),
            base_mip_level: 0,
            level_count: self.levels,
            base_array_layer: 0,
            layer_count: self.layers(),
        }
    }

    /// A level's extent in blocks, which are texels unless the format is compressed.
    pub(crate) fn level_blocks(&self, level: u32) -> [u32; 3] {
        let ([width, height, depth], side) = (self.level_extent(level), self.format.block_side());
        [width.div_ceil(side), height.div_ceil(side), depth]
    }

    /// The levels to allocate. NVIDIA's driver garbles a layered image with a partial chain, without an error,
    /// because CUDA and Vulkan then disagree about the distance between layers.
    pub(crate) fn allocated_levels(&self) -> u32 {
        if self.shape.has_layers() && self.levels > 1 { self.max_levels() } else { self.levels }
    }

    /// The layers to allocate. CUDA pads each layer of a mip chain, and refuses the allocation where Vulkan has not
    /// padded a lone one.
    pub(crate) fn allocated_layers(&self) -> u32 {
        if self.shape == Shape::D2Array && self.levels > 1 { self.layers().max(2) } else { self.layers() }
    }

    pub(crate) fn check_level(&self, level: u32) -> Result<()> {
        if level < self.levels {
            return Ok(());
        }
        Err(Error::invalid(format!("mip level {level} does not exist: the image has {} levels", self.levels)))
    }

    pub(crate) fn check_extent(&self, most: [u32; 3], whose: &str) -> Result<()> {
        if self.extent.iter().zip(most).all(|(&side, most)| side <= most) {
            return Ok(());
        }
        Err(Error::invalid(format!(
            "a {:?} image of {:?} is over {whose}'s limit of {most:?}",
            self.shape, self.extent
        )))
    }

    /// Checks what holds on every device.
    pub(crate) fn validate(&self) -> Result<()> {
        let Self { shape, format, extent: [width, height, depth], levels, samples, .. } = *self;
        let broken_rule = match shape {
            _ if self.extent.contains(&0) => Some("every side must be at least 1"),
            Shape::D1 | Shape::D1Array if height != 1 => Some("its height must be 1"),
            Shape::D1 | Shape::D2 if depth != 1 => Some("its depth must be 1"),
            Shape::Cube | Shape::CubeArray if width != height => Some("its faces must be square"),
            Shape::Cube if depth != 6 => Some("it must have 6 layers"),
            Shape::CubeArray if depth % 6 != 0 => Some("its layers must be a multiple of 6"),
            _ => None,
        };
        if let Some(rule) = broken_rule {
            return Err(Error::invalid(format!("a {shape:?} image cannot be {width}x{height}x{depth}: {rule}")));
        }
        if !(1..=self.max_levels()).contains(&levels) {
            return Err(Error::invalid(format!(
                "a {width}x{height}x{depth} {shape:?} image has 1 to {} mip levels, not {levels}",
                self.max_levels()
            )));
        }
        if samples != 1 {
            return Err(Error::unsupported(format!("a multisampled image ({samples} samples) cannot be shared"))
                .with_remedy(format!("resolve it into a shared {format} image with 1 sample")));
        }
        if self.linear && (shape != Shape::D2 || levels != 1 || format.is_depth() || format.is_compressed()) {
            return Err(Error::unsupported("linear tiling is for uncompressed 2D colour images with one level")
                .with_remedy("leave the tiling optimal, and copy to a buffer where a pointer is needed"));
        }
        self.validate_resting_layout()
    }

    fn validate_resting_layout(&self) -> Result<()> {
        use vk::{ImageLayout as Layout, ImageUsageFlags as Usage};
        let needs_any_of = match self.resting_layout {
            Layout::GENERAL | Layout::TRANSFER_SRC_OPTIMAL | Layout::TRANSFER_DST_OPTIMAL => return Ok(()),
            Layout::SHADER_READ_ONLY_OPTIMAL => Usage::SAMPLED | Usage::INPUT_ATTACHMENT,
            Layout::COLOR_ATTACHMENT_OPTIMAL => Usage::COLOR_ATTACHMENT,
            Layout::DEPTH_STENCIL_ATTACHMENT_OPTIMAL | Layout::DEPTH_STENCIL_READ_ONLY_OPTIMAL => {
                Usage::DEPTH_STENCIL_ATTACHMENT
            }
            other => {
                return Err(Error::invalid(format!("an image cannot rest in the layout {other:?}"))
                    .with_remedy("use GENERAL, or a transfer, shader-read, colour or depth-stencil layout"));
            }
        };
        if self.usage.intersects(needs_any_of) {
            return Ok(());
        }
        Err(Error::invalid(format!("resting in {:?} needs the usage {needs_any_of:?}", self.resting_layout)))
    }
}
