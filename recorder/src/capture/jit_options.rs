//! The options with which node and the JVM name their code.

pub const NODE_NAMES: &str = "--perf-basic-prof";
/// Without this, all functions that are not compiled yet share one name.
pub const NODE_FRAMES: &str = "--interpreted-frames-native-stack";
/// JVMs before version 17 would refuse to start without the first.
pub const JVM: &str = "-XX:+IgnoreUnrecognizedVMOptions -XX:+PreserveFramePointer -XX:+UnlockDiagnosticVMOptions \
                       -XX:+DumpPerfMapAtExit";

/// All that make node, and a JVM, write a perf map or a jitdump.
pub const NODE_ASKS: &[&str] = &[NODE_NAMES, "--perf-basic-prof-only-functions", "--perf-prof"];
pub const JVM_ASKS: &[&str] = &["-XX:+DumpPerfMapAtExit"];

/// Whether a process has such an option beside those that `--jit` gave it.
pub fn has_asked_for_names(pid: u32) -> bool {
    let read = |name| std::fs::read(format!("/proc/{pid}/{name}")).unwrap_or_default();
    let [arguments, variables] =
        ["cmdline", "environ"].map(|it| String::from_utf8_lossy(&read(it)).into_owned());
    let variables = variables.replacen(&format!("={NODE_NAMES} {NODE_FRAMES}"), "", 1).replacen(JVM, "", 1);
    [arguments, variables].iter().any(|text| has_any(text, NODE_ASKS) || has_any(text, JVM_ASKS))
}

/// `text` can be a whole command line. Node takes `_` for `-`.
pub fn has_any(text: &str, options: &[&str]) -> bool {
    text.replace('_', "-").split([' ', '\t', '\n', '\0', '=', '"', '\'']).any(|word| options.contains(&word))
}
