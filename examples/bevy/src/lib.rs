//! A Bevy plugin that runs CUDA kernels on textures and on cameras' pictures, with no wait on the host.

use std::collections::HashMap;

use bevy::{
    camera::CameraMainTextureUsages,
    core_pipeline::{Core3dSystems, schedule::Core3d},
    prelude::*,
    render::{
        Extract, Render, RenderApp, RenderStartup, RenderSystems,
        render_asset::RenderAssets,
        render_resource::{TextureFormat, TextureUsages},
        renderer::{FlushCommands, RenderAdapter, RenderDevice, RenderQueue, ViewQuery, raw_vulkan_init},
        sync_world::MainEntity,
        texture::{DefaultImageSampler, GpuImage},
        view::ViewTarget,
    },
};
use vkcuda::{
    Function, Gpu, GpuBuilder, Grid, Stream,
    wgpu_30::{Interop, SharedTexture, enable_sharing},
};

/// Add it before `DefaultPlugins`, which create the device.
pub struct CudaPlugin;

/// A kernel, which is compiled when it first runs.
#[derive(Clone, Copy)]
pub struct Kernel {
    source: &'static str,
    name: &'static str,
    /// The kernel's last argument, which you may change in any frame.
    pub parameters: Vec4,
}

impl Kernel {
    /// # Safety
    /// The kernel checks its bounds, and takes `(cudaSurfaceObject_t target, cudaSurfaceObject_t source,
    /// vkcuda::Format format, uint2 size, float seconds, float4 parameters)`. In a texture the two surfaces are the same.
    pub const unsafe fn new(source: &'static str, name: &'static str) -> Self {
        Self { source, name, parameters: Vec4::ZERO }
    }
}

/// An sRGB texture that a kernel paints in every frame, for as long as this component exists.
#[derive(Component, Clone)]
pub struct CudaTexture {
    image: Handle<Image>,
    size: UVec2,
    pub kernel: Kernel,
}

impl CudaTexture {
    pub fn new(images: &Assets<Image>, size: UVec2, kernel: Kernel) -> Self {
        // No asset is behind the handle, so Bevy makes no texture for it, and materials wait for ours.
        Self { image: images.reserve_handle(), size, kernel }
    }

    /// What to give a material.
    pub fn image(&self) -> Handle<Image> {
        self.image.clone()
    }
}

/// Runs a kernel on a 3D camera's picture, after multisampling is resolved and before tone mapping.
#[derive(Component, Clone, Copy)]
pub struct CudaPostProcess(pub Kernel);

impl Plugin for CudaPlugin {
    fn build(&self, app: &mut App) {
        let mut settings = app.world_mut().get_resource_or_init::<raw_vulkan_init::RawVulkanInitSettings>();
        // SAFETY: `enable_sharing` takes nothing away, and adds only what the adapter has.
        unsafe {
            // `Interop::adopt` reports the same failure later, where it can be returned.
            settings.add_create_device_callback(|device, adapter, _| _ = enable_sharing(device, adapter, &builder()));
        }
        app.add_systems(PostUpdate, allow_copies);
    }

    fn finish(&self, app: &mut App) {
        let Some(render_app) = app.get_sub_app_mut(RenderApp) else { return };
        // Earlier passes hand their commands over only when deferred work is applied.
        let post_process = (ApplyDeferred, post_process).chain().in_set(Core3dSystems::EarlyPostProcess);
        (render_app
            .init_resource::<Requests>()
            .add_systems(RenderStartup, adopt)
            .add_systems(ExtractSchedule, extract))
        .add_systems(Render, paint_textures.in_set(RenderSystems::PrepareAssets))
        .add_systems(Core3d, post_process);
    }
}

fn builder() -> GpuBuilder {
    Gpu::builder().cpu_fallback(true)
}

fn allow_copies(cameras: Query<&mut CameraMainTextureUsages, Added<CudaPostProcess>>) {
    for mut usages in cameras {
        usages.0 |= TextureUsages::COPY_SRC | TextureUsages::COPY_DST;
    }
}

/// What the main world wants of this frame.
#[derive(Resource, Default)]
struct Requests {
    textures: Vec<CudaTexture>,
    cameras: HashMap<Entity, Kernel>,
    seconds: f32,
}

fn extract(
    mut requests: ResMut<Requests>,
    textures: Extract<Query<&CudaTexture>>,
    cameras: Extract<Query<(Entity, &CudaPostProcess)>>,
    time: Extract<Res<Time>>,
) {
    requests.textures = textures.iter().cloned().collect();
    requests.cameras = cameras.iter().map(|(camera, effect)| (camera, effect.0)).collect();
    requests.seconds = time.elapsed_secs();
}

#[derive(Resource)]
struct Cuda {
    launcher: Launcher,
    textures: HashMap<AssetId<Image>, SharedTexture>,
    /// For each camera, the kernel's target and its source.
    pictures: HashMap<Entity, [SharedTexture; 2]>,
}

struct Launcher {
    interop: Interop,
    /// The lock only makes the stream `Sync`.
    stream: std::sync::Mutex<Stream>,
    functions: HashMap<(&'static str, &'static str), Function>,
}

impl Launcher {
    /// Runs `kernel` after all that has been submitted to wgpu, and before all that will be.
    fn run(&mut self, kernel: Kernel, target: &SharedTexture, source: Option<&SharedTexture>, seconds: f32) -> Result {
        let key = (kernel.source, kernel.name);
        if !self.functions.contains_key(&key) {
            self.functions.insert(key, self.interop.gpu().compile(kernel.source)?.function(kernel.name)?);
        }
        let (format, size @ [width, height]) = (target.desc().format(), target.size());
        let launch = |cuda: &vkcuda::Scope| {
            let (to, from) = (cuda.image(target)?.surface(0)?, cuda.image(source.unwrap_or(target))?.surface(0)?);
            let arguments = (to, from, format, size, seconds, kernel.parameters.to_array());
            // SAFETY: `Kernel::new` was promised that the kernel takes these arguments and checks its bounds.
            unsafe { cuda.launch(&self.functions[&key], Grid::cover(width, height), arguments) }
        };
        let lent: Vec<&dyn vkcuda::Shared> = [target].into_iter().chain(source).map(|shared| shared as _).collect();
        Ok(self.interop.lend(&lent, || self.stream.get_mut().unwrap().scope(launch))?)
    }
}

fn adopt(
    mut commands: Commands,
    adapter: Res<RenderAdapter>,
    device: Res<RenderDevice>,
    queue: Res<RenderQueue>,
) -> Result {
    let interop = Interop::adopt(&adapter, device.wgpu_device(), &queue, &builder())?;
    info!("The kernels run on the {} back end", interop.gpu().backend());
    let launcher = Launcher { stream: interop.gpu().stream()?.into(), interop, functions: default() };
    commands.insert_resource(Cuda { launcher, textures: default(), pictures: default() });
    Ok(())
}

fn paint_textures(
    mut cuda: ResMut<Cuda>,
    requests: Res<Requests>,
    mut images: ResMut<RenderAssets<GpuImage>>,
    sampler: Res<DefaultImageSampler>,
) -> Result {
    let Cuda { launcher, textures, pictures } = &mut *cuda;
    pictures.retain(|camera, _| requests.cameras.contains_key(camera));
    for (unwanted, _) in textures.extract_if(|&id, _| requests.textures.iter().all(|it| it.image.id() != id)) {
        images.remove(unwanted);
    }
    for CudaTexture { image, size, kernel } in &requests.textures {
        if !textures.contains_key(&image.id()) {
            let shared = launcher.interop.create_texture_2d(TextureFormat::Rgba8UnormSrgb, size.to_array())?;
            let texture = shared.texture();
            let described = Image::new_uninit(texture.size(), texture.dimension(), texture.format(), default());
            let gpu_image = GpuImage {
                texture: texture.clone().into(),
                texture_view: texture.create_view(&default()).into(),
                sampler: (**sampler).clone(),
                texture_descriptor: described.texture_descriptor,
                texture_view_descriptor: None,
                had_data: false,
            };
            images.insert(image, gpu_image);
            textures.insert(image.id(), shared);
        }
        launcher.run(*kernel, &textures[&image.id()], None, requests.seconds)?;
    }
    Ok(())
}

/// Bevy allocates the camera's textures itself, so the picture is copied to a shared texture and back.
fn post_process(
    view: ViewQuery<(&MainEntity, &ViewTarget)>,
    mut cuda: ResMut<Cuda>,
    requests: Res<Requests>,
    mut pending: FlushCommands,
) -> Result {
    let ((camera, view), Cuda { launcher, pictures, .. }) = (view.into_inner(), &mut *cuda);
    let Some(&kernel) = requests.cameras.get(&camera.id()) else { return Ok(()) };
    let picture = view.main_texture();
    let (format, size) = (picture.format(), [picture.width(), picture.height()]);
    if pictures.get(&camera.id()).is_none_or(|[old, _]| old.size() != size || old.texture().format() != format) {
        let mut create = || launcher.interop.create_texture_2d(format, size);
        pictures.insert(camera.id(), [create()?, create()?]);
    }
    let [target, source] = &pictures[&camera.id()];
    let copy = |interop: &Interop, from, to| {
        let mut encoder = interop.device().create_command_encoder(&default());
        encoder.copy_texture_to_texture(from, to, picture.size());
        interop.queue().submit([encoder.finish()]);
    };
    pending.flush();
    copy(&launcher.interop, picture.as_image_copy(), source.texture().as_image_copy());
    launcher.run(kernel, target, Some(source), requests.seconds)?;
    copy(&launcher.interop, target.texture().as_image_copy(), picture.as_image_copy());
    Ok(())
}
