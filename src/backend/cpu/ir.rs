//! Gives Clang's unoptimised LLVM IR the meaning that CUDA gives to what C++ leaves undefined.

use std::{collections::BTreeSet, fmt::Write};

use crate::backend::compile::Symbol;

const HIDDEN_FUNCTIONS: [&str; 2] = ["define hidden ", "define linkonce_odr hidden "];

pub(super) fn as_on_a_gpu(ir: &str) -> String {
    let (mut text, mut shifts) = (String::with_capacity(ir.len() + 4096), BTreeSet::new());
    for line in ir.lines() {
        if let Some(definition) = conversion(line) {
            text += &definition;
        } else if let Some((result, shift @ (operation, kind), value, by)) = shift(line) {
            shifts.insert(shift);
            let _ = write!(text, "{result} = call {kind} @vkcuda.{operation}.{kind}({kind} {value}, {kind} {by})");
        } else if let Some(function) = HIDDEN_FUNCTIONS.iter().find_map(|start| line.strip_prefix(start)) {
            // A function that no kernel reaches is then dropped, with its calls of the host's functions. A constant
            // argument, such as a format, also reaches a function before that is optimised, which saves much time.
            text.extend(["define internal ", function]);
        } else if line.contains(" @llvm.fpto") && line.contains(" = call ") {
            text += &line.replace(" @llvm.fpto", " @vkcuda.fpto");
        } else {
            text += line;
        }
        text += "\n";
    }
    for (operation, kind) in shifts {
        let last = &kind[1..].parse::<u32>().unwrap_or(32) - 1;
        let beyond = if operation == "ashr" { format!("ashr {kind} %x, {last}") } else { format!("and {kind} %x, 0") };
        let _ = writeln!(
            text,
            "define internal {kind} @vkcuda.{operation}.{kind}({kind} %x, {kind} %by) alwaysinline {{
              %within = {operation} {kind} %x, %by
              %beyond = {beyond}
              %is_within = icmp ule {kind} %by, {last}
              %result = select i1 %is_within, {kind} %within, {kind} %beyond
              ret {kind} %result
            }}"
        );
    }
    text
}

/// Reads `%3 = shl i32 %1, %2`. A GPU shifts all the bits out by an amount that a CPU would wrap.
fn shift(line: &str) -> Option<(&str, (&str, &str), &str, &str)> {
    let (result, instruction) = line.split_once(" = ").filter(|_| line.starts_with("  %"))?;
    let mut words = instruction.split([' ', ',']).filter(|word| !word.is_empty());
    match [(); 5].map(|()| words.next()) {
        [Some(operation @ ("shl" | "lshr" | "ashr")), Some(kind @ ("i32" | "i64")), Some(value), Some(by), None] => {
            Some((result, (operation, kind), value, by))
        }
        _ => None,
    }
}

/// What takes the place of `declare i8 @llvm.fptoui.sat.i8.f32(float)`.
///
/// A GPU saturates to 32 or 64 bits, and then drops the high ones. It takes NaN to 0 only between 32-bit types.
fn conversion(line: &str) -> Option<String> {
    let (name, real) = line.strip_prefix("declare ")?.split_once(" @llvm.fpto")?.1.split_once('(')?;
    let (real, sign) = (real.split_once(')')?.0, name.get(..2)?);
    let bits: u32 = name.split('.').nth(2)?.strip_prefix('i')?.parse().ok()?;
    let wide = bits.max(32);
    let top_bit = i128::MIN >> (128 - wide);
    let (least, most, limit) = if sign == "si" { (top_bit, !top_bit, -1.0) } else { (0, -1, -2.0) };
    // 2 to the 128 is no float, and must become infinity.
    let as_real = |bound: f64| if real == "float" { f64::from(bound as f32) } else { bound };
    let [low, high] = [least.min(-1) as f64, limit * top_bit as f64].map(|bound| as_real(bound).to_bits());
    let nan = if wide == 32 && real == "float" { 0 } else { top_bit };
    let narrow = if bits < wide { "trunc" } else { "bitcast" };
    // A long double's constants are written in another way.
    let widen = if matches!(real, "float" | "double") { "bitcast" } else { "fptrunc" };
    let own = if widen == "bitcast" { real } else { "double" };
    // A branch that is nearly always taken the same way keeps the comparisons out of the result's latency.
    Some(format!(
        "define internal i{bits} @vkcuda.fpto{name}({real} %given) alwaysinline {{
          %x = {widen} {real} %given to {own}
          %is_above_low = fcmp ogt {own} %x, 0x{low:016X}
          %is_below_high = fcmp olt {own} %x, 0x{high:016X}
          %fits = and i1 %is_above_low, %is_below_high
          br i1 %fits, label %within, label %beyond, !prof !{{!\"branch_weights\", i32 2000, i32 1}}
        within:
          %exact = fpto{sign} {own} %x to i{wide}
          br label %done
        beyond:
          %is_nan = fcmp uno {own} %x, %x
          %nearest = select i1 %is_above_low, i{wide} {most}, i{wide} {least}
          %saturated = select i1 %is_nan, i{wide} {nan}, i{wide} %nearest
          br label %done
        done:
          %wide = phi i{wide} [%exact, %within], [%saturated, %beyond]
          %result = {narrow} i{wide} %wide to i{bits}
          ret i{bits} %result
        }}"
    ))
}

/// The first variable whose initialiser is not constant. The optimiser could hide that, by working it out.
///
/// CUDA allows a default constructor that does nothing, so one of those is left for the optimiser to remove.
pub(super) fn dynamically_initialised(ir: &str) -> Option<String> {
    let is_guard = |line: &&str| line.starts_with("@_ZGVZ") && !line.contains("thread_local");
    if let Some(guard) = ir.lines().find(is_guard) {
        return Some(Symbol::new(&globals(guard).next()?.replacen("_ZGV", "_Z", 1)).name);
    }
    let is_shared =
        |name: &str| ir.lines().any(|it| it.starts_with(&format!("@{name} = ")) && it.contains("thread_local"));
    let is_variable = |name: &&str| !name.starts_with(['.', '"']) && ir.contains(&format!("\n@{name} = "));
    let mut initialisers = ir.split(" @__cxx_global_var_init").filter_map(|rest| {
        let (head, body) = rest.split_once('\n')?;
        Some(body.split_once("\n}")?.0).filter(|_| head.ends_with('{'))
    });
    initialisers.find_map(|body| {
        let does_work = |line: &str| {
            line.contains("store ") || (line.contains("call ") && !line.contains("C1Ev(") && !line.contains("C2Ev("))
        };
        let variable = globals(body).filter(is_variable).last().filter(|name| !is_shared(name))?;
        body.lines().any(does_work).then(|| Symbol::new(variable).name)
    })
}

fn globals(code: &str) -> impl Iterator<Item = &str> {
    code.split('@').skip(1).filter_map(|rest| rest.split([' ', ',', '(', ')', '\n']).next())
}
