//! The CUDA back end: against NVIDIA's headers and compiler anywhere, and through its interface on a GPU.

mod abi;
mod compiling;
mod descriptors;
mod gpu;

use std::{fs, path::PathBuf};

use crate::backend::ffi::abi_check::{self, assert_says};

/// The folders of NVIDIA's Python packages for one major version, as `pip install --target` lays them out.
fn packages(major: u32) -> Vec<PathBuf> {
    let root = abi_check::folder(&format!("VKCUDA_TEST_CUDA{major}")).join("nvidia");
    fs::read_dir(root).unwrap().map(|entry| entry.unwrap().path()).filter(|path| path.is_dir()).collect()
}
