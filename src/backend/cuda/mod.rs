//! The CUDA back end. The runtime imports and maps what Vulkan exports; the driver runs the work.
#![allow(unsafe_code)]

mod clock;
mod code;
mod context;
pub(super) mod describe;
mod hazard;
mod includes;
mod libraries;
mod memory;
mod module;
mod nvrtc;
mod ptx;
mod status;
mod stream;
pub(super) mod sys;
#[cfg(test)]
mod tests;
mod texel_sizes;

use std::{ops::RangeInclusive, ptr, sync::Arc};

pub(super) use libraries::{candidates, components, remedy_for_missing_vulkan};
pub(crate) use stream::CudaStream;

use self::{
    clock::Clock,
    context::{Context, Free, Object},
    module::CudaModule,
    nvrtc::Compiled,
    sys::*,
    texel_sizes::TexelSizes,
};
use super::{
    Capabilities, Device, ExportedMemory, Handle, Level, Limits, Module, Place, Stream, TextureSource,
    ffi::{descriptor::descriptor, library::call},
};
use crate::{
    error::{Error, ErrorKind, Result},
    os::ExternalHandle,
    types::{Format, ImageDesc, Numeric, Sampler, Shape, Source, pairing::Candidate},
    vulkan::Semaphore,
};

pub(super) const CAPABILITIES: Capabilities = Capabilities {
    maps_optimal_images: true,
    imports_dedicated_memory: true,
    imports_semaphores: true,
    signals_after_fault: false,
    knows_faults_without_asking: false,
    shares_with_cuda_programs: true,
    is_software: false,
};

/// The architectures whose kernels take 32 bits of a handle, which is what Vulkan gives: Turing to Hopper. NVIDIA's own
/// kernels for later ones ask for 64.
const IN_QUEUE_ARCHITECTURES: RangeInclusive<i32> = 75..=90;

pub(super) fn in_queue_refusal(architecture: i32) -> Option<Error> {
    if !IN_QUEUE_ARCHITECTURES.contains(&architecture) {
        return Some(Error::unsupported(format!("the width of a surface's handle is not known for sm_{architecture}")));
    }
    let too_old = || Error::unsupported("NVIDIA's drivers before 550 do not tell where a kernel's parameters lie");
    libraries::introspection().is_none().then(|| too_old().with_remedy("update the driver"))
}

pub(crate) struct CudaDevice {
    context: Arc<Context>,
    clock: Arc<Clock>,
    /// Never given work. A fault on any stream shows when this one is queried.
    probe: Object,
    texel_sizes: Arc<TexelSizes>,
    limits: Limits,
}

impl CudaDevice {
    /// The device with this ordinal, in its primary context.
    pub fn primary(ordinal: usize) -> Result<Self> {
        let devices = libraries::driver()?.devices()?;
        let &device = devices.get(ordinal).ok_or_else(|| {
            Error::new(ErrorKind::NoDevice, format!("there is no CUDA device {ordinal}: there are {}", devices.len()))
        })?;
        Self::new(Context::primary(device)?)
    }

    /// # Safety
    /// `raw_context` is null or a `CUcontext` that outlives the device and all that is made from it.
    pub unsafe fn in_context(raw_context: usize) -> Result<Self> {
        // SAFETY: the caller vouches for the context.
        Self::new(unsafe { Context::borrow(raw_context as Raw) }?)
    }

    fn new(context: Arc<Context>) -> Result<Self> {
        if context.attribute(CU_DEVICE_ATTRIBUTE_TIMELINE_SEMAPHORE_INTEROP_SUPPORTED)? == 0 {
            return Err(Error::unsupported("CUDA cannot import timeline semaphores on this GPU")
                .with_remedy("update NVIDIA's driver"));
        }
        Ok(Self {
            texel_sizes: TexelSizes::new(&context)?,
            clock: Clock::new(&context)?,
            probe: stream::create(&context)?,
            limits: limits(&context)?,
            context,
        })
    }

    pub fn candidate(&self) -> Result<Candidate> {
        let Context { driver, device, .. } = *self.context;
        driver.candidate(driver.devices()?.iter().position(|&listed| listed == device).unwrap_or(0), device)
    }

    /// Imports a timeline semaphore that Vulkan exported as an opaque descriptor.
    pub fn import_timeline(&self, handle: ExternalHandle) -> Result<Handle> {
        let runtime = self.context.runtime;
        let free = Free::Runtime(runtime.cudaDestroyExternalSemaphore);
        let imported = handle.give_or_lose(|fd| {
            let desc = descriptor!(cudaExternalSemaphoreHandleDesc {
                type_: cudaExternalSemaphoreHandleTypeTimelineSemaphoreFd,
                handle.fd: fd,
            });
            // SAFETY: the descriptor is open.
            unsafe { self.context.own(free, |raw| call!(runtime.cudaImportExternalSemaphore(raw, &desc))) }
        })?;
        Ok(Handle::new(imported.raw, imported))
    }

    pub fn new_stream(&self) -> Result<CudaStream> {
        CudaStream::new(&self.context, &self.clock)
    }

    /// # Safety
    /// `raw` is null or a `CUstream` that outlives the result.
    pub unsafe fn borrowed_stream(&self, raw: usize) -> Result<CudaStream> {
        // SAFETY: the caller vouches for the stream.
        unsafe { CudaStream::borrow(&self.context, &self.clock, raw as Raw) }
    }
}

/// Every array can be a surface, and a surface's limits are nowhere above a texture's.
fn limits(context: &Context) -> Result<Limits> {
    let get = |attribute| context.attribute(attribute);
    let cube = get(CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACECUBEMAP_WIDTH)?;
    let layered_cube = get(CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACECUBEMAP_LAYERED_WIDTH)?;
    let three = |x, y, z| Ok::<_, Error>([get(x)?, get(y)?, get(z)?]);
    Ok(Limits {
        max_extent: [
            [get(CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE1D_WIDTH)?, 1, 1],
            [get(CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE2D_WIDTH)?, get(CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE2D_HEIGHT)?, 1],
            three(
                CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE3D_WIDTH,
                CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE3D_HEIGHT,
                CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE3D_DEPTH,
            )?,
            [
                get(CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE1D_LAYERED_WIDTH)?,
                1,
                get(CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE1D_LAYERED_LAYERS)?,
            ],
            three(
                CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE2D_LAYERED_WIDTH,
                CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE2D_LAYERED_HEIGHT,
                CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE2D_LAYERED_LAYERS,
            )?,
            [cube, cube, 6],
            [layered_cube, layered_cube, get(CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACECUBEMAP_LAYERED_LAYERS)?],
        ],
        multiprocessors: get(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
        max_grid: three(
            CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X,
            CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y,
            CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z,
        )?,
        max_block: three(
            CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X,
            CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y,
            CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z,
        )?,
        texture_alignment: get(CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT)?.into(),
        pitch_alignment: get(CU_DEVICE_ATTRIBUTE_TEXTURE_PITCH_ALIGNMENT)?.into(),
        max_linear_texels: get(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_LINEAR_WIDTH)?.into(),
        max_pitch_2d: three(
            CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LINEAR_WIDTH,
            CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LINEAR_HEIGHT,
            CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LINEAR_PITCH,
        )?,
    })
}

impl Device for CudaDevice {
    fn limits(&self) -> &Limits {
        &self.limits
    }

    fn check_image(&self, desc: &ImageDesc) -> Result<()> {
        if desc.shape() == Shape::D3 && desc.format().is_depth() {
            return Err(Error::unsupported(format!("CUDA garbles a 3D image of the depth format {}", desc.format()))
                .with_remedy("use a 2D array, or R16Unorm or R32Float"));
        }
        let get = |attribute| self.context.attribute(attribute);
        let most = match desc.shape() {
            Shape::D1 if desc.levels() > 1 => [get(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_MIPMAPPED_WIDTH)?, 1, 1],
            Shape::D2 if desc.levels() > 1 => [
                get(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_MIPMAPPED_WIDTH)?,
                get(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_MIPMAPPED_HEIGHT)?,
                1,
            ],
            _ => return Ok(()),
        };
        desc.check_extent(most, "a mipmapped CUDA array")
    }

    fn map_bytes(&self, memory: ExportedMemory, offset: u64, size: u64) -> Result<Handle> {
        memory::map_bytes(&self.context, memory, offset, size)
    }

    fn map_array(&self, memory: ExportedMemory, offset: u64, desc: &ImageDesc) -> Result<(Handle, Vec<Level>)> {
        memory::map_array(&self.context, memory, offset, desc)
    }

    fn allocate(&self, size: u64, type_index: u32) -> Result<ExportedMemory> {
        memory::allocate(&self.context, size, type_index)
    }

    fn map_own(&self, memory: ExportedMemory) -> Result<Handle> {
        memory::map_own(&self.context, memory)
    }

    fn surface(&self, level: &Level, format: Format) -> Result<Handle> {
        let Place::Array(array) = level.place else {
            return Err(Error::unsupported("CUDA has no surface over an image with linear tiling")
                .with_remedy("write through its pointer and pitch, or leave the tiling optimal"));
        };
        let (runtime, resource) = (self.context.runtime, describe::array(array));
        let free = Free::Runtime(runtime.cudaDestroySurfaceObject);
        // SAFETY: the array outlives the surface.
        let surface = unsafe { self.context.own(free, |raw| call!(runtime.cudaCreateSurfaceObject(raw, &resource))) }?;
        Ok(Handle::new(surface.raw, (self.texel_sizes.register(surface.raw, format.block_bytes() as u8), surface)))
    }

    fn texture(&self, source: TextureSource<'_>, format: Format, sampler: &Sampler) -> Result<Handle> {
        if format.is_compressed() && format.numeric() == Numeric::Srgb && !sampler.decode_srgb {
            return Err(Error::unsupported(format!("CUDA cannot sample {format} without sRGB decoding"))
                .with_remedy("share the same blocks in the Unorm format"));
        }
        let runtime = self.context.runtime;
        let (resource, desc) = (describe::resource(source, format)?, describe::texture(source, format, sampler));
        // SAFETY: the memory outlives the texture.
        let texture = unsafe {
            self.context.own(Free::Runtime(runtime.cudaDestroyTextureObject), |raw| {
                call!(runtime.cudaCreateTextureObject(raw, &resource, &desc, ptr::null()))
            })
        }?;
        Ok(Handle::new(texture.raw, texture))
    }

    fn import_semaphore(&self, semaphore: &Semaphore) -> Result<Option<Handle>> {
        self.import_timeline(semaphore.export()?).map(Some)
    }

    fn create_stream(&self) -> Result<Box<dyn Stream>> {
        Ok(Box::new(self.new_stream()?))
    }

    fn borrow_stream(&self, raw: usize) -> Result<Box<dyn Stream>> {
        // SAFETY: the caller keeps what it gives alive.
        Ok(Box::new(unsafe { self.borrowed_stream(raw) }?))
    }

    fn compile(&self, source: &Source) -> Result<Box<dyn Module>> {
        let compiled = libraries::nvrtc()?.compile(source, self.context.driver.architecture(self.context.device)?)?;
        Ok(Box::new(CudaModule::load(&self.context, &self.texel_sizes, &source.name, compiled)?))
    }

    fn load(&self, code: &[u8]) -> Result<Box<dyn Module>> {
        // A cubin or a fatbin has a NUL in its first bytes.
        let text = str::from_utf8(code).ok().filter(|text| !text.trim_end_matches('\0').contains('\0'));
        let code = text.map_or_else(|| code.into(), |text| ptx::without_hardware_traps(text).into_bytes());
        let compiled = Compiled { code, ..Compiled::default() };
        Ok(Box::new(CudaModule::load(&self.context, &self.texel_sizes, "the module", compiled)?))
    }

    fn health(&self) -> Result<()> {
        stream::is_idle(&self.context, self.probe.raw).map(drop)
    }

    fn calibrate_clock(&self) -> Result<()> {
        self.clock.calibrate()
    }

    fn raw_context(&self) -> Option<usize> {
        Some(self.context.raw as usize)
    }
}
