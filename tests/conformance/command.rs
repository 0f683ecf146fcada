//! `vkcuda check` itself.

use std::process::Command;

fn check(arguments: &str) -> (Option<i32>, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_vkcuda"));
    let output = command.args(["check", "--backend", "cpu"]).args(arguments.split(' ')).output().unwrap();
    (output.status.code(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[test]
fn refused_cases_are_counted_apart() {
    let (status, said) = check("--seed 4 --cases 30 --validate");
    assert!(status == Some(0) && said.contains("CubeArray") && said.contains("30 exact, 0 failed and "), "{said}");
    assert!(!said.contains("30 exact, 0 failed and 0 refused"), "{said}");
}

#[test]
fn options_that_would_check_nothing_or_at_random_are_refused() {
    for (arguments, named) in [("--cases 0", "--cases"), ("--case 7", "--seed")] {
        let (status, said) = check(arguments);
        assert!(status == Some(2) && said.contains(named), "{said}");
    }
}
