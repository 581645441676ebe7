fn main() -> std::process::ExitCode {
    unspool_recorder::main()
}
