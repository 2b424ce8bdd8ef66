//! The JSON Schema of a flow, from the descriptors that read one.

use prost_reflect::{FieldDescriptor, Kind, MessageDescriptor};
use serde_json::{Map, Value, json};

pub(crate) fn schema() -> String {
    let mut definitions = Map::new();
    let mut root = reference(proto::json::descriptor::<proto::v1::Flow>(), &mut definitions);
    root["$schema"] = "https://json-schema.org/draft/2020-12/schema".into();
    root["$defs"] = definitions.into();
    format!("{root:#}\n")
}

fn reference(message: MessageDescriptor, definitions: &mut Map<String, Value>) -> Value {
    let name = message.full_name().trim_start_matches("wiremirror.v1.");
    if name == "google.protobuf.Duration" {
        return json!({ "type": "string", "pattern": r"^\d+(\.\d+)?s$" });
    }
    if !definitions.contains_key(name) {
        definitions.insert(name.into(), Value::Null);
        let properties: Map<_, _> = message
            .fields()
            .map(|field| (field.json_name().into(), property(&field, definitions)))
            .collect();
        definitions[name] = json!({ "type": "object", "properties": properties, "additionalProperties": false });
    }
    json!({ "$ref": format!("#/$defs/{name}") })
}

fn property(field: &FieldDescriptor, definitions: &mut Map<String, Value>) -> Value {
    let one = match field.kind() {
        Kind::Message(entry) if field.is_map() => {
            json!({ "type": "object", "additionalProperties": property(&entry.map_entry_value_field(), definitions) })
        }
        Kind::Message(message) => reference(message, definitions),
        Kind::Enum(names) => json!({ "enum": names.values().map(|value| value.name().to_owned()).collect::<Vec<_>>() }),
        Kind::String | Kind::Bytes => json!({ "type": "string" }),
        Kind::Bool => json!({ "type": "boolean" }),
        _ => json!({ "type": "number" }),
    };
    if field.is_list() {
        json!({ "type": "array", "items": one })
    } else {
        one
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_published_one_is_current() {
        assert!(
            super::schema() == include_str!("../../docs/flow.schema.json"),
            "run `wiremirror run --schema`"
        );
    }
}
