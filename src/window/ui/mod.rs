//! egui over a window's picture.

mod shapes;
mod sharing;

use std::sync::{Arc, Mutex};

use egui::{
    Context, CursorIcon, DragAndDrop, Plugin, RawInput, Rect, Ui, ViewportId, text_selection::LabelSelectionState,
};
use winit::window::Window;

use self::{shapes::Shapes, sharing::Sharing};
use super::input::{Event, Input};
use crate::{os::exclusive, present::overlay::Overlay};

/// What egui is told, which also bounds its atlas of letters.
const LONGEST_TEXTURE_SIDE: usize = 4096;

#[derive(Default)]
pub(super) struct Interface {
    /// Made by the first frame that has an interface, so that other programs pay nothing. The lock only makes a window
    /// `Sync`, and is never taken.
    egui: Option<Box<Mutex<Egui>>>,
    window: Option<Arc<Window>>,
    has_focus: bool,
    is_grabbed: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    /// The frame has no interface so far.
    Absent,
    Building,
    Built,
}

struct Egui {
    context: Context,
    /// There is none offscreen.
    desktop: Option<egui_winit::State>,
    stage: Stage,
    sharing: Sharing,
    shapes: Shapes,
}

impl Interface {
    pub fn attach(&mut self, window: &Arc<Window>) {
        self.window = Some(window.clone());
    }

    /// Shares out the events that are waiting, by what the frame before showed.
    pub fn begin_frame(&mut self, input: &mut Input) {
        self.is_grabbed = input.is_grabbed;
        let mut egui = self.egui.as_deref_mut().map(exclusive);
        let is_shown = egui.as_mut().is_some_and(|it| std::mem::replace(&mut it.stage, Stage::Absent) != Stage::Absent);
        while let Some(event) = input.waiting.pop_front() {
            let Event::Window(raw) = &event else {
                input.take(event);
                continue;
            };
            if let winit::event::WindowEvent::Focused(has_focus) = *raw {
                self.has_focus = has_focus;
            }
            let Some((Egui { context, desktop: Some(desktop), sharing, .. }, window)) =
                egui.as_deref_mut().zip(self.window.as_deref())
            else {
                input.take(event);
                continue;
            };
            let share = sharing.share(raw, is_shown.then_some(context), input);
            if share.reaches_interface {
                let _ = desktop.on_window_event(window, raw);
            }
            if share.reaches_frame {
                input.take(event);
            }
            if share.ends_frame {
                break;
            }
        }
        if let Some(desktop) = egui.and_then(|egui| egui.desktop.as_mut()).filter(|_| !is_shown) {
            // An interface that comes back needs to know only which modifiers are down, and that its drag is over.
            let events = &mut desktop.egui_input_mut().events;
            let last = |is_wanted: fn(&&egui::Event) -> bool| events.iter().rfind(is_wanted).cloned();
            let kept = [
                last(|event| matches!(event, egui::Event::ModifiersChanged(_))),
                last(|event| matches!(event, egui::Event::PointerButton { pressed: false, .. })),
            ];
            events.clear();
            events.extend(kept.into_iter().flatten());
        }
    }

    pub fn build<R>(&mut self, size: [u32; 2], seconds: f64, build: impl FnOnce(&mut Ui) -> R) -> R {
        let egui = exclusive(self.egui.get_or_insert_with(|| Box::new(Mutex::new(Egui::new(self.window.as_deref())))));
        if egui.stage != Stage::Building {
            let mut input = match egui.desktop.as_mut().zip(self.window.as_deref()) {
                Some((desktop, window)) => desktop.take_egui_input(window),
                None => RawInput { time: Some(seconds), ..RawInput::default() },
            };
            let scale = egui.context.zoom_factor() * self.window.as_ref().map_or(1.0, |it| it.scale_factor() as f32);
            input.screen_rect = Some(Rect::from_min_size(Default::default(), size.map(|it| it as f32 / scale).into()));
            (input.focused, input.max_texture_side) = (self.has_focus, Some(LONGEST_TEXTURE_SIDE));
            input.events.extend(self.is_grabbed.then_some(egui::Event::PointerGone));
            egui.context.begin_pass(input);
            call_own_plugins(&egui.context, |plugin, ui| plugin.on_begin_pass(ui));
            egui.stage = Stage::Building;
        }
        egui.context.root_ui(|ui| {
            let result = build(ui);
            egui.sharing.uncovered = ui.available_rect_before_wrap();
            result
        })
    }

    /// Ends the frame's interface, and gives what to draw if it has one.
    pub fn finish(&mut self) -> Option<&Overlay> {
        let egui = self.egui.as_deref_mut().map(exclusive).filter(|egui| egui.stage != Stage::Absent)?;
        if std::mem::replace(&mut egui.stage, Stage::Built) == Stage::Building {
            call_own_plugins(&egui.context, |plugin, ui| plugin.on_end_pass(ui));
            let mut output = egui.context.end_pass();
            if self.is_grabbed {
                output.platform_output.cursor_icon = CursorIcon::None;
            }
            if let Some((desktop, window)) = egui.desktop.as_mut().zip(self.window.as_deref()) {
                desktop.handle_platform_output(window, output.platform_output);
            }
            let primitives = egui.context.tessellate(output.shapes, output.pixels_per_point);
            egui.shapes.replace(output.textures_delta, &primitives, output.pixels_per_point);
        }
        Some(&egui.shapes.overlay)
    }
}

/// egui calls these hooks only in a pass that is one closure. Without them, a selection or a drag never ends.
fn call_own_plugins(context: &Context, hook: fn(&mut dyn Plugin, &mut Ui)) {
    context.root_ui(|ui| {
        context.with_plugin(|plugin: &mut LabelSelectionState| hook(plugin, ui));
        context.with_plugin(|plugin: &mut DragAndDrop| hook(plugin, ui));
    });
}

impl Egui {
    fn new(window: Option<&Window>) -> Self {
        let context = Context::default();
        let desktop = window.map(|window| {
            let scale = Some(window.scale_factor() as f32);
            egui_winit::State::new(context.clone(), ViewportId::ROOT, window, scale, window.theme(), None)
        });
        Self { context, desktop, stage: Stage::Absent, sharing: Sharing::default(), shapes: Shapes::default() }
    }
}
