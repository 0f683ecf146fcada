//! The user's macros. Most are defined after the prelude, whose own `T` or `width` they would otherwise replace.

use crate::types::Source;

/// Whether a prelude, or a compiler's own header, may ask for it.
fn is_for_the_compiler(name: &str) -> bool {
    name == "NDEBUG" || name.starts_with('_')
}

pub(in crate::backend) fn as_options(source: &Source) -> impl Iterator<Item = String> {
    let early = source.defines.iter().filter(|(name, _)| is_for_the_compiler(name));
    early.map(|(name, value)| format!("-D{name}={value}"))
}

pub(super) fn after_the_prelude(source: &Source) -> String {
    let late = source.defines.iter().filter(|(name, _)| !is_for_the_compiler(name));
    // The empty line ends a value whose last letter is a backslash.
    late.map(|(name, value)| format!("#undef {name}\n#define {name} {value}\n\n")).collect()
}
