//! The formats of a state file: Playwright's storage state, a JSON list of cookies, and Netscape's cookies.txt.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::{Context, anyhow, bail, ensure};
use proto::v1::{self, state};
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};

use super::cookies;
use crate::cli::files;

/// The daemon takes no larger request.
pub(super) const LARGEST: usize = 64 << 20;
const ORIGIN_KEYS: [&str; 4] = ["origin", "localStorage", "indexedDB", "opfs"];

/// Stored values stay text, which keeps the order of their keys and any depth.
type Fields<'a> = BTreeMap<String, &'a RawValue>;

#[derive(Default)]
pub(super) struct Parsed {
    pub state: v1::State,
    /// What the file has that cannot be loaded.
    pub left_out: Vec<String>,
}

/// The state's origins must be text, as `StateRequest.as_text` gives them.
pub(super) fn write(state: &v1::State) -> anyhow::Result<String> {
    let rest = v1::State {
        cookies: state.cookies.clone(),
        device_bound_sessions: state.device_bound_sessions.clone(),
        omitted: state.omitted.clone(),
        ..Default::default()
    };
    let rest = proto::json::to_string(&rest);
    let entries = state.origins.iter().map(|origin| serde_json::from_str(&origin.json));
    let origins = to_raw_value(&entries.collect::<Result<Vec<&RawValue>, _>>()?)?;
    let no_cookies = to_raw_value(&json!([]))?;
    let mut fields: Fields = serde_json::from_str(&rest)?;
    fields.entry("cookies".into()).or_insert(&no_cookies);
    fields.insert("origins".into(), &origins);
    Ok(serde_json::to_string(&fields)? + "\n")
}

pub(super) fn read(path: &Path) -> anyhow::Result<Parsed> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)?
        .take(LARGEST as u64 + 1)
        .read_to_end(&mut bytes)?;
    ensure!(bytes.len() <= LARGEST, "it is over 64 MiB");
    parse(&files::decode(&bytes)?)
}

fn parse(text: &str) -> anyhow::Result<Parsed> {
    let mut parsed = Parsed::default();
    match text.trim_start().chars().next() {
        None => bail!("it is empty"),
        Some('{') => parsed = parse_storage_state(text)?,
        Some('[') => parsed.state.cookies = cookies::from_json(&serde_json::from_str(text)?)?,
        Some(_) => parsed.state.cookies = cookies::from_netscape(text)?,
    }
    let now = SystemTime::now().duration_since(UNIX_EPOCH)?.as_secs_f64();
    let has_expired = |cookie: &&state::Cookie| cookie.expires.is_some_and(|time| (0.0..now).contains(&time));
    let expired: Vec<_> = parsed.state.cookies.iter().filter(has_expired).collect();
    if let Some(first) = expired.first() {
        let count = expired.len();
        let example = format!("{:?} for {:?}", first.name(), first.domain);
        parsed
            .left_out
            .push(format!("expired cookies ({count}), such as {example}"));
    }
    Ok(parsed)
}

fn parse_storage_state(text: &str) -> anyhow::Result<Parsed> {
    let fields: Fields = serde_json::from_str(text)?;
    ensure!(
        fields.is_empty() || fields.contains_key("cookies") || fields.contains_key("origins"),
        "it has neither `cookies` nor `origins`"
    );
    let mut parsed = Parsed::default();
    for (key, raw) in fields {
        if is_empty(raw) {
            continue;
        }
        match key.as_str() {
            "cookies" => parsed.state.cookies = cookies::from_json(&serde_json::from_str(raw.get())?)?,
            "origins" => {
                // The parser's own message would quote what it found.
                let entries: Vec<&RawValue> =
                    serde_json::from_str(raw.get()).map_err(|_| anyhow!("`origins` is not a list"))?;
                for (index, entry) in entries.into_iter().enumerate() {
                    let origin = parse_origin(entry, &mut parsed.left_out);
                    let origin =
                        origin.with_context(|| format!("origins[{index}] is not an object with an `origin`"))?;
                    parsed.state.origins.push(origin);
                }
            }
            "deviceBoundSessions" => {
                let sessions: Vec<Value> = serde_json::from_str(raw.get()).unwrap_or_default();
                parsed.state.device_bound_sessions = sessions.iter().filter_map(proto::json::from_value).collect();
            }
            "omitted" => parsed.left_out.push("what the file lists under `omitted`".into()),
            "credentials" => parsed.left_out.push("the passkeys under `credentials`".into()),
            _ => parsed.left_out.push(format!("the unknown key {key:?}")),
        }
    }
    Ok(parsed)
}

fn parse_origin(entry: &RawValue, left_out: &mut Vec<String>) -> Option<state::Origin> {
    let fields: Fields = serde_json::from_str(entry.get()).ok()?;
    let origin: String = serde_json::from_str(fields.get("origin")?.get()).ok()?;
    for (key, raw) in &fields {
        if !ORIGIN_KEYS.contains(&key.as_str()) && !is_empty(raw) {
            left_out.push(format!("the unknown key {key:?} of {origin}"));
        }
    }
    Some(state::Origin {
        origin,
        json: entry.get().to_owned(),
        ..Default::default()
    })
}

fn is_empty(raw: &RawValue) -> bool {
    raw.get() == "null" || serde_json::from_str::<[(); 0]>(raw.get()).is_ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cookies_of(text: &str) -> Value {
        let state = parse(text).unwrap().state;
        serde_json::from_str::<Value>(&proto::json::to_string(&state)).unwrap()["cookies"].take()
    }

    #[test]
    fn every_format_gives_the_same_cookies() {
        let expected = json!([
            {"name": "id", "value": "7", "domain": ".tea.test", "path": "/", "expires": 4e9, "httpOnly": true, "secure": true},
            {"name": "empty", "value": "", "domain": "tea.test", "path": "/a", "httpOnly": false, "secure": false},
        ]);
        let extension = r#"[
            {"name": "id", "value": "7", "domain": "tea.test", "hostOnly": false, "path": "/", "expirationDate": 4e9,
             "httpOnly": true, "secure": true, "sameSite": "unspecified", "session": false, "storeId": null, "id": 1},
            {"name": "empty", "value": "", "domain": ".tea.test", "hostOnly": true, "path": "/a", "expirationDate": null,
             "httpOnly": false, "secure": false, "sameSite": "no_restriction", "session": true, "partitionKey": null}]"#;
        let netscape = "# Netscape HTTP Cookie File\r\n\r\n#HttpOnly_tea.test\tTRUE\t/\ttrue\t4000000000\tid\t7\r\n\
            tea.test\tFALSE\t/a\tFALSE\t0\tempty\r\n";
        let old_mac = netscape.replace('\n', "");
        for text in [
            extension,
            netscape,
            &old_mac,
            &json!({ "cookies": expected }).to_string(),
        ] {
            assert_eq!(cookies_of(text), expected, "{text}");
        }
    }

    #[test]
    fn a_partition_is_a_site_or_an_object() {
        let cookies = cookies_of(
            r#"[{"name": "a", "value": "", "partitionKey": {"topLevelSite": "https://a.test", "hasCrossSiteAncestor": false}},
                {"name": "b", "value": "", "partitionKey": {"sourceOrigin": "https://b.test"}}]"#,
        );
        assert_eq!(cookies[0]["partitionKey"], "https://a.test");
        assert_eq!(cookies[0]["_crHasCrossSiteAncestor"], false);
        assert_eq!(cookies[1]["partitionKey"], "https://b.test");
    }

    #[test]
    fn what_is_left_out_is_told() {
        let text = r#"{"credentials": [{}], "cookies": [{"name": "old", "value": "", "domain": "a.test", "expires": 5}],
            "origins": [{"origin": "https://a.test", "opfs": [], "sessionStorage": [{}]}]}"#;
        assert_eq!(
            parse(text).unwrap().left_out,
            [
                "the passkeys under `credentials`",
                r#"the unknown key "sessionStorage" of https://a.test"#,
                r#"expired cookies (1), such as "old" for "a.test""#,
            ]
        );
    }

    #[test]
    fn an_error_names_the_place_and_not_the_value() {
        for (text, place) in [
            (
                r#"[{"name": "id", "value": ["secret"]}]"#,
                r#"cookies[0] ("id" for ""): its value"#,
            ),
            (r#"{"cookies": "secret"}"#, "not a list"),
            (r#"{"origins": ["secret"]}"#, "origins[0]"),
            ("# cookies\nid=secret", "line 2"),
            (r#"{"id": "secret"}"#, "neither"),
        ] {
            let message = format!("{:#}", parse(text).err().unwrap());
            assert!(message.contains(place) && !message.contains("secret"), "{message}");
        }
    }
}
