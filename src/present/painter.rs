//! Submits the present pass on the GPU, for every route.
#![allow(unsafe_code)]

use std::sync::Arc;

use ash::vk::{self, ImageLayout as Layout};

use super::{
    PresentOptions,
    canvas::{COLOUR, Canvas},
    overlay::{Blend, Overlay, Renderer},
    pass::{Dispatch, Pass},
    steps::{Output, Plan, Store},
    swapchain::Acquired,
};
use crate::{
    error::{Error, Result},
    gpu::{Context, Image, Readback, resources},
    sync::{Point, QueueLane, Submission},
    types::{Format, ImageDesc},
    vulkan::{self, Commands, HostBuffer, Work},
};

/// Each frame in flight has a descriptor set for the picture, one for a reduction before it, and one for what follows
/// an overlay.
const SETS_A_FRAME: usize = 3;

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

pub(super) struct Painter {
    pass: Arc<Pass>,
    /// RGBA8. On the way to a swapchain it holds the bytes of that format.
    canvas: Option<Canvas>,
    /// What a reduction writes.
    reduced: Option<Canvas>,
    /// Made for the first overlay.
    renderer: Option<Renderer>,
    /// When each frame's descriptor sets are free again.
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
        let slots = options.slots(output == Output::Offscreen);
        let lane = QueueLane::new(&context.core, queue.clone())?;
        Ok(Self {
            pass: Arc::new(Pass::new(&context.vulkan, slots * SETS_A_FRAME)?),
            canvas: None,
            reduced: None,
            renderer: None,
            busy_until: vec![lane.last(); slots],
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

    /// Moves that point behind all that the queue has been given so far.
    pub fn mark(&mut self) -> Result<()> {
        self.lane.turn(resources(&[]), Submission { label: "present", ..Submission::default() }, |_| Ok(())).map(drop)
    }

    pub fn finish(&self) -> Result<()> {
        self.context.waiter.wait(self.last())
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

    /// Makes sure that there is a canvas of `size`, and gives its image and view.
    pub fn prepare_canvas(&mut self, size: [u32; 2]) -> Result<(vk::Image, vk::ImageView)> {
        Canvas::prepare(&mut self.canvas, &self.context, self.lane.last(), Format::Rgba8Unorm, size)
    }

    /// Paints an image in one submit, which also has the kernels of a deferred scope that holds it.
    ///
    /// # Safety
    /// [`super::check_presentable`] has accepted the image. The destination is of this device and lives until the point
    /// that is returned. A buffer has room for the frame, and a swapchain is the one that this painter was made for.
    pub unsafe fn paint(
        &mut self,
        image: &Image,
        overlay: Option<&Overlay>,
        destination: Destination<'_>,
    ) -> Result<Point> {
        self.wait_for_room()?;
        let painting = self.prepare(image, overlay, destination)?;
        let (acquired, consumer) = (painting.acquired(), Work::ComputeShader);
        let binary_signal = acquired.map(|acquired| acquired.drawn);
        let submission =
            Submission { label: "present", general_layout: true, consumer, binary_signal, ..Submission::default() };
        let mut record = |commands: Commands<'_>| {
            // SAFETY: the slot has been waited for, the turn holds the image, canvases are retired until this submit
            // has finished, and the caller vouches for the rest.
            unsafe { painting.record(commands, &self.pass, self.canvas.as_ref(), self.renderer.as_ref()) };
            Ok(())
        };
        image.keeper.check_context(&self.context)?;
        let kernels = image.keeper.ownership().deferred();
        let together = kernels.map(|it| it.submit_before(&mut self.lane, &image.keeper, submission, &mut record));
        let point = match together.transpose()?.flatten() {
            Some(point) => point,
            None => self.lane.turn(resources(&[image]), submission, record)?,
        };

        if let Some(canvas) = self.canvas.as_mut().filter(|canvas| canvas.image() == painting.target) {
            canvas.is_drawn = true;
        }
        if let (Some((blend, _)), Some(renderer), Some(overlay)) = (painting.overlay, &mut self.renderer, overlay) {
            renderer.submitted(blend, overlay, point);
        }
        self.busy_until[self.next_slot] = point;
        self.next_slot = (self.next_slot + 1) % self.busy_until.len();
        Ok(point)
    }

    /// Makes everything that the frame's commands name.
    fn prepare<'a>(
        &mut self,
        image: &Image,
        overlay: Option<&Overlay>,
        destination: Destination<'a>,
    ) -> Result<Painting<'a>> {
        let (size, in_place) = match destination {
            Destination::Canvas(size) | Destination::Host(size, _) => (size, None),
            Destination::Swapchain(acquired) => (acquired.size, acquired.view.map(|view| (acquired.image, view))),
        };
        let is_in_place = in_place.is_some();
        let (target, target_view) = in_place.map_or_else(|| self.prepare_canvas(size), Ok)?;
        let blend = overlay.map(|overlay| self.prepare_overlay(overlay, size)).transpose()?.flatten();
        let (output, in_place) = if blend.is_some() { (Output::Offscreen, false) } else { (self.output, is_in_place) };
        let (chroma, video) = image.chroma()?.unzip();
        let mut plan = Plan::new(image.desc(), size, output, in_place, &self.options).with_video(video);
        let (mut source, mut reduction, set) = (image.view()?, None, self.next_slot * SETS_A_FRAME);
        if let Some(draw) = plan.reduction {
            let (reduced, view) =
                Canvas::prepare(&mut self.reduced, &self.context, self.lane.last(), Format::Rgba32Float, draw.size)?;
            reduction = Some((reduced, self.pass.dispatch(draw, set + 1, [source, view])?.with_chroma(chroma)));
            source = view;
        }
        // With an overlay, the picture is drawn on an image that can be blended on, and converted from there.
        let (mut overlay, mut picture_view) = (None, target_view);
        if let Some((blend, renderer)) = blend.zip(self.renderer.as_ref()) {
            if renderer.format != Format::Rgba8Unorm {
                plan.last.steps.store = Store::Rgba32Float;
            }
            let blended = ImageDesc::new_2d(renderer.format, size[0], size[1]);
            let conversion = Plan::new(&blended, size, self.output, is_in_place, &PresentOptions::new()).last;
            let conversion = self.pass.dispatch(conversion, set + 2, [blend.view, target_view])?;
            picture_view = blend.view;
            overlay = Some((blend, conversion));
        }
        let picture = self.pass.dispatch(plan.last, set, [source, picture_view])?.with_chroma(chroma);
        Ok(Painting { reduction, picture, overlay, target, destination })
    }

    fn prepare_overlay(&mut self, overlay: &Overlay, size: [u32; 2]) -> Result<Option<Blend>> {
        let has_ten_bits = matches!(self.output, Output::Window(format) if format.is_packed());
        let format = if has_ten_bits { Format::Rgba32Float } else { Format::Rgba8Unorm };
        let renderer = match &mut self.renderer {
            Some(renderer) => renderer,
            none => none.insert(Renderer::new(&self.context, format, self.busy_until.len())?),
        };
        renderer.prepare((&self.context, self.lane.last()), overlay, size, self.next_slot)
    }

    /// The last frame that was painted on the canvas.
    pub fn read_canvas(&mut self) -> Result<Readback> {
        let canvas = (self.canvas.as_ref().filter(|canvas| canvas.is_drawn))
            .ok_or_else(|| Error::invalid("nothing has been presented at this size yet"))?;
        // SAFETY: the canvas is drawn, and is retired until this lane's work has finished.
        unsafe { canvas.start_read(&self.context, &mut self.lane) }
    }
}

impl Drop for Painter {
    fn drop(&mut self) {
        let objects = (self.pass.clone(), self.canvas.take(), self.reduced.take(), self.renderer.take());
        self.context.graveyard.retire(self.last(), objects);
    }
}

/// One frame's commands, ready to be recorded.
struct Painting<'a> {
    /// With the image that it writes.
    reduction: Option<(vk::Image, Dispatch)>,
    picture: Dispatch,
    /// With the dispatch that converts the result for the target.
    overlay: Option<(Blend, Dispatch)>,
    /// What the last dispatch writes: the canvas, or the swapchain's image.
    target: vk::Image,
    destination: Destination<'a>,
}

impl Painting<'_> {
    fn acquired(&self) -> Option<Acquired> {
        if let Destination::Swapchain(acquired) = self.destination { Some(acquired) } else { None }
    }

    /// # Safety
    /// No pending work uses the dispatches' descriptor sets. The source is in `GENERAL` and visible to compute shaders.
    /// Everything that is named lives until the commands have finished, and the renderer hears of their submit.
    unsafe fn record(&self, commands: Commands<'_>, pass: &Pass, canvas: Option<&Canvas>, renderer: Option<&Renderer>) {
        let canvas = canvas.filter(|canvas| canvas.image() == self.target);
        // SAFETY: the caller's promise, and each image is put in `GENERAL` before it is written.
        unsafe {
            let begin = |image| commands.transition(image, COLOUR, [Layout::UNDEFINED, Layout::GENERAL]);
            if let Some((reduced, reduction)) = &self.reduction {
                begin(*reduced);
                pass.record(commands, reduction);
                commands.flush_writes();
            }
            if canvas.is_none_or(|canvas| !canvas.is_drawn) {
                begin(self.target);
            }
            if let Some(((blend, conversion), renderer)) = self.overlay.as_ref().zip(renderer) {
                begin(blend.image);
                pass.record(commands, &self.picture);
                renderer.record(commands, blend);
                pass.record(commands, conversion);
            } else {
                pass.record(commands, &self.picture);
            }
            match (self.destination, canvas) {
                (Destination::Host(_, buffer), Some(canvas)) => canvas.copy_to_host(commands, buffer),
                (Destination::Swapchain(acquired), Some(canvas)) => {
                    begin(acquired.image);
                    canvas.copy_to_image(commands, acquired.image);
                }
                _ => {}
            }
            if let Some(acquired) = self.acquired() {
                commands.transition(acquired.image, COLOUR, [Layout::GENERAL, Layout::PRESENT_SRC_KHR]);
            }
        }
    }
}
