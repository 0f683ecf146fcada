use std::{collections::HashSet, thread};

use super::*;
use crate::backend::Place;

/// Calls one function for each copy, with its width, and another for each `finish`.
struct Hooks<C, F>(C, F);

impl<C: FnMut(usize) -> Result<()> + Send + 'static, F: FnMut() + Send + 'static> Executor for Hooks<C, F> {
    unsafe fn launch(&mut self, _: u64, _: &Grid, _: &[*const c_void]) -> Result<()> {
        unreachable!()
    }

    unsafe fn write(&mut self, _: u64, _: &[u8]) -> Result<()> {
        unreachable!()
    }

    unsafe fn copy(&mut self, copy: &BoxCopy) -> Result<()> {
        self.0(copy.extent[0] as usize)
    }

    fn finish(&mut self) -> Result<()> {
        self.1();
        Ok(())
    }
}

fn copy(stream: &mut HostStream, width: usize) -> Result<()> {
    let side = (Place::Array(0), [0; 3]);
    // SAFETY: the executors here touch no memory.
    unsafe { stream.copy(&BoxCopy { from: side, to: side, extent: [width as _, 1, 1], block_bytes: 1 }) }
}

fn eventually(mut condition: impl FnMut() -> bool) {
    assert!(Deadline::after(Duration::from_secs(60)).poll(&mut condition));
}

#[test]
fn work_that_began_before_a_fault_is_still_waited_for() -> Result<()> {
    let (running, fault) = (Arc::<AtomicUsize>::default(), Arc::<Fault>::default());
    let (begun, ended) = (running.clone(), running.clone());
    let fail_the_second = move |nth| {
        begun.fetch_add(1, Ordering::SeqCst);
        if nth == 2 { Err(Error::invalid("refused")) } else { Ok(()) }
    };
    let hooks = Hooks(fail_the_second, move || ended.store(0, Ordering::SeqCst));
    let mut stream = HostStream::new(hooks, fault.clone(), false);
    (1..=2).try_for_each(|nth| copy(&mut stream, nth))?;
    eventually(|| stream.is_idle().unwrap());
    assert!(fault.check().is_err());
    assert_eq!(running.load(Ordering::SeqCst), 0);
    Ok(())
}

#[test]
fn an_idle_stream_has_no_thread_and_loses_no_job_as_it_gives_one_up() -> Result<()> {
    let log = Arc::<Mutex<Vec<_>>>::default();
    let written = log.clone();
    let note = move |nth| {
        lock(&written).push((nth, thread::current().id()));
        Ok(())
    };
    let mut stream = HostStream::new(Hooks(note, || ()), Arc::default(), false);
    let has_thread = |stream: &HostStream| Arc::strong_count(&stream.shared) > 1;
    assert!(!has_thread(&stream));

    // The pauses lie on both sides of the idle time, and the long run at the end overfills the inbox.
    stream.idle_time = Duration::from_micros(100);
    let count = 1000 + 5 * QUEUE_LENGTH;
    for nth in 0..count {
        copy(&mut stream, nth)?;
        match nth {
            500 => eventually(|| !has_thread(&stream)),
            ..1000 => thread::sleep(Duration::from_micros(nth as u64 % 200)),
            _ => {}
        }
    }
    eventually(|| !has_thread(&stream));
    assert!(stream.is_idle()?);
    let (order, threads): (Vec<_>, HashSet<_>) = lock(&log).iter().copied().unzip();
    assert!(order.into_iter().eq(0..count) && threads.len() > 1);
    Ok(())
}
