//! A camera that circles the origin.

use vkcuda::window::{Button, Frame};

/// Turns slowly by itself. A drag turns it too, and the wheel moves it in and out.
pub struct Orbit {
    pub yaw: f32,
    pub pitch: f32,
    pub distance: f32,
}

/// As in `shaders/examples/camera.glsl`.
#[derive(Clone, Copy, bytemuck::NoUninit)]
#[repr(C)]
pub struct Camera {
    size: [f32; 2],
    yaw: f32,
    pitch: f32,
    distance: f32,
}

impl Orbit {
    pub fn update(&mut self, frame: &Frame) -> Camera {
        let (mouse, size) = (frame.mouse(), frame.size().map(|side| side as f32));
        let [across, down] = mouse.drag(Button::Left).map(|pixels| 3.0 * pixels / size[1]);
        self.yaw -= across;
        self.pitch = (self.pitch + down).clamp(-1.5, 1.5);
        if !mouse.held(Button::Left) {
            self.yaw += 0.1 * frame.delta();
        }
        self.distance = (self.distance * 0.9f32.powf(mouse.wheel())).clamp(0.5, 12.0);
        Camera { size, yaw: self.yaw, pitch: self.pitch, distance: self.distance }
    }
}
