//! Any message of the contract as proto3 JSON, with 64-bit integers as numbers.

use std::sync::LazyLock;

use prost_reflect::{DescriptorPool, DynamicMessage, ReflectMessage, SerializeOptions};

pub const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));

pub static POOL: LazyLock<DescriptorPool> = LazyLock::new(|| {
    let sets = [DESCRIPTORS, tonic_health::pb::FILE_DESCRIPTOR_SET].concat();
    DescriptorPool::decode(&*sets).expect("the descriptors are built in")
});

pub fn descriptor<M: prost::Name>() -> prost_reflect::MessageDescriptor {
    POOL.get_message_by_name(&M::full_name())
        .expect("the message is part of the contract")
}

pub fn to_string<M: prost::Name>(message: &M) -> String {
    let message =
        DynamicMessage::decode(descriptor::<M>(), &*message.encode_to_vec()).expect("it has just been encoded");
    dynamic_to_string(&message).unwrap_or_else(|error| serde_json::json!({ "error": error.to_string() }).to_string())
}

/// `None` if the JSON is not such a message.
pub fn from_value<M: prost::Name + Default>(json: &serde_json::Value) -> Option<M> {
    DynamicMessage::deserialize(descriptor::<M>(), json)
        .ok()?
        .transcode_to()
        .ok()
}

pub fn dynamic_to_string(message: &DynamicMessage) -> serde_json::Result<String> {
    let options = SerializeOptions::new().stringify_64_bit_integers(false);
    if message.descriptor().full_name() == "wiremirror.v1.State" {
        let state = message.serialize_with_options(serde_json::value::Serializer, &options)?;
        return Ok(with_required_lists(state).to_string());
    }
    let mut serializer = serde_json::Serializer::new(Vec::new());
    message.serialize_with_options(&mut serializer, &options)?;
    Ok(String::from_utf8(serializer.into_inner()).expect("JSON is UTF-8"))
}

/// Playwright refuses an origin without `localStorage`, and proto3 JSON leaves an empty list out.
fn with_required_lists(mut state: serde_json::Value) -> serde_json::Value {
    let origins = state.get_mut("origins").and_then(serde_json::Value::as_array_mut);
    for origin in origins.into_iter().flatten() {
        if origin.get("localStorage").is_none() {
            origin["localStorage"] = serde_json::json!([]);
        }
    }
    state
}
