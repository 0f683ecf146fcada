//! The engine learns when it may destroy what it has shared.

use std::sync::{Arc, Mutex};

use vkcuda::{Backend, QueueKind, Result, ash::vk};

use super::{Importer, buffer_info};
use crate::{
    common::{on_every_backend, ran_in_child},
    engine::Engine,
    stir::{Stir, noise, stirred},
};

on_every_backend!(the_owner_is_dropped_once_after_the_last_use);

/// Notes, each time it is dropped, whether the fence of the resource's last use had been signalled.
struct Witness {
    engine: Arc<Engine>,
    last_use: Arc<Mutex<vk::Fence>>,
    seen: Arc<Mutex<Vec<bool>>>,
}

impl Drop for Witness {
    fn drop(&mut self) {
        // A fence may lag a little behind the semaphore of the same submit.
        // SAFETY: the fence is of this device.
        let waited = unsafe { self.engine.device.wait_for_fences(&[*self.last_use.lock().unwrap()], true, 50_000_000) };
        self.seen.lock().unwrap().push(waited.is_ok());
    }
}

fn the_owner_is_dropped_once_after_the_last_use(backend: Backend) -> Result<()> {
    // With the layer anywhere in the process, nothing is freed in the background.
    if ran_in_child(60, &[]) {
        return Ok(());
    }
    let engine = Engine::with_validation(backend, false);
    let gpu = engine.lend();
    let mut it = Importer { queue: gpu.queue(QueueKind::Graphics)?, gpu, engine: engine.clone() };
    let (mut stir, mut stream, info) = (Stir::new(&it.gpu)?, it.gpu.stream()?, buffer_info(400));
    stir.ticks = 500_000_000;

    for is_released in [true, false] {
        let ((raw, block), found) = (it.buffer(&info)?, engine.staging(&[0; 100]));
        let (last_use, seen) = (Arc::<Mutex<_>>::default(), Arc::<Mutex<_>>::default());
        let owner = Witness { engine: engine.clone(), last_use: last_use.clone(), seen: seen.clone() };
        let buffer = it.import_words(raw, &info, block.at(0).with_owner(owner))?;
        it.queue.release(&[&buffer])?;
        buffer.write(0, &noise(100, 6))?;
        stream.scope(|cuda| stir.buffer(cuda, &buffer))?;
        it.queue.acquire(&[&buffer])?;
        let fence = engine.run(|commands| commands.copy(raw, found.raw, 100));
        *last_use.lock().unwrap() = fence;
        if is_released {
            it.queue.release(&[&buffer])?;
        }
        drop(buffer);
        assert_eq!(engine.read(&found, fence), stirred(&noise(100, 6)));
        if !is_released {
            it.gpu.wait_idle()?;
            assert!(seen.lock().unwrap().is_empty(), "the engine may go on using what its queue holds");
            it.queue.release(&[])?;
        }
        it.gpu.wait_idle()?;
        assert_eq!(*seen.lock().unwrap(), [true]);
    }
    Ok(())
}
