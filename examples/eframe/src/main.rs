//! A CUDA picture in a resizable eframe panel. `--frames N` stops it, and `--output FILE.png` draws with no window.
use eframe::egui::{self, Slider};
use eframe::{egui_wgpu, wgpu};
use vkcuda::wgpu_30::{Interop, SharedTexture, find_adapter, request_device};

struct App {
    interop: Interop,
    stream: vkcuda::Stream,
    julia: vkcuda::Function,
    picture: Option<(SharedTexture, egui::TextureId)>,
    settings: (f32, f32, i32),
    frames: Option<u64>,
}

impl App {
    /// Runs the kernel on a texture of this size, which egui then draws.
    fn paint(&mut self, egui: &egui_wgpu::RenderState, size: [u32; 2], time: f32) -> vkcuda::Result<egui::TextureId> {
        let (picture, id) = match self.picture.take_if(|(picture, _)| picture.size() == size) {
            Some(same) => self.picture.insert(same),
            None => {
                let picture = self.interop.create_texture_2d(wgpu::TextureFormat::Rgba8Unorm, size)?;
                let (view, mut renderer) = (picture.texture().create_view(&Default::default()), egui.renderer.write());
                self.picture.take().inspect(|(_, old)| renderer.free_texture(old));
                let id = renderer.register_native_texture(&egui.device, &view, wgpu::FilterMode::Linear);
                self.picture.insert((picture, id))
            }
        };
        let ((angle, zoom, steps), grid) = (self.settings, vkcuda::Grid::cover(size[0], size[1]));
        let launch = |cuda: &vkcuda::Scope| {
            let arguments = (cuda.image(picture)?.surface(0)?, size, angle + 0.1 * (0.5 * time).sin(), zoom, steps);
            // SAFETY: the kernel takes these arguments and checks its bounds.
            unsafe { cuda.launch(&self.julia, grid, arguments) }
        };
        self.interop.lend(&[picture], || self.stream.scope(launch)).map(|()| *id)
    }
}

impl eframe::App for App {
    fn ui(&mut self, ui: &mut egui::Ui, frame: &mut eframe::Frame) {
        egui::Panel::left("settings").resizable(true).show(ui, |ui| {
            ui.add(Slider::new(&mut self.settings.0, 0.0..=std::f32::consts::TAU).text("angle"));
            ui.add(Slider::new(&mut self.settings.1, 0.5..=50.0).logarithmic(true).text("zoom"));
            ui.add(Slider::new(&mut self.settings.2, 1..=500).text("steps"));
            ui.take_available_space();
        });
        let (space, time) = (ui.available_size(), ui.input(|input| input.time) as f32);
        let size = [space.x, space.y].map(|side| (side * ui.pixels_per_point()).max(1.0) as u32);
        let id = self.paint(frame.wgpu_render_state().expect("eframe draws with wgpu"), size, time);
        ui.image((id.expect("CUDA has failed"), space));
        ui.request_repaint();
        if self.frames.is_some_and(|frames| ui.cumulative_frame_nr() + 1 >= frames) {
            ui.send_viewport_cmd(egui::ViewportCommand::Close);
        }
    }
}

fn main() -> anyhow::Result<()> {
    env_logger::init();
    let mut flags = pico_args::Arguments::from_env();
    let (frames, output) = (flags.opt_value_from_str("--frames")?, flags.opt_value_from_str::<_, String>("--output")?);
    let (backends, defaults) = (wgpu::Backends::VULKAN, wgpu::InstanceDescriptor::new_without_display_handle());
    let instance = wgpu::Instance::new(wgpu::InstanceDescriptor { backends, ..defaults });
    let builder = vkcuda::Gpu::builder().cpu_fallback(true);
    let adapter = find_adapter(&instance, &builder)?;
    let (device, queue) = request_device(&adapter, &Default::default(), &builder)?;
    let interop = Interop::adopt(&adapter, &device, &queue, &builder)?;
    println!("The kernels run on the {} back end", interop.gpu().backend());
    let julia = interop.gpu().compile(include_str!("julia.cu"))?.function("julia")?;
    let app = App { stream: interop.gpu().stream()?, interop, julia, picture: None, settings: (1.5, 1.0, 60), frames };

    let mut options = eframe::NativeOptions::default();
    options.wgpu_options.wgpu_setup = egui_wgpu::WgpuSetupExisting { instance, adapter, device, queue }.into();
    let Some(output) = output else { return Ok(eframe::run_native("CUDA", options, Box::new(|_| Ok(Box::new(app))))?) };
    let offscreen = egui_kittest::Harness::builder().with_size([640.0, 360.0]).with_render_every_step(true);
    let mut offscreen = offscreen.wgpu_setup(options.wgpu_options.wgpu_setup).build_eframe(|_| app);
    offscreen.run_steps(frames.unwrap_or(120) as usize);
    Ok(offscreen.render().map_err(anyhow::Error::msg)?.save(output)?)
}
