//! Reading a message from a file that a user wrote.

use std::path::Path;

use prost_reflect::DynamicMessage;

/// Reads the file as JSON if its name says so, and otherwise as YAML.
pub(super) fn read<M: prost::Name + Default>(path: &Path) -> anyhow::Result<M> {
    let text = std::fs::read_to_string(path)?;
    let descriptor = proto::json::descriptor::<M>();
    let text = text.trim_start_matches('\u{feff}');
    // JSON may be indented with tabs, which YAML forbids.
    let message = if path
        .extension()
        .is_some_and(|extension| extension.eq_ignore_ascii_case("json"))
    {
        let mut json = serde_json::Deserializer::from_str(text);
        DynamicMessage::deserialize(descriptor, &mut json).and_then(|message| json.end().map(|()| message))?
    } else {
        DynamicMessage::deserialize(descriptor, serde_yaml_ng::Deserializer::from_str(text))?
    };
    Ok(message.transcode_to()?)
}
