//! What a program's exit status says about its run. A shell reports an end by signal as 128 plus its number.

const SIGNALS: [(i32, &str); 8] = [
    (132, "SIGILL"),
    (133, "SIGTRAP"),
    (134, "SIGABRT"),
    (135, "SIGBUS"),
    (136, "SIGFPE"),
    (137, "SIGKILL"),
    (139, "SIGSEGV"),
    (141, "SIGPIPE"),
];
/// SIGHUP, SIGINT, SIGQUIT and SIGTERM, with which programs are ended on purpose.
pub const ASKED_TO_END: [i32; 4] = [129, 130, 131, 143];

/// The start of a sentence, if the status is that of a failure.
pub fn failure(status: i32) -> Option<String> {
    let signal = SIGNALS.iter().find(|(known, _)| *known == status);
    let signal = signal.map(|(_, name)| format!(" ({name})")).unwrap_or_default();
    (status != 0 && !ASKED_TO_END.contains(&status))
        .then(|| format!("The program failed with exit status {status}{signal}"))
}
