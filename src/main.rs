fn main() -> std::process::ExitCode {
    wiremirror::cli::main()
}
