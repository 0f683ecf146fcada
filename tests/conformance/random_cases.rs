//! The suite that `vkcuda check` runs.

use std::ops::ControlFlow;

use vkcuda::{Backend, Format, Result};

use crate::{
    common::{on_every_backend, open},
    suite::{self, report::Kind},
};

on_every_backend!(are_exact);

fn are_exact(backend: Backend) -> Result<()> {
    let (gpu, count) = (open(backend), if backend == Backend::Cpu { 500 } else { 5000 });
    let report = suite::run(&gpu, 1, count, |_| ControlFlow::Continue(()))?;
    println!("{report}");
    report.failures.iter().take(5).for_each(|failure| println!("{failure}"));
    assert_eq!(report.total().exact, count);

    // Refusing everything of one kind would otherwise pass.
    for wanted in Kind::all() {
        assert!(report.tally(|kind, _| kind == wanted).exact > count / 25, "{wanted:?} is mostly refused");
    }
    let is_refused = |format: Format| format == Format::Rg8Srgb || (format.is_compressed() && backend == Backend::Cpu);
    for &wanted in Format::ALL.iter().filter(|&&format| !is_refused(format)) {
        assert!(report.tally(|_, format| format == wanted).exact > 0, "{wanted} is always refused");
    }
    Ok(())
}
