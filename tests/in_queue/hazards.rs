//! Every back end refuses the same modules.

use vkcuda::{Backend, ErrorKind, Result};

use crate::{
    common::{assert_fails, on_every_backend},
    rig::{ONE, Rig},
    table::hazards,
};

on_every_backend!(the_table_holds, a_variable_that_the_host_has_changed_ends_it);

fn the_table_holds(backend: Backend) -> Result<()> {
    let rig = Rig::new(backend)?;
    for (word, source) in hazards(true) {
        let outcome = rig.compile(&*source)?.function("k")?.supports_in_queue();
        match word {
            Some(word) => assert_fails(outcome, ErrorKind::Unsupported, &["the kernel k cannot run in a queue", word]),
            None => outcome.expect(&source),
        }
    }
    Ok(())
}

fn a_variable_that_the_host_has_changed_ends_it(backend: Backend) -> Result<()> {
    let mut rig = Rig::new(backend)?;
    let module = rig.compile("__constant__ unsigned gain = 2; __global__ void get(unsigned* out) { *out = gain; }")?;
    let (get, gain, word) = (module.function("get")?, module.variable::<u32>("gain")?, rig.word()?);
    // SAFETY: the kernel takes this argument, and writes one word.
    let launch = |cuda: &vkcuda::Scope| unsafe { cuda.launch(&get, ONE, (cuda.buffer(&word)?.pointer(),)) };
    assert_fails(rig.queue.scope(|cuda| cuda.write_variable(&gain, &[3])), ErrorKind::Unsupported, &["write_variable"]);
    rig.queue.scope(launch)?;
    assert_eq!(word.read(..)?, [2]);
    rig.stream.scope(|cuda| cuda.write_variable(&gain, &[3]))?;
    assert_fails(rig.queue.scope(launch), ErrorKind::Unsupported, &["the host has changed the variable gain"]);
    rig.stream.scope(launch)?;
    assert_eq!(word.read(..)?, [3]);
    Ok(())
}
