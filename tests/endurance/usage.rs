//! What the process is using.

use std::fs;

use vkcuda::{Backend, Gpu};

#[derive(Clone, Copy, Debug)]
pub struct Usage {
    descriptors: usize,
    /// Heap in use, by any library.
    heap_kib: usize,
    /// Mappings of shared memory, which is what lavapipe's device memory is.
    shared_mappings: usize,
    /// Of the whole card.
    device_kib: usize,
}

pub fn heap_kib() -> usize {
    // SAFETY: a query with no arguments.
    let heap = unsafe { libc::mallinfo2() };
    (heap.uordblks + heap.hblkhd) >> 10
}

impl Usage {
    pub fn once_idle(gpu: &Gpu) -> Self {
        gpu.wait_idle().unwrap();
        let heap_kib = heap_kib();
        let (free, total) = match gpu.backend() {
            Backend::Cuda => {
                let _current = cudarc::driver::CudaContext::new(0).unwrap();
                cudarc::driver::result::mem_get_info().unwrap()
            }
            _ => (0, 0),
        };
        Self {
            descriptors: fs::read_dir("/proc/self/fd").unwrap().count(),
            heap_kib,
            shared_mappings: fs::read_to_string("/proc/self/maps").unwrap().matches("/memfd:").count(),
            device_kib: (total - free) >> 10,
        }
    }

    /// Drivers keep pools, so memory may differ by 4 MiB.
    #[track_caller]
    pub fn assert_no_more_than(self, before: Self) {
        println!("before: {before:?}\nafter:  {self:?}");
        assert_eq!((self.descriptors, self.shared_mappings), (before.descriptors, before.shared_mappings));
        assert!(self.heap_kib <= before.heap_kib + 4096 && self.device_kib <= before.device_kib + 4096);
    }
}
