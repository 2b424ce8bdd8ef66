//! Known secret values, and keeping them out of what is printed.

use serde_json::Value;

use crate::redact::MARK;

#[derive(Clone, Default)]
pub struct Secrets(Vec<String>);

impl Secrets {
    /// Also in the forms that it takes in URLs, forms, JSON and HTML.
    pub fn add(&mut self, secret: &str) {
        let form: String = url::form_urlencoded::byte_serialize(secret.as_bytes()).collect();
        let component = form.replace('+', "%20");
        let unreserved = [("%21", "!"), ("%27", "'"), ("%28", "("), ("%29", ")"), ("%7E", "~")];
        let scripted = unreserved.iter().fold(component.clone(), |text, (code, plain)| text.replace(code, plain));
        let (json, html) = (Value::from(secret).to_string(), secret.replace('&', "&amp;"));
        let in_text = html.replace('<', "&lt;").replace('>', "&gt;");
        let in_attributes = [html.replace('"', "&quot;"), in_text.replace('"', "&quot;")];
        let forms = [secret.to_owned(), form, component, scripted, json[1..json.len() - 1].to_owned(), in_text];
        self.0.extend(forms.into_iter().chain(in_attributes).filter(|form| !form.is_empty()));
        // One secret may be part of another.
        self.0.sort_by(|a, b| b.len().cmp(&a.len()).then(a.cmp(b)));
        self.0.dedup();
    }

    pub fn hide(&self, text: &str) -> String {
        self.0.iter().fold(text.to_owned(), |text, secret| text.replace(secret, MARK))
    }

    pub fn hide_in(&self, value: &mut Value) {
        each_text(value, &mut |text| *text = self.hide(text));
    }
}

pub fn each_text(value: &mut Value, visit: &mut dyn FnMut(&mut String)) {
    match value {
        Value::String(text) => visit(text),
        Value::Array(items) => items.iter_mut().for_each(|item| each_text(item, visit)),
        Value::Object(fields) => fields.values_mut().for_each(|field| each_text(field, visit)),
        _ => {}
    }
}
