fn main() -> std::process::ExitCode {
    wiremirror::main()
}
