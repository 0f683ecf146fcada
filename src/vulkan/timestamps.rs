//! Pairs of timestamp queries, read on the host's clock.
#![allow(unsafe_code)]

use std::{
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use ash::{ext::calibrated_timestamps, vk};

use super::{Commands, Device, Owned, Queue};
use crate::{
    error::{Call, Error, Result},
    os::lock,
};

const PAIRS: u32 = 1024;

pub(crate) struct Timestamps {
    pool: Owned<vk::QueryPool>,
    /// The first query of each pair that no pending work uses.
    free: Mutex<Vec<u32>>,
    /// One moment, in device ticks and on the host's clock.
    anchor: (u64, Instant),
}

impl Timestamps {
    pub fn new(device: &Arc<Device>) -> Result<Self> {
        if !device.has(calibrated_timestamps::NAME) {
            return Err(Error::unsupported("a trace needs VK_EXT_calibrated_timestamps, which this device lacks"));
        }
        let info = vk::QueryPoolCreateInfo::default().query_type(vk::QueryType::TIMESTAMP).query_count(2 * PAIRS);
        // SAFETY: `info` is complete.
        let pool = unsafe { device.own("vkCreateQueryPool", device.raw.create_query_pool(&info, None)) }?;

        let clock = calibrated_timestamps::Device::new(&device.instance.raw, &device.raw);
        let domain = [vk::CalibratedTimestampInfoEXT::default().time_domain(vk::TimeDomainEXT::DEVICE)];
        let mut best = (Duration::MAX, 0, Instant::now());
        for _ in 0..16 {
            let before = Instant::now();
            // SAFETY: the extension is enabled.
            let (ticks, _) =
                unsafe { clock.get_calibrated_timestamps(&domain) }.call("vkGetCalibratedTimestampsEXT")?;
            let took = before.elapsed();
            best = best.min((took, ticks[0], before + took / 2));
        }
        Ok(Self { pool, free: Mutex::new((0..PAIRS).map(|pair| 2 * pair).collect()), anchor: (best.1, best.2) })
    }

    /// Takes a pair and writes its first stamp, unless the queue cannot or every pair is pending.
    ///
    /// # Safety
    /// `commands` is of this device and goes to `queue`, and this outlives its work.
    pub unsafe fn start(&self, commands: Commands<'_>, queue: &Queue) -> Option<u32> {
        let resets_in_commands = queue.flags.intersects(vk::QueueFlags::GRAPHICS | vk::QueueFlags::COMPUTE);
        if queue.timestamp_bits == 0 || !(resets_in_commands || self.pool.device.owned) {
            return None;
        }
        let pair = lock(&self.free).pop()?;
        // SAFETY: no pending work uses a free pair, and an owned device has `hostQueryReset`.
        unsafe {
            if resets_in_commands {
                commands.device.cmd_reset_query_pool(commands.raw, self.pool.raw, pair, 2);
            } else {
                commands.device.reset_query_pool(self.pool.raw, pair, 2);
            }
            self.write(commands, pair);
        }
        Some(pair)
    }

    /// # Safety
    /// [`Timestamps::start`] gave `pair` for these commands, and it has not been stopped since.
    pub unsafe fn stop(&self, commands: Commands<'_>, pair: u32) {
        // SAFETY: the caller's promise.
        unsafe { self.write(commands, pair + 1) }
    }

    /// # Safety
    /// The query has been reset and not written since, and the queue has timestamps.
    unsafe fn write(&self, commands: Commands<'_>, query: u32) {
        let stage = vk::PipelineStageFlags::BOTTOM_OF_PIPE;
        // SAFETY: the caller's promise.
        unsafe { commands.device.cmd_write_timestamp(commands.raw, stage, self.pool.raw, query) }
    }

    /// Frees a pair that was never submitted.
    pub fn cancel(&self, pair: u32) {
        lock(&self.free).push(pair);
    }

    /// Reads and frees a pair. `bits` is how many its queue writes.
    ///
    /// # Safety
    /// The work that writes both its stamps has finished.
    pub unsafe fn finish(&self, pair: u32, bits: u32) -> Result<[Instant; 2]> {
        let (device, mut ticks) = (&self.pool.device, [0_u64; 2]);
        // SAFETY: the caller's promise, and `ticks` has room for them.
        let status = unsafe {
            device.raw.get_query_pool_results(self.pool.raw, pair, &mut ticks, vk::QueryResultFlags::TYPE_64)
        };
        lock(&self.free).push(pair);
        status.call("vkGetQueryPoolResults")?;
        Ok(ticks.map(|ticks| {
            let since = ticks.wrapping_sub(self.anchor.0) & (u64::MAX >> (64 - bits.clamp(1, 64)));
            let nanoseconds = since as f64 * f64::from(device.properties.limits.timestamp_period);
            self.anchor.1.checked_add(Duration::from_nanos(nanoseconds as u64)).unwrap_or(self.anchor.1)
        }))
    }
}
