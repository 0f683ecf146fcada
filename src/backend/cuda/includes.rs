//! Finds the toolkit's headers that go with an NVRTC.

use std::{
    env, fs,
    path::{Path, PathBuf},
};

use crate::{
    backend::{Component, compile::PACKAGES},
    error::{Error, ErrorKind},
};

/// The folders to search, the best first. `roots` are toolkits, or folders into which Python packages were installed.
pub(super) fn find(nvrtc: &Path, [major, minor]: [u32; 2], roots: &[PathBuf]) -> Vec<PathBuf> {
    let beside = nvrtc.ancestors().skip(2).take(2).map(folders_in).find(|folders| version(folders).is_some());
    let versioned = PathBuf::from(format!("/usr/local/cuda-{major}.{minor}"));
    let mut sets: Vec<_> =
        beside.into_iter().chain([&versioned].into_iter().chain(roots).map(|root| folders_in(root))).collect();
    sets.retain(|folders| version(folders).is_some_and(|[found, _]| found == major));
    sets.sort_by_key(|folders| version(folders) != Some([major, minor]));
    // A set adds only what the better ones lack, because parts of different versions may not go together.
    let mut found = Vec::new();
    for witness in PACKAGES.iter().rev().map(|package| package.witness) {
        if folder_with(&found, witness).is_none() {
            found.extend(sets.iter().find_map(|folders| folder_with(folders, witness)).cloned());
        }
    }
    found
}

/// As a toolkit, conda, and the Python packages of CUDA 12 and 13 lay them out.
fn folders_in(root: &Path) -> Vec<PathBuf> {
    let target = format!("targets/{}-linux", env::consts::ARCH);
    let parts = ["", &target, "cuda_runtime", "cuda_cccl", "cuda_nvcc", "curand", "cu13"];
    let includes = parts.into_iter().map(|part| root.join(part).join("include"));
    includes.flat_map(|folder| [folder.join("cccl"), folder]).filter(|folder| folder.is_dir()).collect()
}

fn folder_with<'a>(folders: &'a [PathBuf], header: &str) -> Option<&'a PathBuf> {
    folders.iter().find(|folder| folder.join(header).is_file())
}

fn version(folders: &[PathBuf]) -> Option<[u32; 2]> {
    const HEADER: &str = "cuda_runtime_api.h";
    let text = fs::read(folder_with(folders, HEADER)?.join(HEADER)).ok()?;
    let text = String::from_utf8_lossy(&text);
    let number: u32 = text.split_once("#define CUDART_VERSION")?.1.split_whitespace().next()?.parse().ok()?;
    Some([number / 1000, number % 1000 / 10])
}

pub(super) fn components(folders: &[PathBuf], major: u32) -> impl Iterator<Item = Component> {
    PACKAGES.iter().rev().map(move |package| {
        let found = folder_with(folders, package.witness).map(|folder| folder.display().to_string()).ok_or_else(|| {
            Error::new(ErrorKind::Missing, format!("a kernel cannot include the {} of CUDA {major}", package.title))
                .with_remedy(format!("install the toolkit, or {}", package.how_to_get(major)))
        });
        Component { name: package.title, found, is_optional: true }
    })
}
