//! A kernel writes to an address that is not mapped.
//!
//! That can leave the GPU unable to draw, in any process (`docs/troubleshooting.md`), so this program runs only when it
//! is named: `scripts/test --test illegal_address`.

mod common;
#[path = "sharing/kernels.rs"]
#[expect(dead_code, reason = "the sharing tests use the rest")]
mod kernels;
#[path = "sharing/survival.rs"]
mod survival;

use vkcuda::{Backend, Result};

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn vulkans_waits_are_released_and_everything_drops() -> Result<()> {
    survival::survives(Backend::Cuda, |cuda, kernels, image| {
        cuda.image(image)?;
        // SAFETY: the GPU refuses the address.
        unsafe { cuda.launch(&kernels.0.function("stamp")?, kernels::ONE_THREAD, (8_u64, 0, 0, 0)) }
    })
}
