//! The CUDA back end: against NVIDIA's headers and compiler anywhere, and through its interface on a GPU.

mod abi;
mod compiling;
mod descriptors;
mod gpu;

use std::{fs, path::PathBuf};

use crate::{Error, ErrorKind, backend::abi_check};

/// The folders of NVIDIA's Python packages for one major version, as `pip install --target` lays them out.
fn packages(major: u32) -> Vec<PathBuf> {
    let root = abi_check::folder(&format!("VKCUDA_TEST_CUDA{major}")).join("nvidia");
    fs::read_dir(root).unwrap().map(|entry| entry.unwrap().path()).filter(|path| path.is_dir()).collect()
}

#[track_caller]
fn assert_says(error: &Error, kind: ErrorKind, parts: &[&str]) {
    assert!(error.kind() == kind && parts.iter().all(|part| error.to_string().contains(part)), "{error:?}");
}
