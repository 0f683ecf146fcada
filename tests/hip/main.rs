//! The HIP back end on an NVIDIA GPU, through the library in `forward.cpp`. This proves our logic, not ROCm's.
#![cfg(feature = "hip")]

mod built_with_nvcc;
#[path = "../common/mod.rs"]
mod common;
