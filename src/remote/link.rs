//! The exporting side.
#![allow(unsafe_code)]

use std::{fmt, mem, sync::Arc, time::Duration};

use ash::vk;

use super::{
    Description, Export, ResourceDesc,
    channel::{Channel, Mask},
    description::{Contents, check_count},
    wire::{Courier, Wire, watchdog},
};
use crate::{
    backend::Place,
    error::{Error, ErrorKind, Result},
    gpu::{Context, Gpu, Kind, LateDrop, Shared, resources},
    os::Ticker,
    sync::{Borrower, Handoff, Lease, Resource, Side},
    types::{ResourceId, pairing::Uuid},
    vulkan::{self, Batch, Semaphore},
};

/// What a resource holds, and how far into its binding that starts.
fn contents(shared: &dyn Shared) -> (Contents, u64) {
    let image = match shared.resource_kind() {
        Kind::Buffer { bytes } => return (Contents::Buffer { bytes }, 0),
        Kind::Image(image) => image,
    };
    let (desc, format) = (image.desc(), image.desc().format());
    if let Place::Pitched { address, row_pitch, .. } = image.levels[0].place {
        return (Contents::Pitched { format, size: desc.size(), row_pitch }, address - image.keeper.mapping.raw);
    }
    let (shape, extent, levels, allocated_levels) =
        (desc.shape(), desc.extent(), desc.levels(), desc.allocated_levels());
    let color_attachment = desc.usage().contains(vk::ImageUsageFlags::COLOR_ATTACHMENT);
    (Contents::Array { format, shape, extent, levels, allocated_levels, color_attachment }, 0)
}

/// Lends exported resources to another process, and takes them back.
///
/// Dropping it waits for the turns that are under way, and frees every resource for queues and streams again. One that
/// the other process still has may hold anything.
pub struct Link(LateDrop<Lender>);

struct Lender {
    /// The threads come first, so that they stop before what they use goes.
    _watchdog: Ticker,
    courier: Courier,
    wire: Arc<Wire>,
    queue: Arc<vulkan::Queue>,
    /// What this process's queues and streams wait on. The other process cannot reach it.
    timeline: Lease,
    exported: Vec<ResourceId>,
    lent: Vec<Arc<Resource>>,
    handoff: Handoff,
    context: Arc<Context>,
}

impl Gpu {
    /// Exports 1 to 64 resources to one other process, which can reach the whole of their allocations from then on.
    /// They stay this process's to use until [`Link::give`].
    pub fn export(&self, shared: &[&dyn Shared]) -> Result<(Link, Export)> {
        let (context, device) = (&self.context, &self.context.vulkan);
        check_count(shared.len())?;
        if shared.iter().any(|shared| matches!(shared.resource_kind(), Kind::Image(image) if image.plane.is_some())) {
            return Err(Error::unsupported("a video frame cannot be exported")
                .with_remedy("export an image for each plane, and copy between them and the frame in a scope"));
        }
        if !context.capabilities.shares_with_cuda_programs {
            let message = format!("the {} back end cannot share with another process", context.backend);
            return Err(Error::unsupported(message).with_remedy("use the cuda back end"));
        }
        let (mut exported, mut described, mut memory) = (Vec::new(), Vec::new(), Vec::new());
        for shared in shared {
            let (resource, (contents, start)) = (shared.resource(), contents(*shared));
            resource.check_context(context)?;
            if exported.contains(&resource.id) {
                return Err(Error::invalid("a resource is named twice in the export"));
            }
            let binding = resource.binding.ok_or_else(|| {
                Error::unsupported("a buffer in memory that CUDA allocated cannot be exported")
                    .with_remedy("create it with Gpu::buffer")
            })?;
            let (allocation_bytes, dedicated, offset) = (binding.size, binding.dedicated, binding.offset + start);
            exported.push(resource.id);
            described.push(ResourceDesc { allocation_bytes, dedicated, offset, contents });
            // SAFETY: a resource of this context keeps its exportable memory alive.
            memory.push(unsafe { binding.export(device) }?.handle.into());
        }

        let (channel, turns) = Channel::exporter()?;
        let (ours, theirs) = (Semaphore::new(device, 0)?, Semaphore::new(device, 0)?);
        let wire = Arc::new(Wire { channel, ours, theirs, borrower: Borrower::new() });
        let export = Export {
            description: Description::new(Uuid(context.uuid), described),
            turns,
            exporter_timeline: wire.ours.export()?.into(),
            importer_timeline: wire.theirs.export()?.into(),
            memory,
        };
        let timeline = context.health.note(context.lease(Side::Remote))?;
        let lender = Lender {
            _watchdog: watchdog(context.core.clone(), wire.clone(), timeline.party)?,
            courier: Courier::start(wire.clone())?,
            wire,
            queue: device.queue_for(vk::QueueFlags::TRANSFER)?.clone(),
            timeline,
            exported,
            lent: Vec::new(),
            handoff: Handoff::default(),
            context: context.clone(),
        };
        Ok((Link(LateDrop::new(lender, context)), export))
    }
}

impl Link {
    /// Lends resources that nothing holds. The other process's work on them sees every earlier write. It does not wait.
    pub fn give(&mut self, shared: &[&dyn Shared]) -> Result<()> {
        self.0.give(shared)
    }

    /// Takes lent resources back, so that queues and streams can have them.
    ///
    /// It waits until the other process has ended its turn on them, but not for that turn's work to run. If the process
    /// dies before that work has run, reading them fails with [`PeerLost`](ErrorKind::PeerLost). After `timeout`, which
    /// may be zero, this fails with [`Timeout`](ErrorKind::Timeout) and changes nothing.
    pub fn take(&mut self, shared: &[&dyn Shared], timeout: Duration) -> Result<()> {
        self.0.take(shared, timeout)
    }

    /// Waits on the host for the other process's work on what has been taken back.
    ///
    /// It fails with [`PeerLost`](ErrorKind::PeerLost) if that process has died, since its work may not have run.
    pub fn wait(&self) -> Result<()> {
        self.0.context.waiter.wait(self.0.timeline.submitted())?;
        self.0.wire.channel.check_turns_were_good()
    }

    /// Fails with [`PeerLost`](ErrorKind::PeerLost) once the other process has died or closed its end. It does not wait.
    pub fn health(&self) -> Result<()> {
        self.0.wire.channel.health()
    }
}

impl Lender {
    fn give(&mut self, shared: &[&dyn Shared]) -> Result<()> {
        let mask = self.mask(shared)?;
        self.wire.channel.health()?;
        let kept = self.lent.len();
        if let Err(error) = self.claim_and_signal(shared) {
            self.lent.drain(kept..).for_each(|resource| resource.ownership().cancel_acquire());
            return Err(error);
        }
        self.courier.carry(self.wire.channel.reserve(mask), mask);
        Ok(())
    }

    fn claim_and_signal(&mut self, shared: &[&dyn Shared]) -> Result<()> {
        self.handoff.clear();
        for resource in resources(shared) {
            resource.settle()?;
            for point in resource.ownership().acquire(self.timeline.party)? {
                self.handoff.waits.add(self.context.timelines.of(point.party).for_queues(), point.value);
            }
            self.lent.push(resource.clone());
        }
        self.submit([Some((self.wire.ours.raw(), self.wire.channel.next_value())), None])
    }

    fn take(&mut self, shared: &[&dyn Shared], timeout: Duration) -> Result<()> {
        let mask = self.mask(shared)?;
        if resources(shared).any(|resource| resource.ownership().holder() != Some(self.timeline.party)) {
            return Err(Error::new(ErrorKind::OutOfTurn, "cannot take the resource back: this link has not lent it")
                .with_remedy("call give first"));
        }
        let value = self.wire.channel.wait_for(mask, timeout)?;
        for (index, resource) in resources(shared).enumerate() {
            let ready_at = self.wire.channel.ready_at(self.mask(&shared[index..=index])?);
            resource.loans.taken_back(&self.wire.borrower, ready_at);
        }
        self.release(value, |lent| shared.iter().any(|shared| shared.id() == lent.id))
    }

    /// Frees some of the lent resources, for work that follows `value` of the other process's timeline.
    fn release(&mut self, value: u64, is_back: impl Fn(&Resource) -> bool) -> Result<()> {
        self.handoff.clear();
        self.handoff.waits.add(self.wire.theirs.raw(), value);
        self.submit(self.timeline.next_signals())?;
        let point = self.timeline.advance();
        self.lent.extract_if(.., |lent| is_back(lent)).for_each(|resource| resource.ownership().release(point));
        Ok(())
    }

    /// Passes a signal on. Resources need no barrier: between turns they belong to the external family already.
    fn submit(&mut self, signals: [Option<(vk::Semaphore, u64)>; 2]) -> Result<()> {
        self.handoff.signals = signals;
        let commands = vk::CommandBuffer::null();
        let batch = Batch { waits: &self.handoff.waits, commands, signals, binary_signal: None };
        // SAFETY: timelines live as long as the context, and the link's own two until its last submit has run.
        unsafe {
            match self.context.proxy.get() {
                Some(proxy) => proxy.submit(&self.handoff, &mut |_| Ok(())),
                None => self.queue.submit(&self.context.vulkan, &batch),
            }
        }
    }

    fn mask(&self, shared: &[&dyn Shared]) -> Result<Mask> {
        let index = |shared: &&dyn Shared| self.exported.iter().position(|&id| id == shared.id());
        super::mask(shared.iter().map(index), self.exported.len())
    }

    /// Frees what is still lent, and waits until nothing uses the link's semaphores.
    fn settle(&mut self) -> Result<()> {
        let value = self.wire.channel.received();
        self.release(value, |_| true).or_else(|_| self.release(value, |_| true))?;
        self.context.waiter.wait_for_signal(self.timeline.submitted()).or_else(|_| {
            // The watchdog now gives what the other process has not.
            self.wire.channel.hang_up("the link was dropped");
            self.context.waiter.wait_for_signal(self.timeline.submitted())
        })
    }
}

impl Drop for Lender {
    fn drop(&mut self) {
        match self.settle() {
            Ok(()) => {
                self.courier.finish();
                self.wire.channel.close();
            }
            Err(error) => {
                tracing::warn!("leaking the semaphores of a link that is still at work: {error}");
                self.wire.channel.hang_up("the link was dropped");
                mem::forget(self.wire.clone());
            }
        }
        self.wire.borrower.unlink();
    }
}

impl fmt::Debug for Link {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Link").field("exported", &self.0.exported).field("lent", &self.0.lent).finish_non_exhaustive()
    }
}
