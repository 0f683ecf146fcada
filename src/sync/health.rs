//! Whether a kernel has faulted.

use std::sync::{Arc, OnceLock};

use crate::{
    backend::{self, Capabilities},
    error::{Error, ErrorKind, Result},
    vulkan::Launcher,
};

pub(crate) struct Health {
    lost: OnceLock<Error>,
    is_free_to_ask: bool,
    launcher: Option<Arc<Launcher>>,
    compute: Arc<dyn backend::Device>,
}

impl Health {
    pub fn new(
        compute: Arc<dyn backend::Device>,
        capabilities: &Capabilities,
        launcher: Option<Arc<Launcher>>,
    ) -> Self {
        Self { lost: OnceLock::new(), is_free_to_ask: capabilities.knows_faults_without_asking, launcher, compute }
    }

    /// Asks the back end whether a kernel has faulted.
    pub fn check(&self) -> Result<()> {
        self.check_queues()?;
        self.lost.get().map_or_else(|| self.note(self.compute.health()), |error| Err(error.duplicate()))
    }

    /// Reports a fault that is known already, without a driver call.
    pub fn check_known(&self) -> Result<()> {
        if self.is_free_to_ask || self.lost.get().is_some() { self.check() } else { self.check_queues() }
    }

    /// Whether streams will give no more signals. A trap in a queue does not stop them.
    pub fn are_streams_lost(&self) -> bool {
        let outcome = if self.check_queues().is_ok() { self.check() } else { self.compute.health() };
        outcome.is_err_and(|error| error.kind() == ErrorKind::ComputeLost)
    }

    fn check_queues(&self) -> Result<()> {
        if !self.launcher.as_ref().is_some_and(|launcher| launcher.has_trapped()) {
            return Ok(());
        }
        Err(Error::new(ErrorKind::ComputeLost, "a kernel in a queue called __trap(), or went outside a surface")
            .with_remedy("fix the kernel, and open a new Gpu. The CPU back end says where it trapped"))
    }

    /// Remembers a result that says that the back end is lost.
    pub fn note<T>(&self, result: Result<T>) -> Result<T> {
        result.inspect_err(|error| {
            if error.kind() == ErrorKind::ComputeLost {
                self.lost.get_or_init(|| error.duplicate());
            }
        })
    }
}
