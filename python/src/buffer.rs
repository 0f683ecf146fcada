//! A shared buffer, which frameworks map through DLPack.

use std::sync::{
    Arc, Weak,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use pyo3::prelude::*;
use vkcuda::{Scope, ash::vk::BufferUsageFlags};

use crate::{
    device::{Context, Device},
    dlpack,
    driver::Driver,
    error::{Error, Result, finish_read, wait_until, without_gil},
    process::Unforked,
    tensor::{Memory, Tensor},
};

pub struct SharedBuffer {
    raw: Unforked<vkcuda::Buffer<u8>>,
    len: u64,
    /// The context keeps the buffers of its unfinished turns, so they must not keep it.
    context: Weak<Context>,
    driver: Option<Arc<Driver>>,
    is_exported: AtomicBool,
}

impl SharedBuffer {
    pub fn len(&self) -> u64 {
        self.len
    }

    pub fn is_on(&self, context: &Context) -> bool {
        std::ptr::eq(self.context.as_ptr(), context)
    }

    fn context(&self) -> Result<Arc<Context>> {
        self.raw.get()?;
        self.context.upgrade().ok_or_else(|| Error::Own("Error", "the buffer's device has been closed".into(), None))
    }

    /// Takes it until the scope ends, and gives its address.
    pub fn take(&self, cuda: &Scope) -> vkcuda::Result<u64> {
        let raw = self.raw.get().map_err(|error| vkcuda::Error::other(PyErr::from(error)))?;
        Ok(cuda.buffer(raw)?.pointer().raw())
    }

    /// Orders the frameworks' streams with the buffer's turns so far, both ways, and gives its address.
    fn meet(&self, streams: &[usize]) -> Result<u64> {
        let context = self.context()?;
        if self.driver.is_some() {
            // Asking for the stream makes a scope wait for what it takes, even with no work of its own.
            return context.turn(&[], streams, |cuda| cuda.raw_stream().and_then(|_| self.take(cuda)));
        }
        // Here the frameworks run on the host, so that waits, for the zeroing too.
        let mut readback = self.raw.get()?.start_read(..1)?;
        wait_until(|| Ok(readback.is_ready()?))?;
        context.turn(&[], streams, |cuda| self.take(cuda))
    }
}

impl Drop for SharedBuffer {
    fn drop(&mut self) {
        // A framework lets go of a tensor while its kernels are still queued, on streams that we cannot know.
        if *self.is_exported.get_mut()
            && self.raw.get().is_ok()
            && let Some(driver) = &self.driver
        {
            without_gil(|| drop(driver.enter().and_then(|cuda| cuda.wait_for_every_stream())));
        }
    }
}

#[pyclass(frozen, module = "vkcuda._native")]
pub struct Buffer(pub Arc<SharedBuffer>);

#[pymethods]
impl Buffer {
    #[new]
    fn new(py: Python<'_>, device: &Device, len: usize) -> Result<Self> {
        let context = device.context()?;
        let raw = Unforked::new(py.detach(|| context.gpu.buffer(len, BufferUsageFlags::empty()))?);
        let (driver, context) = (context.driver.clone(), Arc::downgrade(context));
        Ok(Self(Arc::new(SharedBuffer { raw, len: len as u64, context, driver, is_exported: AtomicBool::new(false) })))
    }

    fn read(&self, py: Python<'_>, streams: Vec<usize>) -> Result<Py<PyAny>> {
        finish_read(py, || {
            self.0.meet(&streams)?;
            Ok(self.0.raw.get()?.start_read(..)?)
        })
    }

    fn write(&self, py: Python<'_>, bytes: &[u8], streams: Vec<usize>) -> Result<()> {
        py.detach(|| {
            self.0.meet(&streams)?;
            self.0.raw.get()?.write(0, bytes)?;
            self.0.meet(&streams).map(drop)
        })
    }

    /// A capsule of a tensor that lies in a buffer, ready for use on the tensor's streams.
    #[staticmethod]
    fn export(py: Python<'_>, tensor: &Tensor, is_versioned: bool) -> Result<Py<PyAny>> {
        let Memory::Shared(buffer) = &tensor.view.memory else {
            return Err(Error::invalid("the tensor is not in a buffer", "use Tensor.in_buffer"));
        };
        let address = py.detach(|| buffer.meet(&tensor.streams))?;
        buffer.is_exported.store(true, Relaxed);
        let ordinal = buffer.driver.as_ref().map(|driver| driver.ordinal);
        Ok(dlpack::export(py, (buffer, &tensor.view), (address, ordinal), is_versioned)?)
    }
}
