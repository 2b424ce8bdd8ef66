//! A flow's `${NAME}`s, and keeping the secret ones out of its output.

use std::collections::HashMap;
use std::sync::LazyLock;

use anyhow::Context;
use proto::{dynamic, v1};
use regex::{Captures, Regex};
use serde_json::Value;
use traffic::redact::{self, MARK, Secrets};

static REFERENCE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\$\$\{|\$\{(\w+)\}").expect("the pattern is valid"));

#[derive(Default)]
pub(crate) struct Hidden {
    /// The values that came from the environment, except through a plain variable. None of them shows in an error.
    pub in_errors: Secrets,
    /// The credentials among them. A user name such as `admin` does not count, since pages are full of it.
    pub in_data: Secrets,
}

/// What [`Hidden::withhold`] did to a value.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Withheld {
    Nothing,
    /// Each text that was replaced was a credential and nothing else.
    Credential,
    /// A text held a credential among other data, which is lost with it.
    Data,
}

impl Hidden {
    /// A secret that went into a password field is a credential, however ordinary it looks.
    pub(crate) fn note_password(&mut self, text: &str) {
        if self.in_errors.appear_in(text.as_bytes()) {
            self.in_data.add(text.as_bytes());
        }
    }

    /// Replaces each text that holds a credential as a whole, so that no altered text passes for the page's.
    pub(crate) fn withhold(&self, value: &mut Value) -> Withheld {
        let most = |all: &mut dyn Iterator<Item = &mut Value>| all.map(|one| self.withhold(one)).max();
        let text = match value {
            Value::Object(fields) if fields.keys().any(|key| self.in_data.appear_in(key.as_bytes())) => {
                value.to_string()
            }
            Value::Object(fields) => return most(&mut fields.values_mut()).unwrap_or(Withheld::Nothing),
            Value::Array(items) => return most(&mut items.iter_mut()).unwrap_or(Withheld::Nothing),
            Value::String(text) => text.clone(),
            Value::Number(number) => number.to_string(),
            Value::Null | Value::Bool(_) => return Withheld::Nothing,
        };
        let hidden = self.in_data.hide_text(&text);
        if hidden == text {
            return Withheld::Nothing;
        }
        *value = MARK.into();
        if hidden == MARK {
            Withheld::Credential
        } else {
            Withheld::Data
        }
    }
}

/// Fills in each `${NAME}` from `given`, the flow's own variables or the environment, in that order.
pub(crate) fn expand(mut flow: v1::Flow, given: &[(String, String)], hidden: &mut Hidden) -> anyhow::Result<v1::Flow> {
    let rules = flow.rules.take();
    let mut plain: HashMap<String, String> = given.iter().cloned().collect();
    flow.variables.retain(|name, _| !plain.contains_key(name));
    for (name, written) in std::mem::take(&mut flow.variables) {
        let value = fill(&written, &mut from_environment).with_context(|| format!("variables.{name}"))?;
        plain.insert(name, value);
    }
    let mut secret = HashMap::new();
    let mut look_up = |name: &str| match plain.get(name) {
        Some(value) => Ok(value.clone()),
        None => from_environment(name).inspect(|value| {
            hidden.in_errors.add(value.as_bytes());
            secret.insert(name.to_owned(), value.clone());
        }),
    };
    let mut value = serde_json::from_str(&proto::json::to_string(&flow))?;
    let mut failure = Ok(());
    each_text(&mut value, &mut |text| match fill(text, &mut look_up) {
        Ok(filled) => *text = filled,
        Err(error) => failure = Err(error),
    });
    failure?;
    for (name, value) in &secret {
        if is_credential(&flow, name, value) {
            hidden.in_data.add(value.as_bytes());
        }
    }
    let expanded = v1::Flow {
        rules,
        ..dynamic::parse_as(&value.to_string())?
    };
    for credential in expanded
        .login
        .iter()
        .flat_map(|login| [&login.password, &login.totp_secret])
    {
        hidden.in_errors.add(credential.as_bytes());
        if !plain.values().any(|value| value == credential) {
            hidden.in_data.add(credential.as_bytes());
        }
    }
    Ok(expanded)
}

fn each_text(value: &mut Value, visit: &mut dyn FnMut(&mut String)) {
    match value {
        Value::String(text) => visit(text),
        Value::Array(items) => items.iter_mut().for_each(|item| each_text(item, visit)),
        Value::Object(fields) => fields.values_mut().for_each(|field| each_text(field, visit)),
        _ => {}
    }
}

fn from_environment(name: &str) -> anyhow::Result<String> {
    std::env::var(name).ok().with_context(|| format!("${name} is not set"))
}

fn fill(text: &str, look_up: &mut dyn FnMut(&str) -> anyhow::Result<String>) -> anyhow::Result<String> {
    let mut failure = Ok(());
    let filled = REFERENCE.replace_all(text, |found: &Captures| match found.get(1) {
        None => "${".to_owned(),
        Some(name) => look_up(name.as_str()).unwrap_or_else(|error| {
            failure = Err(error);
            String::new()
        }),
    });
    failure.map(|()| filled.into_owned())
}

/// Whether a value from the environment is a credential: by its name or by its looks.
fn is_credential(flow: &v1::Flow, name: &str, value: &str) -> bool {
    let reference = format!("${{{name}}}");
    let upper_case = name.to_ascii_uppercase();
    let is_user = flow.login.as_ref().is_some_and(|login| login.user == reference)
        || ["USER", "USERNAME", "EMAIL"]
            .iter()
            .any(|ending| upper_case.ends_with(ending));
    let is_named_so = redact::is_credential(name.as_bytes()) || upper_case.ends_with("_KEY");
    is_named_so || (!is_user && redact::could_be_credential(value))
}
