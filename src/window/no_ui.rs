//! What stands in for the user interface in a build without one: it takes no input and draws nothing.

use std::sync::Arc;

use winit::window::Window;

use super::input::Input;
use crate::present::overlay::Overlay;

#[derive(Default)]
pub(super) struct Interface {}

impl Interface {
    pub fn attach(&mut self, _: &Arc<Window>) {}

    pub fn begin_frame(&mut self, input: &mut Input) {
        while let Some(event) = input.waiting.pop_front() {
            input.take(event);
        }
    }

    pub fn finish(&mut self) -> Option<&Overlay> {
        None
    }
}
