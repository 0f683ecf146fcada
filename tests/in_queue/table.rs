//! Reads `hazards.txt`, for these tests and for those of the real NVRTC and hipRTC.

/// Each source, after a word that its refusal has. `reads_code` is whether the back end can tell what a kernel writes.
pub fn hazards(reads_code: bool) -> impl Iterator<Item = (Option<&'static str>, String)> {
    include_str!("hazards.txt").lines().filter(|line| !line.starts_with('#')).map(move |line| {
        let (word, source) = line.split_once(" | ").unwrap();
        let word = match word {
            "read" if !reads_code => Some("variable"),
            "none" | "read" => None,
            word => Some(word),
        };
        (word, source.replace("\\n", "\n"))
    })
}
