//! A demo's buffers and images, which outlast frames and reloads.

use anyhow::Result;
use vkcuda::{AddressMode, Buffer, Gpu, Image, ImageDesc, Sampler, Scope};

use super::declarations::{Element, Place, Size};

enum Memory {
    Buffer(Buffer<u8>),
    Image(Image),
}

pub struct Store {
    name: String,
    element: Element,
    declared: Size,
    size: [u32; 3],
    memory: Memory,
}

impl Store {
    /// The declaration is within the limits.
    pub fn new(gpu: &Gpu, (place, element, declared): &(Place, Element, Size), window: [u32; 2]) -> Result<Self> {
        let size = declared.at(window);
        let memory = match *element {
            Element::Buffer { bytes, .. } => {
                let bytes = size.iter().chain([&bytes]).map(|&factor| factor as usize).product();
                gpu.buffer(bytes, Default::default()).map(Memory::Buffer)
            }
            Element::Image(format) => gpu.image(&ImageDesc::new_2d(format, size[0], size[1])).map(Memory::Image),
        };
        let memory = place.blame(memory.map_err(Into::into))?;
        Ok(Self { name: place.name.clone(), element: *element, declared: *declared, size, memory })
    }

    /// Whether this is what the declaration asks for in a window of that size.
    pub fn is(&self, (place, element, declared): &(Place, Element, Size), window: [u32; 2]) -> bool {
        (self.element, self.declared, self.size) == (*element, *declared, declared.at(window))
            && self.name == place.name
    }

    /// Takes the memory for a scope, and fills in the start of a `vkcuda::Buffer` or a `vkcuda::Image`.
    pub fn bind(&self, cuda: &Scope, member: &mut [u8]) -> vkcuda::Result<()> {
        let [width, height, depth] = self.size;
        match &self.memory {
            Memory::Buffer(buffer) => {
                let address = cuda.buffer(buffer)?.pointer().raw();
                fill(member, &[address], &[width * height * depth, width, height, depth]);
            }
            Memory::Image(image) => {
                let sampler = if image.desc().format().is_integer() { Sampler::POINT } else { Sampler::LINEAR };
                let image = cuda.image(image)?;
                let texture = image.texture(&sampler.with_address(AddressMode::Wrap))?;
                fill(member, &[image.surface(0)?.raw(), texture.raw()], &[width, height]);
            }
        }
        Ok(())
    }
}

/// Writes the first fields of a member: those of 64 bits, and then those of 32.
pub fn fill(member: &mut [u8], wide: &[u64], narrow: &[u32]) {
    let (first, rest) = member.split_at_mut(size_of_val(wide));
    first.copy_from_slice(bytemuck::cast_slice(wide));
    rest[..size_of_val(narrow)].copy_from_slice(bytemuck::cast_slice(narrow));
}
