//! What all the objects of one [`Gpu`](crate::Gpu) share.

use std::{
    mem,
    ops::Deref,
    sync::{Arc, Mutex, MutexGuard},
};

use crate::{
    error::{Error, ErrorKind, Result},
    gpu::{compute::BuiltIn, resource::Writers},
    os::{Ticker, lock},
    sync::{Core, Party, QueueLane, watchdog},
    vulkan::reentry,
};

/// Every public object holds this, and nothing retired does, so the last public object to go shuts it down.
pub(crate) struct Context {
    /// Does the library's own zeroing, uploads and read-backs.
    home: Mutex<QueueLane>,
    pub(super) home_party: Party,
    pub(super) writers: Writers,
    pub(super) mip_kernel: Mutex<Option<Arc<BuiltIn>>>,
    threads: Vec<Ticker>,
    is_shut_down: bool,
    pub name: String,
    pub uuid: [u8; 16],
    pub fallback_reason: Option<Error>,
    pub core: Arc<Core>,
}

impl Context {
    pub fn start(core: Core) -> Result<Self> {
        let core = Arc::new(core);
        let identity = core.vulkan.instance.identify(core.vulkan.physical)?;
        let home = QueueLane::new(&core, core.vulkan.queues[0].clone())?;
        let mut threads = vec![watchdog::collector(core.clone())?];
        if !core.capabilities.signals_after_fault {
            threads.push(watchdog::watchdog(core.clone())?);
        }
        let (name, uuid) = (identity.name, identity.uuid.0);
        Ok(Self {
            home_party: home.last().party,
            home: Mutex::new(home),
            writers: Writers::default(),
            mip_kernel: Mutex::default(),
            threads,
            is_shut_down: false,
            name,
            uuid,
            fallback_reason: None,
            core,
        })
    }

    /// The library's own lane, with room for a submit. Threads wait for that side by side, and not under the lock.
    pub fn home(&self) -> Result<MutexGuard<'_, QueueLane>> {
        reentry::check()?;
        loop {
            let home = lock(&self.home);
            let Some(point) = home.backlog()? else { return Ok(home) };
            drop(home);
            self.waiter.wait_for_signal(point)?;
        }
    }

    /// Waits for the work in flight and stops the threads. If the work does not end, everything is leaked, because
    /// freeing what a device still uses is worse.
    pub fn shut_down(&mut self) -> Result<()> {
        if mem::replace(&mut self.is_shut_down, true) {
            return Ok(());
        }
        let drained = self.drain_for_good().or_else(|error| match error.kind() {
            ErrorKind::Timeout => Err(error),
            _ => self.drain_for_good(),
        });
        if drained.is_err() {
            mem::forget((self.core.clone(), lock(&self.mip_kernel).take()));
            self.threads.drain(..).for_each(Ticker::abandon);
        }
        self.threads.clear();
        drained
    }

    fn drain_for_good(&self) -> Result<()> {
        self.waiter.drain_promised()?;
        self.proxy.get().map_or(Ok(()), |proxy| proxy.drain_unsignalled())
    }
}

impl Deref for Context {
    type Target = Core;

    fn deref(&self) -> &Core {
        &self.core
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        if let Err(error) = self.shut_down() {
            tracing::warn!("leaking a device that is still at work: {error}");
        }
    }
}
