//! A flow's `${NAME}`s, and keeping the secret ones out of its output.

use std::collections::HashMap;

use anyhow::Context;
use proto::v1;
use serde_json::Value;
use traffic::redact::{self, MARK, Secrets};

use super::template::{self, Filling};
use super::totp;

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

/// The names whose values are known before the flow runs.
#[derive(Default)]
pub(crate) struct Variables {
    plain: HashMap<String, String>,
    /// Those from the environment that the flow uses.
    secret: HashMap<String, String>,
    /// The users of the flow's logins, as they are written.
    users: Vec<String>,
}

impl Variables {
    /// The plain variables are those that are `given`, and then the flow's own.
    pub(super) fn of(flow: &v1::Flow, given: &[(String, String)]) -> anyhow::Result<Self> {
        let mut plain: HashMap<String, String> = given.iter().cloned().collect();
        for (name, written) in &flow.variables {
            if !plain.contains_key(name) {
                let value = template::fill_text(written, &mut |name| from_environment(name).map(Filling::Written));
                plain.insert(name.clone(), value.with_context(|| format!("variables.{name}"))?);
            }
        }
        let mut users: Vec<String> = flow.login.iter().map(|login| login.user.clone()).collect();
        users.extend(flow.http_logins.iter().map(|login| login.username.clone()));
        let secret = HashMap::new();
        Ok(Self { plain, secret, users })
    }

    pub(super) fn get(&self, name: &str) -> Option<&String> {
        self.plain.get(name).or_else(|| self.secret.get(name))
    }

    /// Like `get`, but takes an unknown name from the environment, as a secret.
    pub(super) fn require(&mut self, name: &str, hidden: &mut Hidden) -> anyhow::Result<String> {
        if let Some(value) = self.get(name) {
            return Ok(value.clone());
        }
        let value = from_environment(name)?;
        hidden.in_errors.add(value.as_bytes());
        if self.is_credential(name, &value) {
            hidden.in_data.add(value.as_bytes());
        }
        self.secret.insert(name.to_owned(), value.clone());
        Ok(value)
    }

    /// Hides the passwords and the key of a flow whose variables have been filled in.
    pub(super) fn hide_logins(&self, flow: &v1::Flow, hidden: &mut Hidden) {
        let mut credentials: Vec<String> = flow.http_logins.iter().map(|login| login.password.clone()).collect();
        if let Some(login) = &flow.login {
            credentials.extend([login.password.clone(), login.totp_secret.clone()]);
            credentials.extend(totp::key_in_uri(&login.totp_secret));
        }
        for credential in credentials {
            hidden.in_errors.add(credential.as_bytes());
            if !self.plain.values().any(|value| *value == credential) {
                hidden.in_data.add(credential.as_bytes());
            }
        }
    }

    /// Whether a value from the environment is a credential: by its name or by its looks.
    fn is_credential(&self, name: &str, value: &str) -> bool {
        let upper_case = name.to_ascii_uppercase();
        let is_user = self.users.contains(&format!("${{{name}}}"))
            || ["USER", "USERNAME", "EMAIL"]
                .iter()
                .any(|ending| upper_case.ends_with(ending));
        let is_named_so = redact::is_credential(name.as_bytes()) || upper_case.ends_with("_KEY");
        is_named_so || (!is_user && redact::could_be_credential(value))
    }
}

fn from_environment(name: &str) -> anyhow::Result<String> {
    std::env::var(name).ok().with_context(|| format!("${name} is not set"))
}
