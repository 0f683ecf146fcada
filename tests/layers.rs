//! Holds the library to the layers that `docs/architecture.md` describes.

use std::{fs, path::Path};

use proc_macro2::{TokenStream, TokenTree};

/// Each may import only from the rows above its own.
const LAYERS: [&[&str]; 9] = [
    &["error"],
    &["types"],
    &["os"],
    &["vulkan"],
    &["backend"],
    &["sync"],
    &["gpu"],
    &["trace", "present", "remote", "wgpu"],
    &["window"],
];

fn row_of(module: &str) -> Option<usize> {
    LAYERS.iter().position(|row| row.contains(&module))
}

/// The names that follow the crate's root in the paths of code that is `depth` modules below it.
fn names_at_root(code: TokenStream, depth: usize, names: &mut Vec<String>) {
    let tokens: Vec<_> = code.into_iter().collect();
    let word = |index: usize| tokens.get(index).map(ToString::to_string).unwrap_or_default();
    for (index, token) in tokens.iter().enumerate() {
        if let TokenTree::Group(group) = token {
            names_at_root(group.stream(), depth + usize::from(index >= 2 && word(index - 2) == "mod"), names);
        }
        let steps_up = (0..).take_while(|step| word(index + 3 * step) == "super").count();
        let after_root = match word(index).as_str() {
            "crate" => index + 3,
            "super" if steps_up == depth => index + 3 * depth,
            _ => continue,
        };
        match tokens.get(after_root).filter(|_| word(after_root - 1) == ":") {
            Some(TokenTree::Group(list)) => {
                let items: Vec<_> = list.stream().into_iter().map(|token| token.to_string()).collect();
                names.extend(items.split(|token| token == ",").filter_map(|item| item.first().cloned()));
            }
            name => names.extend(name.map(ToString::to_string)),
        }
    }
}

fn wrong_imports(layer: &str, depth: usize, code: &str) -> Vec<String> {
    let mut names = Vec::new();
    names_at_root(code.parse().unwrap(), depth, &mut names);
    names.retain(|name| name != layer && row_of(name).is_none_or(|row| Some(row) >= row_of(layer)));
    names
}

fn check(path: &Path, layer: &str, depth: usize, faults: &mut Vec<String>) {
    if path.is_dir() {
        fs::read_dir(path).unwrap().for_each(|entry| check(&entry.unwrap().path(), layer, depth + 1, faults));
    } else if path.extension().is_some_and(|extension| extension == "rs") {
        let depth = depth - usize::from(path.ends_with("mod.rs"));
        let wrong = wrong_imports(layer, depth, &fs::read_to_string(path).unwrap());
        faults.extend(wrong.iter().map(|name| format!("{} imports crate::{name}", path.display())));
    }
}

#[test]
fn imports_point_one_way_and_never_pass_through_the_root() {
    let mut faults = Vec::new();
    for entry in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/src")).unwrap() {
        let path = entry.unwrap().path();
        let layer = path.file_stem().unwrap().to_str().unwrap();
        if !["lib", "bin"].contains(&layer) {
            assert!(row_of(layer).is_some(), "{} is in no layer", path.display());
            check(&path, layer, 1, &mut faults);
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

#[test]
fn every_form_of_wrong_import_is_noticed() {
    let code = "/// [`Gpu`](crate::Gpu)
        use crate::{error::{Error, Result}, gpu::Gpu, sync::Core, Format};
        pub(crate) fn f() { super::super::present::g(); super::h(); m!($crate::window::X); }
        mod tests { use super::super::Point; }";
    assert_eq!(wrong_imports("sync", 2, code), ["gpu", "Format", "present", "window"]);
    assert_eq!(wrong_imports("trace", 2, "use crate::present::Presenter;"), ["present"]);
}
