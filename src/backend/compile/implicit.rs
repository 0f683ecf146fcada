//! Names that nvcc gives a source through the host's headers, with no `#include`: `M_PI`, `uint32_t` and their like.
//!
//! A source may as well define any of them in its own way. So one is defined only once a compiler has missed it.

use super::headers::STANDARD;

const HEADERS: [&str; 5] = ["std/stdint.h", "std/types.h", "std/float.h", "std/limits.h", "std/math.h"];

/// Adds what `log` reports as undefined to `definitions`, and gives whether that was anything.
pub(super) fn add_missing(definitions: &mut String, log: &str) -> bool {
    let before = definitions.len();
    let texts = STANDARD.iter().filter(|(path, ..)| HEADERS.contains(path)).map(|(_, text, _)| text);
    let lines = texts.flat_map(|text| text.lines());
    let missed = lines.clone().filter(|line| defined_name(line).is_some_and(|name| is_missed(name, log)));
    let lacks_overloads = lines.flat_map(overloaded_names).any(|name| is_ambiguous(name, log));
    for line in missed.chain(lacks_overloads.then_some("#include <vkcuda/std/math.h>")) {
        if !definitions.lines().any(|it| it == line) {
            definitions.extend([line, "\n"]);
        }
    }
    definitions.len() > before
}

fn defined_name(line: &str) -> Option<&str> {
    let of_macro = || line.strip_prefix("#define ")?.split([' ', '(']).next();
    of_macro().or_else(|| line.strip_prefix("typedef ")?.strip_suffix(';')?.rsplit(' ').next())
}

/// The functions to which a line of `math.h` adds overloads, as for `sqrt(2)` and `pow(x, 2.2)`.
fn overloaded_names(line: &str) -> impl Iterator<Item = &str> {
    line.split(' ').filter_map(|word| word.strip_prefix("VKCUDA_")?.strip_suffix(')')?.split('(').nth(1))
}

fn is_ambiguous(name: &str, log: &str) -> bool {
    log.contains(&format!("one instance of overloaded function \"{name}\""))
        || log.contains(&format!("'{name}' is ambiguous"))
}

/// As NVRTC and Clang say it.
fn is_missed(name: &str, log: &str) -> bool {
    [format!("\"{name}\" is undefined"), format!("undeclared identifier '{name}'"), format!("type name '{name}'")]
        .iter()
        .any(|complaint| log.contains(complaint))
}
