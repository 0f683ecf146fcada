//! Reads `probes.txt`. The library's own tests, which can reach the compilers without a GPU, use this too.

pub struct Probe {
    pub line: usize,
    pub on_cuda: bool,
    pub on_cpu: bool,
    #[allow(dead_code, reason = "only the tests against ROCm read it")]
    pub on_hip: bool,
    /// Has the kernel `probe(unsigned* outcome, float z)`. It sets the bit of each check that fails in the first word of
    /// the outcome, counting in the order of a thread's calls, and counts the checks in the second.
    pub source: String,
}

pub fn probes() -> Vec<Probe> {
    let lines = (1..).zip(include_str!("probes.txt").lines()).filter(|(_, it)| !it.is_empty() && !it.starts_with('#'));
    let probe = |(line, text): (usize, &str)| {
        let text = text.replace("\\n", "\n");
        let [verdict, before, body] = text.split('@').map(str::trim).collect::<Vec<_>>().try_into().unwrap();
        assert!(["runs", "not-hip", "refused", "only-cuda", "only-cpu"].contains(&verdict), "line {line}");
        let source = format!(
            "{before}
            extern \"C\" __global__ void probe(unsigned* outcome, float z) {{
                const int t = threadIdx.x;
                int checks = 0;
                const auto is = [&](bool holds) {{ atomicOr(outcome, !holds << checks++), atomicAdd(outcome + 1, 1); }};
                {body}
            }}"
        );
        Probe {
            line,
            on_cuda: matches!(verdict, "runs" | "not-hip" | "only-cuda"),
            on_cpu: matches!(verdict, "runs" | "not-hip" | "only-cpu"),
            on_hip: verdict == "runs",
            source,
        }
    };
    lines.map(probe).collect()
}

/// A folder that has only glm, so that the system's other headers stay out of reach.
pub fn folder_with_glm() -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    std::os::unix::fs::symlink("/usr/include/glm", folder.path().join("glm")).unwrap();
    folder
}
