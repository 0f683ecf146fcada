//! Whether a kernel has faulted.

use std::sync::{Arc, OnceLock};

use crate::{
    backend::{self, Capabilities},
    error::{Error, ErrorKind, Result},
};

pub(crate) struct Health {
    lost: OnceLock<Error>,
    is_free_to_ask: bool,
    compute: Arc<dyn backend::Device>,
}

impl Health {
    pub fn new(compute: Arc<dyn backend::Device>, capabilities: &Capabilities) -> Self {
        Self { lost: OnceLock::new(), is_free_to_ask: capabilities.knows_faults_without_asking, compute }
    }

    /// Asks the back end whether a kernel has faulted.
    pub fn check(&self) -> Result<()> {
        self.lost.get().map_or_else(|| self.note(self.compute.health()), |error| Err(error.duplicate()))
    }

    /// Reports a fault that is known already, without a driver call.
    pub fn check_known(&self) -> Result<()> {
        if self.is_free_to_ask || self.lost.get().is_some() { self.check() } else { Ok(()) }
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
