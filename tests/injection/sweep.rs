//! Plays a scene once for each driver call in it, and fails that call.

use std::{
    cell::RefCell,
    iter,
    panic::{self, AssertUnwindSafe},
    time::Instant,
};

use vkcuda::{Error, ErrorKind, Gpu, Result, ash::vk};

use crate::drivers::{Counts, Drivers};

/// Calls whose failure nobody need hear of: those that free, and those that the background threads make and repeat.
const UNREPORTED: &[&str] = &[
    "Destroy",
    "Free",
    "Release",
    "Unload",
    "Unmap",
    "cuCtxGetCurrent",
    "cuCtxPushCurrent",
    "cuCtxPopCurrent",
    "cuStreamQuery",
    "vkGetSemaphoreCounterValue",
];

/// The calls that ready a command buffer. After a submit they are made ahead, and are made again if they failed.
const AHEAD: &[&str] = &["vkAllocateCommandBuffers", "vkBeginCommandBuffer", "vkResetCommandBuffer"];

/// Calls whose number depends on timing, so that a later run may not get to the one that is to fail: polls, the context
/// switches around a background thread's polls, and a command buffer that is needed only while another is pending.
const VARYING: &[&str] = &[
    "cuCtxGetCurrent",
    "cuCtxPopCurrent",
    "cuCtxPushCurrent",
    "cuEventQuery",
    "cuStreamQuery",
    "vkAllocateCommandBuffers",
    "vkGetSemaphoreCounterValue",
    "vkWaitForFences",
    "vkWaitSemaphores",
];

/// The calls that make a staging block. A read needs one of its own only if the write before it is still pending.
const STAGING: &[&str] = &["vkAllocateMemory", "vkBindBufferMemory", "vkCreateBuffer", "vkMapMemory"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    /// The crate may free something and try again.
    OutOfMemory,
    Unknown,
    /// The crate must recover.
    OutOfDate,
    /// A kernel has faulted, or the Vulkan device is lost, for the rest of the scene.
    Loss,
}

impl Failure {
    /// What `function` gives, unless it cannot fail in this way.
    fn status(self, function: &str) -> Option<i32> {
        let is_one_of = |names: &[&str]| names.iter().any(|name| function.starts_with(name));
        Some(match (self, function.starts_with("vk")) {
            // It has no status, and fails by giving no handle.
            (Self::OutOfMemory, _) if function.starts_with("vkGetImageViewHandle") => return None,
            (Self::OutOfMemory, true) => vk::Result::ERROR_OUT_OF_HOST_MEMORY.as_raw(),
            (Self::OutOfMemory, false) if is_one_of(&["cu"]) && !is_one_of(&["cuCtx", "cuDevice"]) => 2,
            (Self::Unknown, true) => vk::Result::ERROR_UNKNOWN.as_raw(),
            (Self::Unknown, false) => 999,
            (Self::OutOfDate, true) if is_one_of(&["vkAcquireNextImage", "vkQueuePresent", "vkCreateSwapchain"]) => {
                vk::Result::ERROR_OUT_OF_DATE_KHR.as_raw()
            }
            (Self::Loss, true) if is_one_of(&["vkQueue", "vkWait", "vkGetSemaphoreCounter", "vkAcquireNextImage"]) => {
                vk::Result::ERROR_DEVICE_LOST.as_raw()
            }
            (Self::Loss, false) if is_one_of(&["cuLaunch", "cuMemcpy", "cuStreamQuery", "cudaWait", "cudaSignal"]) => {
                700
            }
            _ => return None,
        })
    }
}

/// One playing of a scene.
pub struct Run<'a> {
    pub drivers: &'a Drivers,
    errors: RefCell<Vec<Error>>,
}

impl Run<'_> {
    /// Does `step` again if it fails, so that the rest of the scene shows that the failure spoilt nothing.
    pub fn step<T>(&self, mut step: impl FnMut() -> Result<T>) -> Result<T> {
        step().or_else(|error| {
            self.errors.borrow_mut().push(error);
            step()
        })
    }
}

pub struct Sweep<'a> {
    pub drivers: &'a Drivers,
    /// What stays open from one run to the next.
    pub gpu: Option<&'a Gpu>,
    /// The start of the names of the calls to fail.
    pub api: &'a str,
    pub failures: &'a [Failure],
    /// Further calls whose failure the scene may get round without an error, as long as its results are right.
    pub survivable: &'a [&'a str],
}

impl Sweep<'_> {
    /// Calls are told apart by their function and their number among its calls, which other threads cannot shift.
    pub fn play(&self, name: &str, scene: impl Fn(&Run) -> Result<()>) -> anyhow::Result<()> {
        let start = Instant::now();
        // The first run fills the caches.
        for _ in 0..2 {
            self.drivers.plan_nothing();
            let errors = self.run(&scene);
            assert!(errors.is_empty(), "{name}: {errors:?}");
        }
        let mut counts = self.drivers.calls();
        counts.retain(|function, _| function.starts_with(self.api));
        let may_be_missed = |function: &str, nth| {
            VARYING.iter().any(|name| function.starts_with(name))
                || STAGING.contains(&function) && nth > 1 && nth == counts[function]
        };
        let calls = counts.iter().flat_map(|(function, &count)| (1..=count).map(move |nth| (&**function, nth)));

        let (mut planned, mut struck, mut reported, mut faults) = (0, 0, 0, Vec::new());
        for (&failure, (function, nth)) in self.failures.iter().flat_map(|it| iter::repeat(it).zip(calls.clone())) {
            let Some(status) = failure.status(function) else { continue };
            let (case, before) = (format!("{name}, {failure:?} from call {nth} of {function}"), self.drivers.live());
            self.drivers.plan(function, nth, status, failure == Failure::Loss);
            let errors =
                panic::catch_unwind(AssertUnwindSafe(|| self.run(&scene))).unwrap_or_else(|_| panic!("{case}"));
            let has_struck = self.drivers.has_struck();
            self.drivers.plan_nothing();
            self.gpu.iter().for_each(|gpu| gpu.wait_idle().expect(&case));

            planned += 1;
            struck += usize::from(has_struck);
            reported += errors.len().min(1);
            let fault = match &errors[..] {
                [] if !has_struck && !may_be_missed(function, nth) => Some("the call was not made".into()),
                [] if has_struck && !self.may_survive(failure, function) => Some("no error".into()),
                [_, _, ..] if failure != Failure::Loss => Some(format!("no recovery: {errors:?}")),
                [first, ..] if !names_the_cause(first, failure, function) => Some(format!("the error {first:?}")),
                _ => self.damage(&before, failure == Failure::Loss && function.starts_with("vk")),
            };
            faults.extend(fault.map(|fault| format!("{case}: {fault}")));
        }
        println!("{name}: {struck} of {planned} calls failed, {reported} with an error, in {:.1?}", start.elapsed());
        faults.iter().for_each(|fault| println!("{fault}"));
        anyhow::ensure!(faults.is_empty(), "{name}: {} failures were handled wrongly", faults.len());
        anyhow::ensure!(reported > 0, "{name} was not tested");
        Ok(())
    }

    /// The scene's errors, in order.
    fn run(&self, scene: impl Fn(&Run) -> Result<()>) -> Vec<Error> {
        let run = Run { drivers: self.drivers, errors: RefCell::default() };
        let outcome = scene(&run).and_then(|()| self.gpu.map_or(Ok(()), |gpu| run.step(|| gpu.wait_idle())));
        run.errors.into_inner().into_iter().chain(outcome.err()).collect()
    }

    /// A lost Vulkan device is leaked on purpose: CUDA may wait on it for ever, and CUDA's frees would wait too.
    fn damage(&self, before: &Counts, may_leak: bool) -> Option<String> {
        let mut change = self.drivers.live();
        before.iter().for_each(|(kind, count)| *change.entry(kind.clone()).or_default() -= count);
        change.retain(|_, &mut count| count != 0 && !may_leak);
        let violations = self.drivers.violations();
        (!change.is_empty() || !violations.is_empty()).then(|| format!("left {change:?} {violations}"))
    }

    fn may_survive(&self, failure: Failure, function: &str) -> bool {
        matches!(failure, Failure::OutOfMemory | Failure::OutOfDate)
            || UNREPORTED.iter().chain(AHEAD).chain(self.survivable).any(|part| function.contains(part))
    }
}

fn names_the_cause(error: &Error, failure: Failure, function: &str) -> bool {
    // NVRTC is named as a whole, and a scene's own Vulkan calls not at all.
    let names = [function, "a Vulkan call"].into_iter().chain(function.starts_with("nvrtc").then_some("NVRTC"));
    let is_named = names.into_iter().any(|name| error.message().contains(name));
    match (failure, error.kind()) {
        // One end of a link hears only that the other has given up.
        (Failure::OutOfMemory | Failure::Unknown, ErrorKind::PeerLost) => true,
        (Failure::OutOfMemory, kind) => is_named && kind == ErrorKind::OutOfMemory,
        (Failure::Unknown, kind) => is_named && kind != ErrorKind::OutOfMemory,
        (Failure::OutOfDate, _) => false,
        (Failure::Loss, kind) if function.starts_with("vk") => kind == ErrorKind::VulkanLost,
        (Failure::Loss, kind) => kind == ErrorKind::ComputeLost,
    }
}
