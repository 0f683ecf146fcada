//! The suite that `vkcuda check` runs.

use std::ops::ControlFlow;

use vkcuda::{Backend, Format, Result};

use crate::{
    common::{on_every_backend, open},
    suite::{
        self,
        ledger::{Blocks, Expected, Ledger},
        report::Kind,
        rig::Outcome,
    },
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

#[test]
fn one_wrong_byte_fails_a_case_and_is_located() -> Result<()> {
    let gpu = open(Backend::Cpu);
    let results = gpu.buffer(64, Default::default())?;
    let mut ledger = Ledger::new(&results);
    let blocks = Blocks::new(Format::Rg8Uint, [3, 2, 2]);
    ledger.expect("the step".into(), blocks, Expected::Zeros, |range| results.write(range.start + 17, &[9]));
    let outcome = ledger.settle()?;
    let line = "the step: 1 of 12 wrong; at [2, 0, 1] [00, 09] should be [00, 00]";
    assert!(matches!(&outcome, Outcome::Failed(faults) if faults == &[line]), "{outcome:?}");
    Ok(())
}
