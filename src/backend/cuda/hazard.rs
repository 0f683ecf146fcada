//! Looks through PTX for what keeps it out of a Vulkan queue.

use super::ptx::{is_in_name, without_comments};
use crate::backend::compile::{
    Hazard,
    hazard::{Program, Routine, is_users},
};

/// Instructions that make no address from their operands, and write through none.
const READERS: [&str; 5] = ["ld", "ldu", "setp", "prefetch", "isspacep"];
/// Instructions whose result may point where an operand does.
const ARITHMETIC: [&str; 12] = ["mov", "cvta", "cvt", "add", "sub", "mad", "selp", "and", "or", "xor", "shl", "shr"];

/// The stack that a CUDA context gives to a thread without growing it.
const MAX_LOCAL_BYTES: u32 = 1 << 10;

pub(super) fn of_local_memory(bytes: u32) -> Option<Hazard> {
    (bytes > MAX_LOCAL_BYTES).then_some(Hazard::LocalMemory(bytes))
}

/// Directives, instructions and names, without brackets and commas.
fn words(text: &str) -> impl Iterator<Item = &str> + Clone {
    text.split(|letter| !is_in_name(letter) && !".:@".contains(letter)).filter(|word| !word.is_empty())
}

/// `reads_samplers` is as in [`Compiled`](super::nvrtc::Compiled).
pub(super) fn of_ptx(ptx: &str, reads_samplers: bool) -> Option<Hazard> {
    let (text, mut program) = (without_comments(ptx), Program::default());
    let mut rest = &*text;
    while let Some(end) = rest.find([';', '{', '=']) {
        let (head, from) = rest.split_at(end);
        // The name of what a function returns stands in brackets before its own.
        let after = |directive| Some(head.rsplit_once(directive)?.1.trim_start());
        let function = after(".entry").or(after(".func")).and_then(|signature| {
            words(signature.strip_prefix('(').map_or(Some(signature), |it| Some(it.split_once(')')?.1))?).next()
        });
        let body = &from[..if from.starts_with('{') { closing_brace(from) } else { from.find(';')? }];
        rest = from.get(body.len() + 1..).unwrap_or_default();

        let (name, routine) = match function {
            Some(name) if from.starts_with('{') => (name, read_function(body, reads_samplers)),
            Some(name) if head.contains(".extern") => {
                (name, Routine { hazard: Some(Hazard::of_import(name)), ..Routine::default() })
            }
            Some(_) => continue,
            None => {
                let Some(name) = head.split('[').next().and_then(|head| words(head).last()) else { continue };
                if words(head).any(|word| word == ".global") && is_users(name) {
                    program.variables.insert(name);
                }
                let names: Vec<_> = words(body).filter(|word| !word.starts_with(char::is_numeric)).collect();
                (name, Routine { exposed: names.iter().copied().collect(), names, ..Routine::default() })
            }
        };
        if head.contains(".reqnctapercluster") || head.contains(".explicitcluster") {
            return Some(Hazard::Clusters);
        }
        program.kernels.extend(head.contains(".entry").then_some(name));
        program.functions.extend(function);
        program.routines.insert(name, routine);
    }
    program.hazard()
}

/// Where the brace that `text` starts with is closed.
fn closing_brace(text: &str) -> usize {
    let mut depth = 0;
    let closes = |byte| {
        depth += i32::from(byte == b'{') - i32::from(byte == b'}');
        depth == 0
    };
    text.bytes().position(closes).unwrap_or(text.len())
}

fn read_function(body: &str, reads_samplers: bool) -> Routine<'_> {
    let mut routine = Routine::default();
    for statement in body.split(';') {
        if statement.contains(".callprototype") || statement.contains(".calltargets") {
            routine.hazard = Some(Hazard::CallThroughPointer);
        }
        // A line of `.loc` has no semicolon, so it stands at the start of the next statement, as labels do.
        let lines = statement.lines().filter(|line| !line.trim_start().starts_with(".loc"));
        let mut words = lines.flat_map(words).skip_while(|word| word.starts_with('@') || word.ends_with(':'));
        let Some(operation) = words.next().and_then(|word| word.split('.').next()) else { continue };
        if !reads_samplers && ["tex", "tld4"].contains(&operation) {
            routine.hazard = Some(Hazard::Textures);
        }
        routine.names.extend(words.clone().filter(|word| !word.starts_with(|it: char| it == '%' || it.is_numeric())));
        if ARITHMETIC.contains(&operation) {
            let result = words.next();
            words.for_each(|operand| routine.flows.entry(operand).or_default().extend(result));
        } else if !READERS.contains(&operation) && !operation.is_empty() {
            routine.exposed.extend(words);
        }
    }
    routine
}
