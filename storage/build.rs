fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=proto/wiremirror/v1/record.proto");
    let files = protox::compile(["wiremirror/v1/record.proto"], ["proto"])?;
    prost_build::Config::new()
        .enable_type_names()
        .type_attribute("Totals", "#[derive(serde::Serialize, serde::Deserialize)] #[serde(default)]")
        .enum_attribute("Event.kind", "#[allow(clippy::large_enum_variant)]")
        .compile_fds(files)?;
    Ok(())
}
