//! What only the driver can show, and the public API cannot.

use std::{
    env,
    ffi::{c_int, c_void},
    fs,
    os::fd::OwnedFd,
    process::Command,
    thread,
    time::{Duration, Instant},
};

use super::assert_says;
use crate::{
    backend::{
        BoxCopy, Device, ExportedMemory, Handle, Module, Place, Stream,
        cuda::{CudaDevice, libraries::nvrtc, sys::Raw},
    },
    error::{ErrorKind, Result},
    types::Grid,
};

const KERNELS: &str = r#"
extern "C" __global__ void count(unsigned long long address) { ((unsigned*)address)[threadIdx.x] = threadIdx.x; }
extern "C" __global__ void none() {}
extern "C" __global__ void trap(unsigned long long) { __trap(); }
struct Big { char bytes[37]; };
extern "C" __global__ void mixed(char, double, Big, short) {}
extern "C" __global__ void spin(unsigned long long nanoseconds) {
    unsigned long long start, now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
    do asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now)); while (now - start < nanoseconds);
}
"#;

pub(super) struct Rig {
    pub stream: Box<dyn Stream>,
    pub module: Box<dyn Module>,
    pub device: CudaDevice,
}

impl Rig {
    pub fn new() -> Self {
        Self::on(CudaDevice::primary(0).unwrap())
    }

    fn on(device: CudaDevice) -> Self {
        Self { stream: device.create_stream().unwrap(), module: device.compile(&KERNELS.into()).unwrap(), device }
    }

    pub fn launch(&mut self, name: &str, grid: Grid, argument: u64) {
        let kernel = self.module.kernel(name).unwrap().unwrap();
        // SAFETY: the kernels that are launched take this one argument.
        unsafe { self.stream.launch(&kernel, &grid, &[(&raw const argument).cast()]) }.unwrap();
    }

    pub fn finish(&mut self) -> Result<()> {
        while !self.stream.is_idle()? {}
        Ok(())
    }

    pub fn memory(&self, bytes: u64) -> Handle {
        self.device.map_own(self.device.allocate(bytes, 0).unwrap()).unwrap()
    }

    pub fn read(&mut self, memory: &Handle, count: usize) -> Vec<u32> {
        self.finish().unwrap();
        let (mut words, _current) = (vec![0u32; count], self.device.context.enter());
        // SAFETY: that is the function's type, and both sides hold that many bytes.
        unsafe {
            let copy: unsafe extern "C" fn(*mut c_void, Raw, usize) -> c_int =
                self.device.context.driver.library.function(&["cuMemcpyDtoH_v2"]).unwrap();
            assert_eq!(copy(words.as_mut_ptr().cast(), memory.raw, count * 4), 0);
        }
        words
    }

    fn counts(&mut self) -> bool {
        // This fails, but goes through the runtime, which makes a context current where it finds none.
        assert!(self.device.import_timeline(OwnedFd::from(tempfile::tempfile().unwrap()).into()).is_err());
        let memory = self.memory(4096);
        self.launch("count", threads(64), memory.raw);
        self.read(&memory, 64).into_iter().eq(0..64)
    }

    fn current_context(&self) -> Raw {
        let mut current = 0;
        // SAFETY: it writes one handle.
        assert_eq!(unsafe { (self.device.context.driver.cuCtxGetCurrent)(&mut current) }, 0);
        current
    }
}

pub(super) fn threads(count: u32) -> Grid {
    Grid::new([1; 3], [count, 1, 1])
}

/// Runs `body` in a process of its own, as the test `name`.
fn alone(name: &str, body: impl FnOnce()) {
    if env::var_os("VKCUDA_TEST_ALONE").is_some() {
        return body();
    }
    let name = format!("{}::{name}", module_path!().trim_start_matches("vkcuda::"));
    let mut child = Command::new(env::current_exe().unwrap());
    let output =
        child.args([&name, "--exact", "--ignored", "--nocapture"]).env("VKCUDA_TEST_ALONE", "1").output().unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && report.contains("1 passed"), "{output:?}");
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn kernels_tell_their_parameters_and_take_all_the_shared_memory_they_promise() {
    let mut rig = Rig::new();
    assert_eq!(rig.module.kernel("mixed").unwrap().unwrap().parameter_sizes.unwrap(), [1, 8, 37, 2]);
    assert_eq!(rig.module.kernel("none").unwrap().unwrap().parameter_sizes.unwrap(), [0; 0]);
    for name in ["absent", "", "a\0b"] {
        assert!(rig.module.kernel(name).unwrap().is_none());
    }
    let most = rig.module.kernel("spin").unwrap().unwrap().max_shared_bytes;
    assert!(most >= 48 << 10);
    rig.launch("spin", threads(1).with_shared_bytes(most), 0);
    rig.finish().unwrap();
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn ptx_loads_and_bad_code_is_explained() {
    let mut rig = Rig::new();
    let ptx = ".version 7.0\n.target sm_50\n.address_size 64\n.visible .entry none() { ret; }\n";
    let refusal = |code: &[u8]| rig.device.load(code).err().unwrap();
    rig.device
        .load(format!("\u{feff}{}", ptx.replace('\n', "\r\n")).as_bytes())
        .unwrap()
        .kernel("none")
        .unwrap()
        .unwrap();
    let driver = format!("CUDA {}", rig.device.context.driver.version().unwrap());
    assert_says(&refusal(ptx.replace("7.0", "99.0").as_bytes()), ErrorKind::Compile, &["PTX version 99.0", &driver]);
    assert_says(&refusal(&ptx.as_bytes()[..ptx.len() - 4]), ErrorKind::Compile, &["line"]);
    let other = if rig.device.context.driver.architecture(0).unwrap() == 75 { 80 } else { 75 };
    let cubin = nvrtc().unwrap().compile(&KERNELS.into(), other).unwrap().code;
    assert_says(&refusal(&cubin), ErrorKind::Compile, &["no code for this GPU", "-arch=sm_"]);
    assert!(rig.counts());
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn a_box_is_copied_between_odd_pitches() {
    let mut rig = Rig::new();
    let (from, to) = (rig.memory(4096), rig.memory(4096));
    rig.launch("count", threads(1024), from.raw);
    for slice_words in [21, 23] {
        let place = |address, row_pitch, slice_pitch| Place::Pitched { address, row_pitch, slice_pitch };
        let (source, target) = (place(from.raw, 28, slice_words * 4), place(to.raw, 12, 24));
        let copy = BoxCopy { from: (source, [2, 1, 1]), to: (target, [0; 3]), extent: [3, 2, 2], block_bytes: 4 };
        // SAFETY: both boxes lie within 4096 bytes.
        unsafe { rig.stream.copy(&copy) }.unwrap();
        let expected = (0..12).map(|at| (1 + at / 6) * slice_words as u32 + (1 + at / 3 % 2) * 7 + 2 + at % 3);
        assert_eq!(rig.read(&to, 12), expected.collect::<Vec<_>>());
    }
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn timestamps_lie_on_the_hosts_clock() {
    let mut rig = Rig::new();
    // The second round is beyond the first anchor's reach.
    for pause in [0, 1200] {
        thread::sleep(Duration::from_millis(pause));
        let (before, start) = (Instant::now(), rig.stream.timestamp().unwrap());
        rig.launch("spin", threads(1), 50_000_000);
        let end = rig.stream.timestamp().unwrap();
        assert_eq!(end.read().unwrap(), None);
        rig.finish().unwrap();
        let (end, start, after) = (end.read().unwrap().unwrap(), start.read().unwrap().unwrap(), Instant::now());
        let slack = Duration::from_millis(20);
        assert!(before < start + slack && start + Duration::from_millis(49) < end && end < after + slack);
    }
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn another_context_is_borrowed_and_each_thread_keeps_its_own() {
    let mut primary = Rig::new();
    assert!(primary.counts());
    assert_eq!(primary.current_context(), 0);

    let (library, mut own) = (&primary.device.context.driver.library, 0);
    // SAFETY: those are the functions' types. The context is destroyed after all that is made in it.
    unsafe {
        let create: unsafe extern "C" fn(*mut Raw, u32, c_int) -> c_int =
            library.function(&["cuCtxCreate_v2"]).unwrap();
        let destroy: unsafe extern "C" fn(Raw) -> c_int = library.function(&["cuCtxDestroy_v2"]).unwrap();
        assert_eq!(create(&mut own, 0, 0), 0);
        let mut borrowed = Rig::on(CudaDevice::in_context(own as usize).unwrap());
        assert!(borrowed.counts() && primary.counts());
        assert_eq!(primary.current_context(), own);

        let foreign = primary.device.borrow_stream(borrowed.stream.raw().unwrap()).err().unwrap();
        assert_says(&foreign, ErrorKind::InvalidInput, &["context"]);
        primary.stream = primary.device.borrow_stream(0).unwrap();
        assert!(primary.counts());
        drop(borrowed);
        assert_eq!(destroy(own), 0);
    }
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn failures_leave_no_descriptor_and_no_last_error() {
    alone("failures_leave_no_descriptor_and_no_last_error", || {
        let mut rig = Rig::new();
        assert!(rig.counts());
        let open_files = || fs::read_dir("/proc/self/fd").unwrap().count();
        let (before, file) = (open_files(), || OwnedFd::from(tempfile::tempfile().unwrap()).into());
        let memory = || ExportedMemory { handle: file(), size: 2 << 20, dedicated: false, type_index: 0 };
        assert!(rig.device.map_bytes(memory(), 0, 4096).is_err() && rig.device.map_own(memory()).is_err());
        assert!(rig.device.import_timeline(file()).is_err());
        assert_eq!(rig.device.allocate(1 << 40, 0).err().unwrap().kind(), ErrorKind::OutOfMemory);
        assert!(rig.counts());
        assert_eq!(open_files(), before);
        // SAFETY: it takes no arguments.
        assert_eq!(unsafe { (rig.device.context.runtime.cudaGetLastError)() }, 0);
    });
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn health_sees_a_fault_on_a_stream_that_nobody_queries() {
    alone("health_sees_a_fault_on_a_stream_that_nobody_queries", || {
        let mut rig = Rig::new();
        rig.launch("spin", threads(1), 200_000_000);
        rig.launch("trap", threads(1), 0);
        rig.device.health().unwrap();
        let deadline = Instant::now() + Duration::from_secs(10);
        while rig.device.health().is_ok() && Instant::now() < deadline {}
        for _ in 0..2 {
            assert_says(&rig.device.health().unwrap_err(), ErrorKind::ComputeLost, &["lost for this process", "719"]);
        }
    });
}
