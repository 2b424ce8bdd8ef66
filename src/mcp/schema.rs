//! Turns [`Tool`] into the list that a client asks for.

use schemars::Schema;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use serde_json::{Value, json};

use super::tools::Tool;

pub(super) fn descriptions() -> serde_json::Result<Vec<rmcp::model::Tool>> {
    let settings = SchemaSettings::draft2020_12()
        .with(|settings| settings.inline_subschemas = true)
        .with_transform(RecursiveTransform(simplify));
    let schema = settings.into_generator().into_root_schema_for::<Tool>().to_value();
    let describe = |tool: &Value| {
        let name = &tool["properties"]["name"]["const"];
        let input = &tool["properties"]["arguments"];
        serde_json::from_value(json!({ "name": name, "description": tool["description"], "inputSchema": input }))
    };
    schema["oneOf"].as_array().into_iter().flatten().map(describe).collect()
}

/// Some models' APIs refuse a list of types, or a format such as `uint32`. An argument that may be left out
/// does not have to be described as nullable too.
fn simplify(schema: &mut Schema) {
    schema.remove("format");
    if let Some(kind) = schema.get_mut("type")
        && let Some(first) = kind.get(0)
    {
        *kind = first.clone();
    }
    if let Some(Value::Array(choices)) = schema.get_mut("enum") {
        choices.retain(|choice| !choice.is_null());
    }
}
