//! The HIP back end, as far as it goes without an AMD GPU. `scripts/rocm` installs what the ignored tests need.

mod abi;
mod rocm;
mod support;
