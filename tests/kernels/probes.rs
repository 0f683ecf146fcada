//! Runs the table of probes.

use vkcuda::{Backend, ErrorKind, Grid, Source};

use crate::{
    common::{on_every_backend, open},
    run,
    table::{folder_with_glm, probes},
};

fn each_probe_holds_or_is_refused(backend: Backend) {
    let (gpu, glm, mut faults) = (open(backend), folder_with_glm(), Vec::new());
    for probe in probes() {
        let module = gpu.compile(Source::from(probe.source).with_include_dir(glm.path()));
        let fault = match (module, if backend == Backend::Cpu { probe.on_cpu } else { probe.on_cuda }) {
            (Err(error), false) if matches!(error.kind(), ErrorKind::Compile | ErrorKind::Unsupported) => continue,
            (Err(error), _) => error.to_string(),
            (Ok(_), false) => "it compiled".into(),
            (Ok(_), true) if !probe.on_cuda => continue,
            (Ok(module), true) => {
                let grid = Grid::new([1; 3], [64, 1, 1]).with_shared_bytes(256);
                let outcome = module.function("probe").and_then(|kernel| run::<u32>(&gpu, &kernel, grid, 2, &[&0_f32]));
                match outcome.unwrap_or_else(|error| panic!("line {}: {error}\nafter {faults:#?}", probe.line))[..] {
                    [0, checks] if checks > 0 => continue,
                    ref outcome => format!("the checks {:#b} of {} failed", outcome[0], outcome[1]),
                }
            }
        };
        faults.push(format!("line {}: {fault}", probe.line));
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

on_every_backend!(each_probe_holds_or_is_refused);
