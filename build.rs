//! `cuda-runtime-sys` always asks the linker for `libcudart`, although this crate calls none of its functions. Where
//! no toolkit is installed an empty archive stands in, so that building needs only Rust.

use std::env;
use std::fs;
use std::io;
use std::path::PathBuf;

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    for variable in ["CUDA_LIBRARY_PATH", "LIBRARY_PATH"] {
        println!("cargo::rerun-if-env-changed={variable}");
    }
    // Another crate in the program may need the real library, which a stand-in would hide.
    let has_runtime = |folder: &PathBuf| ["libcudart.so", "libcudart.a"].iter().any(|name| folder.join(name).exists());
    if let Some(folder) = link_folders().into_iter().find(has_runtime) {
        println!("cargo::rustc-link-search=native={}", folder.display());
        return Ok(());
    }
    let folder = PathBuf::from(env::var_os("OUT_DIR").ok_or(io::ErrorKind::NotFound)?).join("empty-cudart");
    fs::create_dir_all(&folder)?;
    fs::write(folder.join("libcudart.a"), "!<arch>\n")?;
    println!("cargo::rustc-link-search=native={}", folder.display());
    Ok(())
}

/// Where `cuda-runtime-sys` and the linker itself look for libraries.
fn link_folders() -> Vec<PathBuf> {
    let listed = |variable| env::var_os(variable).map_or(Vec::new(), |list| env::split_paths(&list).collect());
    let arch = env::var("CARGO_CFG_TARGET_ARCH").unwrap_or_default();

    let local = fs::read_dir("/usr/local").into_iter().flatten().flatten();
    let versioned = local.filter(|entry| entry.file_name().to_string_lossy().starts_with("cuda")).map(|e| e.path());
    let toolkits = listed("CUDA_LIBRARY_PATH").into_iter().chain([PathBuf::from("/opt/cuda")]).chain(versioned);

    let mut folders = listed("LIBRARY_PATH");
    for root in toolkits {
        folders.extend([root.join("lib64"), root.join(format!("targets/{arch}-linux/lib")), root]);
    }
    folders.extend([format!("/usr/lib/{arch}-linux-gnu"), "/usr/lib64".into(), "/usr/lib".into()].map(PathBuf::from));
    folders
}
