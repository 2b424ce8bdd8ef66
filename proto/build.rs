//! Compiles the contract with `protox`, so that no `protoc` is needed.

use std::error::Error;
use std::fs;
use std::path::{Path, PathBuf};

const RECORD: &str = "wiremirror/v1/record.proto";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=wiremirror");
    let out = PathBuf::from(std::env::var("OUT_DIR")?);
    compile_model(&out.join("model"))?;
    compile_services(&out)
}

/// The recorded messages get a module of their own, and keep their bytes in plain vectors.
fn compile_model(out: &Path) -> Result<(), Box<dyn Error>> {
    fs::create_dir_all(out)?;
    tonic_prost_build::Config::new()
        .out_dir(out)
        .enable_type_names()
        .type_attribute(
            "Totals",
            "#[derive(serde::Serialize, serde::Deserialize)] #[serde(default)]",
        )
        .enum_attribute("Event.kind", "#[allow(clippy::large_enum_variant)]")
        .compile_fds(protox::compile([RECORD], ["."])?)?;
    Ok(())
}

fn compile_services(out: &Path) -> Result<(), Box<dyn Error>> {
    let mut files = Vec::new();
    for file in fs::read_dir("wiremirror/v1")? {
        files.push(file?.path());
    }
    files.sort();
    let mut compiler = protox::Compiler::new(["."])?;
    compiler
        .include_imports(true)
        .include_source_info(true)
        .open_files(files)?;
    fs::write(out.join("descriptors.bin"), compiler.encode_file_descriptor_set())?;

    let descriptors = compiler.file_descriptor_set();
    let mut config = tonic_prost_build::Config::new();
    config.enable_type_names().bytes(["."]);
    // The page script takes and gives points.
    let derive_serde = "#[derive(serde::Serialize, serde::Deserialize)]";
    config.type_attribute(".wiremirror.v1.NodeQuery.Point", derive_serde);
    for file in descriptors.file.iter().filter(|file| file.name() == RECORD) {
        let messages = file.message_type.iter().map(|message| message.name());
        for name in messages.chain(file.enum_type.iter().map(|listed| listed.name())) {
            config.extern_path(format!(".wiremirror.v1.{name}"), format!("crate::model::{name}"));
        }
    }
    tonic_prost_build::configure()
        .build_transport(false)
        .compile_fds_with_config(descriptors, config)?;
    Ok(())
}
