//! The README's program is an example, which is compiled and run like the others.

#[test]
fn the_readme_shows_the_hello_example() {
    let hello = include_str!("../examples/hello.rs");
    let (_heading, program) = hello.split_once("\n\n").unwrap();
    assert!(include_str!("../README.md").contains(program));
    assert!(hello.lines().count() <= 25);
}
