//! `vkcuda run --in-queue`.

use vkcuda::Backend;

use crate::{
    common::on_every_backend,
    program::{Folder, Start},
};

on_every_backend!(the_picture_is_the_streams, what_a_queue_cannot_run_is_refused_by_name);

fn the_picture_is_the_streams(backend: Backend) {
    let folder =
        Folder::with_kernel("put(unsigned(tex2D<float4>(frame.previous, u, v).x * 255 + 0.5f) + x + frame.index);");
    for arguments in ["k.cu --size 67x45 --frames 9", "--size 64x36 --frames 2"] {
        folder.run(backend, &format!("{arguments} -o stream.png")).ends_with(0);
        let printed = folder.run(backend, &format!("{arguments} -o queue.png --in-queue")).ends_with(0);
        assert_eq!(printed.stderr.contains("runs on a stream, because"), backend == Backend::Cpu);
        assert!(folder.picture("queue.png") == folder.picture("stream.png"));
    }
}

fn what_a_queue_cannot_run_is_refused_by_name(backend: Backend) {
    let folder = Folder::with_kernel("if (x == 1) printf(\"here\");");
    let printed = folder.run(backend, "k.cu --size 2x1 -o out.png --in-queue").ends_with(1);
    assert!(printed.stderr.contains("cannot run in a queue: its module calls printf"), "{}", printed.stderr);
    assert_eq!(folder.names(), ["k.cu"]);
}
