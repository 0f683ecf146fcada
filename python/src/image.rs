//! A shared image, which kernels reach as a surface or a texture.

use std::sync::Arc;

use pyo3::prelude::*;
use vkcuda::{Format, ImageDesc};

use crate::{
    device::Device,
    error::{Error, Result, finish_read},
    process::Unforked,
};

#[pyclass(frozen, module = "vkcuda._native")]
pub struct Image(pub Unforked<Arc<vkcuda::Image>>);

#[pymethods]
impl Image {
    #[new]
    fn new(py: Python<'_>, device: &Device, size: [u32; 2], channels: u32, dtype: &str) -> Result<Self> {
        let formats = match dtype {
            "uint8" => [Format::R8Unorm, Format::Rg8Unorm, Format::Rgba8Unorm],
            "float16" => [Format::R16Float, Format::Rg16Float, Format::Rgba16Float],
            "float32" => [Format::R32Float, Format::Rg32Float, Format::Rgba32Float],
            _ => return Err(Error::invalid(format!("an image cannot hold {dtype}"), "use uint8, float16 or float32")),
        };
        let format = (formats.into_iter().find(|format| format.channels() == channels))
            .ok_or_else(|| Error::invalid(format!("an image cannot have {channels} channels"), "use 1, 2 or 4"))?;
        let gpu = &device.context()?.gpu;
        let image = py.detach(|| gpu.image(&ImageDesc::new_2d(format, size[0], size[1])))?;
        Ok(Self(Unforked::new(Arc::new(image))))
    }

    fn read(&self, py: Python<'_>) -> Result<Py<PyAny>> {
        finish_read(py, || Ok(self.0.get()?.region(0)?.start_read()?))
    }

    fn write(&self, py: Python<'_>, bytes: &[u8]) -> Result<()> {
        py.detach(|| Ok(self.0.get()?.write(0, bytes)?))
    }
}
