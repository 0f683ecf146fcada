//! The guide's kernels. Its Rust is compiled as doctests.

use vkcuda::{Backend, Result};

use crate::common::{on_every_backend, open};

on_every_backend!(the_kernels_compile_and_take_what_the_programs_pass);

fn the_kernels_compile_and_take_what_the_programs_pass(backend: Backend) -> Result<()> {
    let gpu = open(backend);
    let blocks = include_str!("../../docs/guide.md").split("```").filter_map(|block| block.strip_prefix("cpp"));
    let [rings, sparks] = Vec::from_iter(blocks)[..] else { panic!("the guide has two kernels") };
    assert_eq!(gpu.compile(rings)?.function("rings")?.parameter_sizes(), [8, 8, 4]);
    assert_eq!(gpu.compile(sparks)?.function("sparks")?.parameter_sizes(), [8, 8, 8, 8, 4, 4]);
    Ok(())
}
