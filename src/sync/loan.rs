//! Whether the work that another process announced on a resource has really run.
#![cfg_attr(not(feature = "serde"), expect(dead_code, reason = "only a link lends"))]

use std::sync::{
    Arc, Mutex,
    atomic::{AtomicBool, AtomicU64, Ordering::SeqCst},
};

use crate::{
    error::{Error, ErrorKind, Result},
    os::lock,
};

/// What is known of the process at the other end of one link.
pub(crate) struct Borrower {
    /// The last value of its timeline that it signalled itself, once the host has had to give the rest.
    last_true_signal: AtomicU64,
    is_linked: AtomicBool,
}

impl Borrower {
    pub fn new() -> Arc<Self> {
        Arc::new(Self { last_true_signal: u64::MAX.into(), is_linked: true.into() })
    }

    /// Notes that no turn after `value` will finish. This comes before anything that waits for one is released.
    pub fn stopped_at(&self, value: u64) {
        self.last_true_signal.fetch_min(value, SeqCst);
    }

    pub fn unlink(&self) {
        self.is_linked.store(false, SeqCst);
    }

    fn is_linked(&self) -> bool {
        self.is_linked.load(SeqCst)
    }
}

/// For each process that has had a resource, the value that ends its last turn on it.
#[derive(Default)]
pub(crate) struct Loans(Mutex<Vec<Loan>>);

struct Loan {
    borrower: Arc<Borrower>,
    value: u64,
    is_reported: bool,
}

impl Loans {
    pub fn taken_back(&self, borrower: &Arc<Borrower>, value: u64) {
        let mut loans = lock(&self.0);
        loans.retain(|loan| loan.borrower.is_linked() && !Arc::ptr_eq(&loan.borrower, borrower));
        loans.push(Loan { borrower: borrower.clone(), value, is_reported: false });
    }

    /// Fails if one of those turns did not finish: at least once, and for as long as its link lives. It is asked after
    /// a wait for the resource.
    pub fn check(&self) -> Result<()> {
        let mut loans = lock(&self.0);
        loans.retain(|loan| loan.borrower.is_linked() || !loan.is_reported);
        if let Some(loan) = loans.iter_mut().find(|loan| loan.value > loan.borrower.last_true_signal.load(SeqCst)) {
            loan.is_reported = true;
            return Err(Error::new(
                ErrorKind::PeerLost,
                "the other process died before its work on the resource had run",
            )
            .with_remedy("drop the link, and write the resource again"));
        }
        Ok(())
    }
}
