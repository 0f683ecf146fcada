//! The CPU back end through the back-end interface, on lavapipe.

mod compiling;
mod running;

use std::{marker::PhantomData, slice, sync::Mutex, time::Duration};

use bytemuck::Pod;

use super::*;
use crate::{
    backend::{Place, SharedSemaphore, compile::find_symbol},
    types::Grid,
};

trait Bytes {
    fn bytes(&self) -> &[u8];
}

impl<T: Pod> Bytes for T {
    fn bytes(&self) -> &[u8] {
        bytemuck::bytes_of(self)
    }
}

struct Array<T>(Handle, usize, PhantomData<T>);

impl<T: Pod> Array<T> {
    fn raw(&self) -> u64 {
        self.0.raw
    }

    fn read(&self) -> Vec<T> {
        // SAFETY: the mapping holds that many, and tests read while no kernel runs.
        unsafe { slice::from_raw_parts(self.raw() as *const T, self.1) }.to_vec()
    }

    fn level(&self, format: Format, extent: [u32; 3]) -> Level {
        let row_pitch = u64::from(extent[0] * format.block_bytes());
        let slice_pitch = row_pitch * u64::from(extent[1]);
        Level { place: Place::Pitched { address: self.raw(), row_pitch, slice_pitch }, extent }
    }
}

struct Rig {
    stream: Box<dyn Stream>,
    device: CpuDevice,
    vulkan: Arc<vulkan::Device>,
    messages: Arc<Mutex<Vec<String>>>,
}

impl Rig {
    fn new() -> Self {
        let messages = Arc::<Mutex<Vec<String>>>::default();
        let sink = messages.clone();
        let instance = vulkan::Instance::create(Some(Arc::new(move |text| sink.lock().unwrap().push(text.into()))));
        let instance = instance.unwrap();
        let mut physical = instance.physical_devices().unwrap().into_iter();
        let lavapipe = physical.find(|&physical| instance.identify(physical).unwrap().is_lavapipe).unwrap();
        let vulkan = vulkan::Device::create(&instance, lavapipe, Needs::default()).unwrap();
        let device = CpuDevice::open(&vulkan).unwrap();
        Self { stream: device.create_stream().unwrap(), device, vulkan, messages }
    }

    fn compile(&self, source: impl Into<Source>) -> Box<dyn Module> {
        self.device.compile(&source.into()).unwrap()
    }

    fn refusal(&self, source: impl Into<Source>) -> Error {
        self.device.compile(&source.into()).err().expect("it compiled")
    }

    fn memory<T: Pod>(&self, values: &[T]) -> Array<T> {
        let handle = self.device.map_own(self.device.allocate(size_of_val(values) as u64, 0).unwrap()).unwrap();
        // SAFETY: a new mapping of that size.
        unsafe { std::ptr::copy(values.as_ptr(), handle.raw as *mut T, values.len()) };
        Array(handle, values.len(), PhantomData)
    }

    fn surface<T: Pod>(&self, memory: &Array<T>, format: Format, extent: [u32; 3]) -> Handle {
        self.device.surface(&memory.level(format, extent), format).unwrap()
    }

    fn timeline(&self) -> SharedSemaphore {
        SharedSemaphore { imported: None, vulkan: Arc::new(Semaphore::new(&self.vulkan, 0).unwrap()) }
    }

    fn launch(&mut self, module: &dyn Module, name: &str, grid: Grid, arguments: &[&dyn Bytes]) {
        let symbol = find_symbol(&module.contents().kernels, name, false).unwrap().unwrap();
        let kernel = module.kernel(&symbol.linker_name).unwrap().unwrap();
        assert_eq!(kernel.parameter_sizes, Some(arguments.iter().map(|value| value.bytes().len()).collect()));
        let pointers: Vec<_> = arguments.iter().map(|value| value.bytes().as_ptr().cast()).collect();
        // SAFETY: the sizes match, and each test's kernel stays within what it is given.
        unsafe { self.stream.launch(&kernel, &grid, &pointers) }.unwrap();
    }

    fn finish(&mut self) -> Result<()> {
        let done = self.timeline();
        self.stream.signal(&done, 1).unwrap();
        assert!(done.vulkan.wait(1, Duration::from_secs(60)).unwrap(), "the stream never signalled");
        assert_eq!(*self.messages.lock().unwrap(), [""; 0]);
        self.device.health()
    }

    fn run(&mut self, module: &dyn Module, name: &str, grid: Grid, arguments: &[&dyn Bytes]) -> Result<()> {
        self.launch(module, name, grid, arguments);
        self.finish()
    }
}

const ONE_THREAD: Grid = Grid::new([1; 3], [1; 3]);

#[track_caller]
fn assert_says(error: &Error, kind: crate::error::ErrorKind, parts: &[&str]) {
    assert!(error.kind() == kind && parts.iter().all(|part| error.to_string().contains(part)), "{error:?}");
}
