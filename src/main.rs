fn main() -> std::process::ExitCode {
    errand::doors::cli::main()
}
