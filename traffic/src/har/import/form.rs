//! Rebuilds a request's body from `postData.params`, for tools that write no text.

use std::collections::HashMap;

use proto::model::{Body, Exchange, Side};

use super::described::{Described, transcoded};
use super::schema::Param;

const REBUILT: &str = "rebuilt from the HAR's list of form fields";
/// For a multipart form whose type names none.
const BOUNDARY: &str = "wiremirror-rebuilt-form";

/// Adds a boundary to the request's Content-Type if that lacks one.
pub(super) fn rebuild(params: &[Param], exchange: &mut Exchange) -> Described {
    let mut headers = exchange
        .headers_mut(Side::Request)
        .into_iter()
        .flat_map(|headers| &mut headers.entries);
    let mut no_type = String::new();
    let content_type = headers
        .find(|header| header.is("content-type"))
        .map_or(&mut no_type, |header| &mut header.value);
    let essence = content_type
        .split(';')
        .next()
        .unwrap_or_default()
        .trim()
        .to_ascii_lowercase();
    if essence.starts_with("multipart/") {
        if boundary(content_type).is_none() {
            *content_type += &format!("; boundary={BOUNDARY}");
        }
        return multipart(params, boundary(content_type).unwrap_or_default());
    }
    let text = if essence.ends_with("json") {
        json(params)
    } else {
        urlencoded(params)
    };
    (transcoded(REBUILT, text.len()), text.into_bytes())
}

fn boundary(content_type: &str) -> Option<&str> {
    let mut parameters = content_type
        .split(';')
        .filter_map(|parameter| parameter.split_once('='));
    let (_, value) = parameters.find(|(name, _)| name.trim().eq_ignore_ascii_case("boundary"))?;
    Some(value.trim().trim_matches('"'))
}

fn urlencoded(params: &[Param]) -> String {
    let pairs = params.iter().flat_map(|param| {
        param
            .value
            .texts()
            .into_iter()
            .map(|value| format!("{}={value}", &*param.name))
    });
    let as_listed = pairs.collect::<Vec<_>>();
    if is_still_encoded(&as_listed) {
        return as_listed.join("&");
    }
    let mut form = url::form_urlencoded::Serializer::new(String::new());
    for param in params {
        for value in param.value.texts() {
            form.append_pair(&param.name, &value);
        }
    }
    form.finish()
}

/// Some tools list the fields as they were sent. That shows in an escape such as `%40`, with no character
/// beside it that a form would have escaped.
fn is_still_encoded(pairs: &[String]) -> bool {
    let is_safe = |c: char| c.is_ascii_alphanumeric() || "%+-._*~".contains(c);
    let has_escape = |pair: &String| percent_encoding::percent_decode_str(pair).ne(pair.bytes());
    pairs.iter().any(has_escape) && pairs.iter().all(|pair| pair.replacen('=', "", 1).chars().all(is_safe))
}

/// chrome-har lists the members of a JSON object, with one entry for each item of a list. A list
/// of one item therefore comes back as that item.
fn json(params: &[Param]) -> String {
    let mut names = Vec::new();
    let mut values: HashMap<&str, Vec<&str>> = HashMap::new();
    for param in params {
        let earlier = values.entry(&param.name).or_default();
        if earlier.is_empty() {
            names.push(&*param.name);
        }
        earlier.push(param.value.source());
    }
    let value_of = |name: &str| match &values[name][..] {
        [only] => (*only).to_owned(),
        items => format!("[{}]", items.join(",")),
    };
    // The members of a body that is itself a list are named by their places.
    if names.iter().enumerate().all(|(place, name)| place.to_string() == *name) {
        return format!("[{}]", names.into_iter().map(value_of).collect::<Vec<_>>().join(","));
    }
    let members = names
        .into_iter()
        .map(|name| format!("{}:{}", serde_json::Value::from(name), value_of(name)));
    format!("{{{}}}", members.collect::<Vec<_>>().join(","))
}

fn multipart(params: &[Param], boundary: &str) -> Described {
    // Browsers escape names in this way.
    let quoted = |name: &str| {
        format!(
            "\"{}\"",
            name.replace('"', "%22").replace('\r', "%0D").replace('\n', "%0A")
        )
    };
    let mut text = String::new();
    let mut lacks_a_file = false;
    for param in params {
        text += &format!(
            "--{boundary}\r\nContent-Disposition: form-data; name={}",
            quoted(&param.name)
        );
        if !param.file_name.is_empty() {
            text += &format!("; filename={}", quoted(&param.file_name));
        }
        if !param.content_type.is_empty() {
            text += &format!("\r\nContent-Type: {}", param.content_type.replace(['\r', '\n'], ""));
        }
        let value = param.value.text();
        // Chrome lists a file as "(binary)".
        lacks_a_file |= (value.is_empty() && !param.file_name.is_empty()) || value == "(binary)";
        text += &format!("\r\n\r\n{value}\r\n");
    }
    text += &format!("--{boundary}--\r\n");
    let body = if lacks_a_file {
        Body::cut(
            text.len() as u64,
            format!("{REBUILT}, which lacks the bytes of its files"),
        )
    } else {
        transcoded(REBUILT, text.len())
    };
    (body, text.into_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fields_are_encoded_once() {
        for (value, expected) in [
            ("a@b.test", "a%40b.test"),
            ("a%40b.test", "a%40b.test"),
            ("50% off", "50%25+off"),
        ] {
            let params: Vec<Param> =
                serde_json::from_str(&format!(r#"[{{"name": "to", "value": "{value}"}}]"#)).unwrap();
            assert_eq!(urlencoded(&params), format!("to={expected}"));
        }
    }
}
