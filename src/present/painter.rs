//! Submits the present pass on the GPU, for every route.

use std::sync::Arc;

use ash::vk::{self, ImageLayout as Layout};

use super::{
    PresentOptions,
    pass::{Pass, Steps, copy_image},
    swapchain::Acquired,
};
use crate::{
    error::{Error, Result},
    gpu::{Context, Image, resources},
    sync::{Point, QueueLane, Submission},
    types::{Filter, Format, ImageDesc, Numeric},
    vulkan::{self, Commands, Consumer, Device, HostBuffer, Memory, Owned},
};

pub(super) const COLOUR: vk::ImageAspectFlags = vk::ImageAspectFlags::COLOR;

/// Where a frame goes.
#[derive(Clone, Copy)]
pub(super) enum Destination<'a> {
    /// It stays in the canvas.
    Canvas([u32; 2]),
    /// Through the canvas to the host, in tight rows.
    Host([u32; 2], &'a HostBuffer),
    /// Through the canvas, unless the image allows storage use.
    Swapchain(Acquired),
}

/// What the pixels are for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Output {
    Offscreen,
    Window { bgra: bool },
}

/// An RGBA8 image of the GPU's own. It holds BGRA bytes on their way to a BGRA swapchain.
struct Canvas {
    view: Owned<vk::ImageView>,
    image: vulkan::Image,
    _memory: Memory,
    desc: ImageDesc,
    layout: Layout,
}

impl Canvas {
    fn new(device: &Arc<Device>, size: [u32; 2]) -> Result<Self> {
        let desc = frame_desc(size).with_usage(vk::ImageUsageFlags::STORAGE);
        let (image, memory) = vulkan::Image::private(device, &desc)?;
        let view = device.view_2d(image.raw(), desc.format().to_vk(), COLOUR)?;
        Ok(Self { view, image, _memory: memory, desc, layout: Layout::UNDEFINED })
    }

    fn copy_to_host(&self, commands: Commands<'_>, buffer: &HostBuffer) {
        commands.flush_writes();
        commands.copy_from_image(self.image.raw(), buffer.raw(), self.desc.level_region(0));
        commands.flush_writes();
    }
}

pub(super) struct Painter {
    pass: Arc<Pass>,
    canvas: Option<Canvas>,
    /// When each of the pass's slots is free again.
    busy_until: Vec<Point>,
    next_slot: usize,
    output: Output,
    options: PresentOptions,
    lane: QueueLane,
    pub context: Arc<Context>,
}

impl Painter {
    pub fn new(
        context: &Arc<Context>,
        queue: &Arc<vulkan::Queue>,
        output: Output,
        options: &PresentOptions,
    ) -> Result<Self> {
        let slots = options.slots(output == Output::Offscreen)?;
        let lane = QueueLane::new(&context.core, queue.clone())?;
        Ok(Self {
            pass: Arc::new(Pass::new(&context.vulkan, slots)?),
            canvas: None,
            busy_until: vec![lane.last(); slots as usize],
            next_slot: 0,
            output,
            options: *options,
            lane,
            context: context.clone(),
        })
    }

    /// The point after which every frame so far has been painted.
    pub fn last(&self) -> Point {
        self.lane.last()
    }

    /// Waits until few enough frames are in flight to paint another.
    pub fn wait_for_room(&self) -> Result<()> {
        self.context.waiter.wait_for_signal(self.busy_until[self.next_slot])?;
        self.context.health.check_known()
    }

    /// Waits for the work that has been enqueued on an image.
    pub fn wait_for_image(&self, image: &Image) -> Result<()> {
        image.keeper.check_context(&self.context)?;
        let last_uses = image.keeper.ownership().last_uses();
        last_uses.into_iter().flatten().try_for_each(|point| self.context.waiter.wait(point))
    }

    /// Makes sure that there is a canvas of `size`.
    pub fn prepare_canvas(&mut self, size: [u32; 2]) -> Result<()> {
        if self.canvas.as_ref().is_none_or(|canvas| canvas.desc.size() != size) {
            let new = self.context.allocating(|| Canvas::new(&self.context.vulkan, size))?;
            if let Some(old) = self.canvas.replace(new) {
                self.context.graveyard.retire(self.last(), old);
            }
        }
        Ok(())
    }

    /// Paints an image that [`super::check_presentable`] has accepted. The caller keeps the destination until the point.
    pub fn paint(&mut self, image: &Image, destination: Destination<'_>) -> Result<Point> {
        self.wait_for_room()?;
        let (size, acquired) = match destination {
            Destination::Canvas(size) | Destination::Host(size, _) => (size, None),
            Destination::Swapchain(acquired) => (acquired.size, Some(acquired)),
        };
        let in_place = acquired.and_then(|acquired| Some((acquired.image, acquired.view?, Layout::UNDEFINED)));
        if in_place.is_none() {
            self.prepare_canvas(size)?;
        }
        let canvas = self.canvas.as_ref().filter(|_| in_place.is_none());
        let (target, target_view, layout) = (in_place.or(canvas.map(|it| (it.image.raw(), it.view.raw, it.layout))))
            .ok_or_else(|| Error::invalid("the presenter has no target"))?;
        let pipeline = self.pass.pipeline(self.steps(image.desc(), size, in_place.is_some()))?;
        let views = [image.view()?, target_view];

        let binary_signal = acquired.map(|acquired| acquired.drawn);
        let consumer = Consumer::ComputeShader;
        let turn = Submission { label: "present", general_layout: true, consumer, binary_signal };
        let point = self.lane.turn(resources(&[image]), turn, |commands| {
            if layout != Layout::GENERAL {
                commands.transition(target, COLOUR, [layout, Layout::GENERAL]);
            }
            self.pass.record(commands, self.next_slot, pipeline, views, size);
            match (destination, canvas) {
                (Destination::Host(_, buffer), Some(canvas)) => canvas.copy_to_host(commands, buffer),
                (Destination::Swapchain(acquired), Some(canvas)) => {
                    commands.flush_writes();
                    commands.transition(acquired.image, COLOUR, [Layout::UNDEFINED, Layout::GENERAL]);
                    copy_image(commands, target, acquired.image, canvas.desc.level_region(0));
                }
                _ => {}
            }
            if let Some(acquired) = acquired {
                commands.transition(acquired.image, COLOUR, [Layout::GENERAL, Layout::PRESENT_SRC_KHR]);
            }
            Ok(())
        })?;

        if let Some(canvas) = &mut self.canvas {
            canvas.layout = Layout::GENERAL;
        }
        self.busy_until[self.next_slot] = point;
        self.next_slot = (self.next_slot + 1) % self.busy_until.len();
        Ok(point)
    }

    fn steps(&self, source: &ImageDesc, size: [u32; 2], in_place: bool) -> Steps {
        let (scale, bgra) = (source.size() != size, self.output == Output::Window { bgra: true });
        Steps {
            scale,
            interpolate: scale && self.options.filter == Filter::Linear,
            grey: source.format().channels() == 1,
            // Reading an sRGB image decodes it, so this restores its bytes.
            encode_srgb: self.options.linear_light || source.format().numeric() == Numeric::Srgb,
            swap_red_and_blue: bgra && !in_place,
            opaque: self.output != Output::Offscreen,
            unformatted: bgra && in_place,
        }
    }

    /// The last frame that was painted on the canvas.
    pub fn read_canvas(&mut self) -> Result<Vec<u8>> {
        let canvas = (self.canvas.as_ref().filter(|canvas| canvas.layout == Layout::GENERAL))
            .ok_or_else(|| Error::invalid("nothing has been presented at this size yet"))?;
        let mut buffer = host_frame(&self.context.vulkan, canvas.desc.size())?;
        let point = self.lane.turn(
            resources(&[]),
            Submission { label: "read pixels", ..Submission::default() },
            |commands| {
                canvas.copy_to_host(commands, &buffer);
                Ok(())
            },
        )?;
        if let Err(error) = self.context.waiter.wait(point) {
            self.context.graveyard.retire(point, buffer);
            return Err(error);
        }
        Ok(buffer.bytes().to_vec())
    }
}

impl Drop for Painter {
    fn drop(&mut self) {
        self.context.graveyard.retire(self.last(), (self.pass.clone(), self.canvas.take()));
    }
}

pub(super) fn frame_desc([width, height]: [u32; 2]) -> ImageDesc {
    ImageDesc::new_2d(Format::Rgba8Unorm, width, height)
}

/// Host memory for a frame whose size the device has accepted for an image.
pub(super) fn host_frame(device: &Arc<Device>, size: [u32; 2]) -> Result<HostBuffer> {
    HostBuffer::new(device, frame_desc(size).level_bytes(0) as usize)
}
