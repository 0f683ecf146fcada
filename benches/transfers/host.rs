//! Images and buffers, to and from the host.

use std::time::Instant;

use anyhow::{Result, ensure};
use vkcuda::{Format, Gpu, Grid, ImageDesc};

use crate::{
    median, noise,
    plain::{Array, Pinned, Plain},
    row, time,
};

pub fn image(gpu: &Gpu, plain: &Plain, [width, height]: [u32; 2]) -> Result<()> {
    let (image, array) =
        (gpu.image(&ImageDesc::new_2d(Format::Rgba8Unorm, width, height))?, Array::new([width, height])?);
    let (whole, len) = (image.region(0)?, 4 * (width * height) as usize);
    let runs = if len > 100 << 20 { 3 } else { 15 };
    let row = |name, ours, plain, most| row(&format!("{width}x{height} RGBA8: {name}"), ours, plain, Some(most));
    // Reading one texel waits for the write before it.
    let finish = || Ok(whole.crop([0; 3], [1; 3])?.read_into(&mut [0; 4])?);

    let (bytes, mut found) = (noise(len, 1), vec![1; len]);
    let ours = median(runs, || time(|| image.write(0, &bytes).map(|()| finish())?))?;
    row("`write`, until done", ours, median(runs, || time(|| plain.upload(&bytes, &array)))?, 1.0);
    let pageable = median(runs, || time(|| plain.download(&array, &mut found)))?;
    ensure!(found == bytes, "plain CUDA's bytes are wrong");
    found.fill(1);
    row("`read_into`", median(runs, || time(|| Ok(whole.read_into(&mut found)?)))?, pageable, 1.0);
    ensure!(found == bytes, "read_into gave wrong bytes");
    let ours = median(runs, || time(|| Ok(image.read(0).map(|new| found = new)?)))?;
    row("`read`, into a new `Vec`", ours, pageable, 3.0);
    ensure!(found == bytes, "read gave wrong bytes");

    // Neither side's time includes making the bytes, which both do afresh for each run.
    let bytes = noise(len, 2);
    let mut pinned = Pinned::of(&bytes)?;
    let ours = median(runs, || {
        let mut filling = 0.0;
        let fill = |staging: &mut [u8]| {
            let start = Instant::now();
            staging.copy_from_slice(&bytes);
            filling = start.elapsed().as_secs_f64() * 1e6;
            Ok(())
        };
        Ok(time(|| whole.write_in_place(fill).map(|()| finish())?)? - filling)
    })?;
    let theirs = median(runs, || {
        pinned.bytes().copy_from_slice(&bytes);
        time(|| plain.upload(pinned.bytes(), &array))
    })?;
    row("`write_in_place`, until done", ours, theirs, 1.2);
    pinned.bytes().fill(1);
    let ours = median(runs, || time(|| Ok(whole.start_read()?.wait().map(drop)?)))?;
    row("`start_read` and `wait`", ours, median(runs, || time(|| plain.download(&array, pinned.bytes())))?, 1.2);
    ensure!(whole.start_read()?.wait()? == bytes && *pinned.bytes() == bytes, "the bytes in place are wrong");
    Ok(())
}

const PAUSE: &str =
    r#"extern "C" __global__ void pause() { for (long long start = clock64(); clock64() - start < 200000;) {} }"#;

pub fn buffer(gpu: &Gpu, plain: &Plain, len: usize) -> Result<()> {
    const RUNS: usize = 301;
    let (buffer, mut memory) = (gpu.buffer::<u8>(len, Default::default())?, plain.stream.alloc_zeros::<u8>(len)?);
    let row = |name, ours, plain| row(&format!("{len} bytes: {name}"), ours, plain, Some(5.0));
    let (bytes, mut found) = (noise(len, 3), vec![0; len]);

    let write = median(RUNS, || {
        time(|| Ok(plain.stream.memcpy_htod(&bytes, &mut memory)?)).and_then(|time| plain.wait().map(|()| time))
    })?;
    let ours = median(RUNS, || {
        let time = time(|| Ok(buffer.write(0, &bytes)?));
        buffer.read_into(0, &mut [0]).map(|()| time)?
    })?;
    row("`Buffer::write`, the call", ours, write);
    let read = median(RUNS, || time(|| plain.stream.memcpy_dtoh(&memory, &mut found).map(|()| plain.wait())?))?;
    ensure!(found == bytes, "plain CUDA's bytes are wrong");
    found.clear();
    row("`Buffer::read`", median(RUNS, || time(|| Ok(buffer.read(..).map(|new| found = new)?)))?, read);
    ensure!(found == bytes, "the buffer's bytes are wrong");

    let (bytes, pause, mut stream) = (noise(len, 4), gpu.compile(PAUSE)?.function("pause")?, gpu.stream()?);
    let ours = median(RUNS, || {
        stream.scope(|cuda| {
            cuda.buffer(&buffer)?;
            // SAFETY: the kernel takes no arguments, and touches nothing.
            unsafe { cuda.launch(&pause, Grid::new([1; 3], [1; 3]), ()) }
        })?;
        let time = time(|| Ok(buffer.write(0, &bytes)?));
        buffer.read_into(0, &mut found).map(|()| time)?
    })?;
    row("`Buffer::write` behind a kernel, the call", ours, write);
    ensure!(found == bytes, "the bytes written behind a kernel are wrong");
    Ok(())
}
