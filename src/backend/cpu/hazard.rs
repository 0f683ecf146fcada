//! Looks through Clang's unoptimised LLVM IR for what would keep the same source out of a Vulkan queue on a GPU.
//!
//! Nothing is inlined yet, so it also finds what NVRTC's optimiser would have removed.

use crate::backend::compile::{
    Hazard,
    hazard::{Program, Routine, is_users},
};

/// Instructions whose result may point where an operand does.
const ARITHMETIC: [&str; 4] = ["getelementptr", "bitcast", "select", "phi"];
/// By their linker names here.
const DRIVER_FUNCTIONS: [(&str, &str); 3] = [("_Z6printfPKcz", "printf"), ("malloc", "malloc"), ("free", "free")];

/// Globals without their `@`, and local values with their `%`.
fn values(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|letter: char| !letter.is_alphanumeric() && !"_$.%@".contains(letter));
    words.filter_map(|word| word.strip_prefix('@').or(word.starts_with('%').then_some(word)))
}

fn globals(text: &str) -> impl Iterator<Item = &str> {
    values(text).filter(|value| !value.starts_with('%'))
}

pub(super) fn of_ir(ir: &str) -> Option<Hazard> {
    // A lambda's name is in quotes, and would otherwise be read as empty.
    let ir = ir.replace("@\"", "@");
    let (mut program, mut lines, mut constants) = (Program::default(), ir.lines(), Vec::new());
    while let Some(line) = lines.next() {
        let Some(name) = globals(line).next() else { continue };
        if line.starts_with("define ") {
            program.functions.insert(name);
            program.routines.insert(name, read_function(name, lines.by_ref().take_while(|line| line.trim() != "}")));
        } else if name == "llvm.global.annotations" {
            constants.extend(globals(line));
        } else if line.starts_with('@') {
            // The rest of a line with a string in it is text.
            let (head, text) = line.split_once(" c\"").unwrap_or((line, ""));
            let is_writable =
                head.contains(" global ") && !head.contains(" thread_local") && !head.contains(" private ");
            program.variables.extend((is_writable && is_users(name)).then_some(name));
            program.kernels.extend(name.starts_with("_ZN10vkcuda_cpu7EntryOfI").then_some(name));
            let names: Vec<_> = globals(head).skip(1).collect();
            let hazard = text.starts_with("a failed assert(").then(|| Hazard::DriverFunction("assert".into()));
            let exposed = names.iter().copied().collect();
            program.routines.insert(name, Routine { exposed, names, hazard, ..Routine::default() });
        }
    }
    for name in constants {
        program.variables.remove(name);
    }
    for (linker_name, name) in DRIVER_FUNCTIONS {
        program.routines.entry(linker_name).or_default().hazard = Some(Hazard::DriverFunction(name.into()));
    }
    program.hazard()
}

fn read_function<'a>(name: &str, lines: impl Iterator<Item = &'a str>) -> Routine<'a> {
    let mut routine = Routine::default();
    for line in lines.map(str::trim_start) {
        let (result, instruction) = line.split_once(" = ").filter(|_| line.starts_with('%')).unwrap_or(("", line));
        let operation = instruction.split(' ').next().unwrap_or_default();
        routine.names.extend(globals(instruction));
        if ARITHMETIC.contains(&operation) {
            values(instruction).for_each(|operand| routine.flows.entry(operand).or_default().push(result));
        } else if let Some((_, arguments)) = instruction.split_once("@llvm.memcpy") {
            routine.exposed.extend(values(first_argument(arguments)));
        } else if !matches!(operation, "load" | "icmp") {
            routine.exposed.extend(values(instruction));
        }
        // The prelude's own calls through pointers go to the host.
        let callee = |word: &str| word.split_once('(').is_some_and(|(callee, _)| callee.starts_with('%'));
        if operation == "call" && !name.contains("vkcuda_cpu") && instruction.split(' ').any(callee) {
            routine.hazard = Some(Hazard::CallThroughPointer);
        }
    }
    routine
}

/// Of the list that is the first thing in brackets in `text`.
fn first_argument(text: &str) -> &str {
    let mut depth = 0;
    let ends = |letter| {
        depth += i32::from("([{".contains(letter)) - i32::from(")]}".contains(letter));
        letter == ',' && depth == 1
    };
    text.split(ends).next().unwrap_or(text)
}
