//! `vkcuda._native`, on which the Python package is built. Its interface is in `vkcuda/_native.pyi`.
//!
//! No lock is waited for with the GIL held, and a signal handler never runs under a device's lock.

mod buffer;
mod convert;
mod device;
mod dlpack;
mod driver;
mod error;
mod image;
mod kernel;
mod keys;
mod painter;
mod panel;
mod picture;
mod process;
mod tensor;
mod viewer;
mod window;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use crate::{
        buffer::Buffer,
        device::Device,
        image::Image,
        kernel::{Kernel, Module},
        picture::Picture,
        tensor::Tensor,
        viewer::Viewer,
        window::Window,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
