//! Names that nvcc gives a source through the host's headers, with no `#include`: `M_PI`, `uint32_t` and their like.
//!
//! A source may as well define any of them in its own way. So one is defined only once a compiler has missed it.

use super::headers::STANDARD;

const HEADERS: [&str; 5] = ["std/stdint.h", "std/types.h", "std/float.h", "std/limits.h", "std/math.h"];

/// Adds what `log` reports as undefined to `definitions`, and gives whether that was anything.
pub(super) fn add_missing(definitions: &mut String, log: &str) -> bool {
    let before = definitions.len();
    let texts = STANDARD.iter().filter(|(path, ..)| HEADERS.contains(path)).map(|(_, text, _)| text);
    for line in texts.flat_map(|text| text.lines()) {
        if defined_name(line).is_some_and(|name| is_missed(name, log)) && !definitions.lines().any(|it| it == line) {
            definitions.extend([line, "\n"]);
        }
    }
    definitions.len() > before
}

fn defined_name(line: &str) -> Option<&str> {
    let of_macro = || line.strip_prefix("#define ")?.split([' ', '(']).next();
    of_macro().or_else(|| line.strip_prefix("typedef ")?.strip_suffix(';')?.rsplit(' ').next())
}

/// As NVRTC and Clang say it.
fn is_missed(name: &str, log: &str) -> bool {
    [format!("\"{name}\" is undefined"), format!("undeclared identifier '{name}'"), format!("type name '{name}'")]
        .iter()
        .any(|complaint| log.contains(complaint))
}
