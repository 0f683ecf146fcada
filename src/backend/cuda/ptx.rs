//! Reads what PTX text says of its kernels and variables.

use std::collections::HashMap;

#[derive(Default)]
pub(super) struct Declarations {
    /// The sizes of each kernel's parameters, unless one has a type that is not known here.
    pub kernels: HashMap<String, Option<Vec<usize>>>,
    pub variables: Vec<String>,
}

pub(super) fn without_comments(ptx: &str) -> String {
    let (mut text, mut rest) = (String::with_capacity(ptx.len()), ptx);
    while let Some(at) = rest.find(['/', '"']) {
        let (before, from) = rest.split_at(at);
        let end = [("//", "\n"), ("/*", "*/"), ("\"", "\"")].iter().find_map(|(open, close)| {
            let inside = from.strip_prefix(open)?;
            Some(inside.find(close).map_or(from.len(), |end| open.len() + end + close.len()))
        });
        text.extend([before, " "]);
        rest = &from[end.unwrap_or(1)..];
    }
    text + rest
}

pub(super) fn is_in_name(letter: char) -> bool {
    letter.is_alphanumeric() || "_$%".contains(letter)
}

pub(super) fn declarations(ptx: &str) -> Declarations {
    let (text, mut declarations) = (without_comments(ptx), Declarations::default());
    let after = |directive| {
        let stands_alone = |&(at, _): &(usize, &str)| !text[..at].ends_with(is_in_name);
        let rests = text.match_indices(directive).filter(stands_alone).map(|(at, word)| &text[at + word.len()..]);
        rests.filter(|rest| rest.starts_with(char::is_whitespace))
    };
    for rest in after(".entry").map(str::trim_start) {
        let (name, rest) = rest.split_at(rest.find(|letter| !is_in_name(letter)).unwrap_or(rest.len()));
        let list = rest.trim_start().strip_prefix('(').and_then(|list| list.split(')').next()).unwrap_or("");
        let sizes = list.split(',').filter(|parameter| !parameter.trim().is_empty()).map(size).collect();
        declarations.kernels.insert(name.into(), sizes);
    }
    for rest in after(".global").chain(after(".const")) {
        // The same words also say what a parameter points to.
        let Some((head, _)) = rest.split_once(['=', ';', ',', '{']).filter(|(head, _)| size(head).is_some()) else {
            continue;
        };
        let name = head.split('[').next().and_then(|head| head.split_whitespace().next_back());
        declarations.variables.extend(name.filter(|name| name.chars().all(is_in_name)).map(Into::into));
    }
    declarations
}

/// Of `.param .align 8 .b8 name[24]` and its like.
fn size(declaration: &str) -> Option<usize> {
    let bits = |word: &str| word.strip_prefix('.')?.strip_prefix(['b', 'u', 's', 'f'])?.parse::<usize>().ok();
    let count = declaration.split_once('[').map_or(Some(1), |(_, rest)| rest.split(']').next()?.trim().parse().ok())?;
    (declaration.split_whitespace().find_map(bits)? / 8).checked_mul(count)
}

/// Whether a word is a surface instruction that leaves it to the hardware to trap.
fn is_trapping(word: &str) -> bool {
    ["suld.", "sust.", "sured."].iter().any(|name| word.starts_with(name))
        && !word.split('.').any(|part| part == "zero" || part == "clamp")
}

fn ends_word(letter: char) -> bool {
    !is_in_name(letter) && letter != '.'
}

pub(super) fn hardware_trap(ptx: &str) -> Option<String> {
    without_comments(ptx).split(ends_word).find(|word| is_trapping(word)).map(Into::into)
}

/// The same code, in which a surface access outside the image is dropped in place of trapping.
pub(super) fn without_hardware_traps(ptx: &str) -> String {
    let tame = |word: &str| if is_trapping(word) { word.replace(".trap", ".zero") } else { word.into() };
    ptx.split_inclusive(ends_word).map(tame).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ptx_as_people_write_it_is_read() {
        let found = declarations(
            ".version 8.0 // .entry commented(\n.file 1 \"a//b .entry quoted\"
            .visible .global .align 4 .b8 table[12] = {1, 2}; .const .f32 gain;
            .entry bare { ret; } /* .global .u32 hidden; */
            .entry mixed (.param .u64 .ptr .global .align 16 out, .param .align 8 .b8 big [ 37 ],.param .f32 x)
            { ld.global .u32 %r1, [table]; }
            .entry old(.param .texref picture) {}",
        );
        assert_eq!(found.variables, ["table", "gain"]);
        let kernels = [("bare", Some(vec![])), ("mixed", Some(vec![8, 37, 4])), ("old", None)];
        assert_eq!(found.kernels, kernels.map(|(name, sizes)| (name.to_owned(), sizes)).into());
    }

    #[test]
    fn only_an_instruction_in_trap_mode_counts() {
        assert_eq!(hardware_trap("// sust.b.2d.b32.trap\n sust.b.2d.b32.zero [a]; trap;"), None);
        assert_eq!(hardware_trap("{suld.b.2d.b32.trap {%r1}, [a];}").unwrap(), "suld.b.2d.b32.trap");
        assert_eq!(without_hardware_traps("{sust.b.1d.b8.trap[a];trap;x.trap}"), "{sust.b.1d.b8.zero[a];trap;x.trap}");
    }
}
