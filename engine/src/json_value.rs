//! JSON as protobuf's `Value`, and back.

use chromium::DEEPEST_VALUE;
use prost_types::value::Kind;
use serde_json::Value as Json;

use crate::Error;

/// `depth` is the number of levels that are around it already.
pub(crate) fn from_json(json: Json, depth: usize) -> Result<prost_types::Value, Error> {
    if depth > DEEPEST_VALUE {
        return Err(Error::TooDeep(DEEPEST_VALUE));
    }
    let kind = match json {
        Json::Null => Kind::NullValue(0),
        Json::Bool(value) => Kind::BoolValue(value),
        Json::Number(number) => Kind::NumberValue(number.as_f64().unwrap_or_default()),
        Json::String(text) => Kind::StringValue(text),
        Json::Array(items) => Kind::ListValue(list_from_json(items, depth)?),
        Json::Object(fields) => Kind::StructValue(prost_types::Struct {
            fields: fields
                .into_iter()
                .map(|(key, item)| Ok((key, from_json(item, depth + 1)?)))
                .collect::<Result<_, Error>>()?,
        }),
    };
    Ok(kind.into())
}

pub(crate) fn list_from_json(items: Vec<Json>, depth: usize) -> Result<prost_types::ListValue, Error> {
    let values = items.into_iter().map(|item| from_json(item, depth + 1));
    Ok(prost_types::ListValue {
        values: values.collect::<Result<_, _>>()?,
    })
}

pub(crate) fn list_to_json(list: &prost_types::ListValue) -> Json {
    list.values.iter().map(to_json).collect()
}

fn to_json(value: &prost_types::Value) -> Json {
    match &value.kind {
        None | Some(Kind::NullValue(_)) => Json::Null,
        Some(Kind::BoolValue(value)) => (*value).into(),
        Some(Kind::NumberValue(number)) => (*number).into(),
        Some(Kind::StringValue(text)) => text.as_str().into(),
        Some(Kind::ListValue(list)) => list_to_json(list),
        Some(Kind::StructValue(object)) => object.fields.iter().map(|(key, item)| (key, to_json(item))).collect(),
    }
}
