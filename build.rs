use std::path::PathBuf;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=proto");
    let files = std::fs::read_dir("proto/wiremirror/v1")?.map(|file| Ok(file?.path()));
    let mut files = files.collect::<std::io::Result<Vec<_>>>()?;
    files.sort();
    let mut compiler = protox::Compiler::new(["proto"])?;
    compiler.include_imports(true).include_source_info(true).open_files(files)?;
    std::fs::write(
        PathBuf::from(std::env::var("OUT_DIR")?).join("descriptors.bin"),
        compiler.encode_file_descriptor_set(),
    )?;

    let descriptors = compiler.file_descriptor_set();
    let mut config = tonic_prost_build::Config::new();
    config.enable_type_names().bytes(["."]);
    // The storage crate has generated these already.
    for file in descriptors.file.iter().filter(|file| file.name().ends_with("record.proto")) {
        for name in file.message_type.iter().map(|m| m.name()).chain(file.enum_type.iter().map(|e| e.name())) {
            config.extern_path(format!(".wiremirror.v1.{name}"), format!("::wiremirror_storage::model::{name}"));
        }
    }
    tonic_prost_build::configure().build_transport(false).compile_fds_with_config(descriptors, config)?;
    Ok(())
}
