//! Calls into the crate from inside `Queue::with_raw`, which holds the lock that they need.

use vkcuda::{Backend, ErrorKind::InvalidInput, QueueKind, Result};

use crate::{
    common::{assert_fails, open, ran_in_child, with_and_without_validation},
    kernels::words,
};

with_and_without_validation!(a_call_that_submits_is_refused_and_a_drop_completes);

fn a_call_that_submits_is_refused_and_a_drop_completes(backend: Backend) -> Result<()> {
    if ran_in_child(60, &[]) {
        return Ok(());
    }
    let gpu = open(backend);
    let (held, free) = (gpu.buffer::<u8>(1, Default::default())?, gpu.buffer::<u8>(1, Default::default())?);
    let (queue, mut other) = (gpu.queue(QueueKind::Graphics)?, gpu.queue(QueueKind::Graphics)?);
    held.write(0, &[7])?;
    other.acquire(&[&held])?;
    queue.with_raw(|_| {
        assert_fails(gpu.image(&words(8, 8)), InvalidInput, &["with_raw"]);
        assert_fails(free.write(0, &[1]), InvalidInput, &["with_raw"]);
        assert_fails(free.read(..), InvalidInput, &["with_raw"]);
        assert_fails(other.acquire(&[&free]), InvalidInput, &["with_raw"]);
        assert_fails(queue.with_raw(|_| ()), InvalidInput, &["with_raw"]);
        drop(other);
    })?;
    assert_eq!([held.read(..)?, free.read(..)?], [[7], [0]]);
    Ok(())
}
