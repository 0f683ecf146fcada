//! Launches CUDA kernels from command buffers, through `VK_NVX_binary_import` and `VK_NVX_image_view_handle`.
//!
//! The first has no specification, so only the forms of its calls that have been seen to work are used.
#![allow(unsafe_code)]

use std::{
    collections::HashMap,
    ffi::{CStr, CString, c_void},
    mem, ptr,
    sync::{Arc, Mutex, OnceLock},
};

use ash::{nvx, vk};

use super::{Commands, Device, Instance, KernelTables, Owned, Uploads, lifecycle::lifecycle_lock};
use crate::{
    error::{Error, Result},
    os::lock,
    types::Grid,
};

/// The revision of `VK_NVX_image_view_handle` that has 64-bit handles. ash predates it, and these two types.
const WIDE_REVISION: u32 = 3;

type GetImageViewHandle64 = unsafe extern "system" fn(vk::Device, &vk::ImageViewHandleInfoNVX<'_>) -> u64;

#[repr(C)]
struct CuModuleTexturingModeCreateInfo {
    s_type: vk::StructureType,
    p_next: *const c_void,
    use_64bit_texturing: vk::Bool32,
}

pub(crate) struct Launcher {
    pub uploads: Uploads,
    /// A device has about 4,000 samplers, and there are only 1,024 states.
    samplers: Mutex<HashMap<SamplerState, Owned<vk::Sampler>>>,
    tables: OnceLock<KernelTables>,
    handles: nvx::image_view_handle::Device,
    wide_handle: GetImageViewHandle64,
    device: Arc<Device>,
}

/// A sampler whose border is zero. One without normalised coordinates has no mip filter, and does not repeat.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct SamplerState {
    pub filter: vk::Filter,
    pub mip_filter: vk::SamplerMipmapMode,
    pub address: [vk::SamplerAddressMode; 3],
    pub is_normalized: bool,
    pub is_integer: bool,
}

/// Vulkan's own copy of a module. Fields drop in order.
pub(crate) struct KernelModule {
    functions: Mutex<Vec<Owned<vk::CuFunctionNVX>>>,
    module: Owned<vk::CuModuleNVX>,
}

impl Launcher {
    pub const EXTENSIONS: [&CStr; 2] = [nvx::binary_import::NAME, nvx::image_view_handle::NAME];

    /// Why a device could not have one. Every driver that has these extensions has `bufferDeviceAddress`.
    pub fn refusal(instance: &Instance, physical: vk::PhysicalDevice) -> Result<Option<Error>> {
        let offered = instance.extensions_of(physical)?;
        let revision =
            |name| offered.iter().find(|it| it.extension_name_as_c_str() == Ok(name)).map(|it| it.spec_version);
        if let Some(name) = Self::EXTENSIONS.into_iter().find(|name| revision(name).is_none()) {
            return Ok(Some(Error::unsupported(format!("the Vulkan driver lacks {}", name.to_string_lossy()))));
        }
        let too_old = || Error::unsupported("the Vulkan driver has no 64-bit texture handles").with_remedy("update it");
        Ok((revision(nvx::image_view_handle::NAME) < Some(WIDE_REVISION)).then(too_old))
    }

    /// `None` unless the device has its extensions.
    pub fn new(device: &Arc<Device>) -> Option<Self> {
        Self::EXTENSIONS.iter().all(|name| device.has(name)).then_some(())?;
        // SAFETY: the device is alive, and the function of this name has that type.
        let wide_handle = unsafe {
            let name = c"vkGetImageViewHandle64NVX";
            let found = device.instance.raw.get_device_proc_addr(device.raw.handle(), name.as_ptr())?;
            mem::transmute::<unsafe extern "system" fn(), GetImageViewHandle64>(found)
        };
        Some(Self {
            uploads: Uploads::default(),
            samplers: Mutex::default(),
            tables: OnceLock::new(),
            handles: nvx::image_view_handle::Device::new(&device.instance.raw, &device.raw),
            wide_handle,
            device: device.clone(),
        })
    }

    /// Made on first use.
    pub fn tables(&self) -> Result<&KernelTables> {
        match self.tables.get() {
            Some(tables) => Ok(tables),
            // SAFETY: a device with these extensions has addresses.
            None => unsafe { KernelTables::new(&self.device) }.map(|tables| self.tables.get_or_init(|| tables)),
        }
    }

    pub fn has_trapped(&self) -> bool {
        self.tables.get().is_some_and(KernelTables::has_trapped)
    }

    /// # Safety
    /// `code` is a cubin, or PTX with its NUL, that CUDA has loaded on this device.
    pub unsafe fn load(&self, code: &[u8]) -> Result<Arc<KernelModule>> {
        let (device, mut raw) = (&self.device, vk::CuModuleNVX::null());
        let s_type = vk::StructureType::from_raw(1_000_029_004);
        let mode = CuModuleTexturingModeCreateInfo { s_type, p_next: ptr::null(), use_64bit_texturing: vk::TRUE };
        let info = vk::CuModuleCreateInfoNVX { p_next: (&raw const mode).cast(), ..Default::default() }.data(code);
        let create = device.binary_import.fp();
        let _alone = lifecycle_lock();
        // SAFETY: the caller's promise, and the extension is on.
        let module = unsafe {
            let status = (create.create_cu_module_nvx)(device.raw.handle(), &info, ptr::null(), &mut raw);
            device.own("vkCreateCuModuleNVX", status.result_with_success(raw))
        }?;
        let module = Arc::new(KernelModule { functions: Mutex::default(), module });
        self.uploads.note(&module);
        Ok(module)
    }

    /// A kernel, which lives as long as its module.
    ///
    /// # Safety
    /// This loaded the module, which has a kernel of this linker name.
    pub unsafe fn function(&self, module: &Arc<KernelModule>, name: &str) -> Result<vk::CuFunctionNVX> {
        let name = CString::new(name).map_err(|_| Error::invalid("a kernel's name cannot hold a NUL"))?;
        let (device, mut raw) = (&self.device, vk::CuFunctionNVX::null());
        let info = vk::CuFunctionCreateInfoNVX::default().module(module.module.raw).name(&name);
        let create = device.binary_import.fp().create_cu_function_nvx;
        // SAFETY: the caller's promise.
        let function = unsafe {
            let _alone = lifecycle_lock();
            let status = create(device.raw.handle(), &info, ptr::null(), &mut raw);
            device.own("vkCreateCuFunctionNVX", status.result_with_success(raw))
        };
        self.uploads.note(module);
        lock(&module.functions).push(function?);
        Ok(raw)
    }

    /// The `cudaSurfaceObject_t` of a view.
    ///
    /// # Safety
    /// The view is of this device, and has the usage `STORAGE`.
    pub unsafe fn surface(&self, view: vk::ImageView, texel_bytes: u8) -> Result<u64> {
        let info = vk::ImageViewHandleInfoNVX::default().descriptor_type(vk::DescriptorType::STORAGE_IMAGE);
        let get = self.handles.fp().get_image_view_handle_nvx;
        // SAFETY: the caller's promise, and the extension is on.
        let handle = unsafe { get(self.device.raw.handle(), &info.image_view(view)) };
        let wide = valid("vkGetImageViewHandleNVX", handle.into())?;
        self.tables()?.set_texel_size(handle, texel_bytes);
        Ok(wide)
    }

    /// The `cudaTextureObject_t` of a view and a sampler.
    ///
    /// # Safety
    /// The view is of this device, and has the usage `SAMPLED`.
    pub unsafe fn texture(&self, view: vk::ImageView, state: SamplerState) -> Result<u64> {
        let info = vk::ImageViewHandleInfoNVX::default().descriptor_type(vk::DescriptorType::COMBINED_IMAGE_SAMPLER);
        let info = info.image_view(view).sampler(self.sampler(state)?);
        // SAFETY: the caller's promise, and samplers live as long as this.
        valid("vkGetImageViewHandle64NVX", unsafe { (self.wide_handle)(self.device.raw.handle(), &info) })
    }

    fn sampler(&self, state: SamplerState) -> Result<vk::Sampler> {
        let mut samplers = lock(&self.samplers);
        if let Some(sampler) = samplers.get(&state) {
            return Ok(sampler.raw);
        }
        let info = vk::SamplerCreateInfo::default()
            .mag_filter(state.filter)
            .min_filter(state.filter)
            .mipmap_mode(state.mip_filter)
            .address_mode_u(state.address[0])
            .address_mode_v(state.address[1])
            .address_mode_w(state.address[2])
            .max_lod(if state.is_normalized { vk::LOD_CLAMP_NONE } else { 0.0 })
            .border_color(match state.is_integer {
                true => vk::BorderColor::INT_TRANSPARENT_BLACK,
                false => vk::BorderColor::FLOAT_TRANSPARENT_BLACK,
            })
            .unnormalized_coordinates(!state.is_normalized);
        // SAFETY: such a sampler needs no feature.
        let sampler = unsafe { self.device.own("vkCreateSampler", self.device.raw.create_sampler(&info, None)) }?;
        Ok(samplers.entry(state).or_insert(sampler).raw)
    }

    /// # Safety
    /// The commands go to a queue that can compute. `arguments` are the function's, laid out as in a C struct. With
    /// them and this grid the kernel is sound, and it and all that it uses outlive the work.
    pub unsafe fn launch(&self, commands: Commands<'_>, function: vk::CuFunctionNVX, grid: &Grid, arguments: &[u8]) {
        // CUDA's CU_LAUNCH_PARAM_BUFFER_POINTER, CU_LAUNCH_PARAM_BUFFER_SIZE and CU_LAUNCH_PARAM_END.
        let ([pointer_key, size_key, end], size) = ([1, 2, 0].map(ptr::without_provenance::<c_void>), arguments.len());
        let extras = [pointer_key, arguments.as_ptr().cast(), size_key, (&raw const size).cast(), end];
        let ([grid_dim_x, grid_dim_y, grid_dim_z], [block_dim_x, block_dim_y, block_dim_z]) =
            (grid.blocks, grid.threads);
        let info = vk::CuLaunchInfoNVX {
            function,
            grid_dim_x,
            grid_dim_y,
            grid_dim_z,
            block_dim_x,
            block_dim_y,
            block_dim_z,
            shared_mem_bytes: grid.shared_bytes,
            // The list counts as one.
            extra_count: 1,
            p_extras: extras.as_ptr(),
            ..Default::default()
        };
        // SAFETY: the caller's promise. The call copies the arguments.
        unsafe { (self.device.binary_import.fp().cmd_cu_launch_kernel_nvx)(commands.raw, &info) }
    }
}

fn valid(call: &str, handle: u64) -> Result<u64> {
    if handle == 0 { Err(Error::vulkan(call, vk::Result::ERROR_UNKNOWN)) } else { Ok(handle) }
}
