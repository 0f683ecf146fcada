//! A kernel that has been found fit for a queue.
#![allow(unsafe_code)]

use std::ops::Range;

use ash::vk;

use crate::{
    error::{Error, Result},
    gpu::{
        Context, Entry,
        compute::{module::Build, scope::not_in_queue},
    },
    types::Grid,
};

/// Static and dynamic together: the most that is known to run. Vulkan's driver took a block of 48 KiB without a
/// word, and the launch never finished.
const MAX_SHARED_BYTES: u64 = 32 << 10;
/// CUDA needs a further call to allow more, and Vulkan has no such call.
const MAX_PARAMETER_BYTES: usize = 4 << 10;

pub(crate) struct QueueKernel {
    /// Null where the scope runs on a stream. It lives as long as the build.
    pub function: vk::CuFunctionNVX,
    /// The bytes of each, among those of all.
    pub parameters: Vec<Range<usize>>,
    static_shared_bytes: u32,
}

impl Entry {
    /// The kernel for a queue, which is that of the `build` at the first call.
    pub(in crate::gpu::compute) fn queue_kernel(
        &self,
        context: &Context,
        build: impl FnOnce() -> Build,
    ) -> Result<&QueueKernel> {
        match self.in_queue.get() {
            Some(kernel) => Ok(kernel),
            None => context.health.note(self.prepare(context, &build())).map(|it| self.in_queue.get_or_init(|| it)),
        }
    }

    fn prepare(&self, context: &Context, build: &Build) -> Result<QueueKernel> {
        let kernel = self.kernel_in(build)?;
        if let Some(hazard) = build.contents().hazard.as_ref().or(kernel.hazard.as_ref()) {
            return Err(hazard.refusal(&self.name));
        }
        let sizes = kernel.parameter_sizes.ok_or_else(|| not_in_queue("kernels whose parameters are unknown"))?;
        // Only Vulkan cares where they lie.
        let packed = || sizes.iter().scan(0, |end, size| Some(std::mem::replace(end, *end + size))).collect();
        let offsets = kernel.parameter_offsets.unwrap_or_else(packed);
        let parameters: Vec<_> = offsets.into_iter().zip(sizes).map(|(at, size)| at..at + size).collect();
        if parameters.last().is_some_and(|last| last.end > MAX_PARAMETER_BYTES) {
            return Err(not_in_queue(format_args!("room for the parameters of {}, which are over 4 KiB", self.name)));
        }
        let function = match &context.launcher {
            // SAFETY: the kernel was just found in this build, which is of the context's device.
            Some(launcher) => unsafe { build.vulkan_function(launcher, &self.linker_name) }?,
            None => vk::CuFunctionNVX::null(),
        };
        Ok(QueueKernel { function, parameters, static_shared_bytes: kernel.static_shared_bytes })
    }
}

impl QueueKernel {
    pub fn check_grid(&self, grid: &Grid) -> Result<()> {
        let (fixed, dynamic) = (self.static_shared_bytes, grid.shared_bytes);
        if grid.is_cooperative {
            Err(not_in_queue("cooperative launch"))
        } else if u64::from(fixed) + u64::from(dynamic) > MAX_SHARED_BYTES {
            Err(Error::unsupported(format!(
                "a block in a queue has 32 KiB of shared memory, and this one asks for {fixed} static and {dynamic} \
                 dynamic bytes"
            ))
            .with_remedy("use a stream's scope for this"))
        } else {
            Ok(())
        }
    }
}
