//! Writes a form's entries as `multipart/form-data`, byte for byte as the browser does.

use encoding_rs::{Encoding, UTF_8};
use serde::Deserialize;

/// What the page-side script says of a form.
#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Form {
    pub url: String,
    /// Whether the form navigates the frame that it is in.
    pub own_frame: bool,
    /// The labels of character encodings, of which the first known one is used.
    charsets: String,
    entries: Vec<Entry>,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
struct Entry {
    name: String,
    text: String,
    file: Option<File>,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct File {
    name: String,
    r#type: String,
    size: usize,
    /// Whether its bytes are among the report's contents.
    is_read: bool,
}

pub(super) struct Written {
    pub bytes: Vec<u8>,
    /// Whether a file's content is left out.
    pub lacks_file: bool,
}

impl Form {
    /// `contents` has the bytes of the files that were read, one after another.
    pub(super) fn write(&self, boundary: &str, mut contents: &[u8]) -> Written {
        let mut labels = self.charsets.split([' ', ',']);
        let encoding = labels
            .find_map(|label| Encoding::for_label(label.as_bytes()))
            .unwrap_or(UTF_8);
        let mut bytes = Vec::with_capacity(contents.len());
        let mut lacks_file = false;
        for entry in &self.entries {
            bytes.extend(format!("--{boundary}\r\nContent-Disposition: form-data; name=").bytes());
            write_quoted(&encoding.encode(&with_crlf(&entry.name)).0, &mut bytes);
            if let Some(file) = &entry.file {
                bytes.extend(b"; filename=");
                write_quoted(&encoding.encode(&file.name).0, &mut bytes);
                let mime_type = if file.r#type.is_empty() {
                    "application/octet-stream"
                } else {
                    &file.r#type
                };
                bytes.extend(format!("\r\nContent-Type: {mime_type}\r\n\r\n").bytes());
                if !file.is_read {
                    lacks_file = true;
                } else if let Some(content) = contents.split_off(..file.size) {
                    bytes.extend_from_slice(content);
                } else {
                    // Reading failed within this file, so what is left belongs to no later one.
                    contents = &[];
                    lacks_file = true;
                }
            } else {
                bytes.extend(b"\r\n\r\n");
                bytes.extend_from_slice(&encoding.encode(&with_crlf(&entry.text)).0);
            }
            bytes.extend(b"\r\n");
        }
        bytes.extend(format!("--{boundary}--\r\n").bytes());
        Written { bytes, lacks_file }
    }
}

fn with_crlf(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n").replace('\n', "\r\n")
}

fn write_quoted(text: &[u8], out: &mut Vec<u8>) {
    out.push(b'"');
    for &byte in text {
        match byte {
            b'\n' | b'\r' | b'"' => out.extend(percent_encoding::percent_encode_byte(byte).bytes()),
            _ => out.push(byte),
        }
    }
    out.push(b'"');
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_file_that_was_not_read_to_its_end_is_left_out_with_those_after_it() {
        let file = |name, size| json!({ "name": name, "file": { "name": name, "size": size, "isRead": true } });
        let entries = json!([file("a", 2), file("b", 9), file("c", 1), { "name": "note", "text": "kept" }]);
        let form: Form = serde_json::from_value(json!({ "entries": entries })).unwrap();

        let written = form.write("X", b"AABBB");

        let text = String::from_utf8(written.bytes).unwrap();
        assert!(written.lacks_file);
        assert!(
            text.contains("\r\n\r\nAA\r\n") && text.contains("\r\n\r\nkept\r\n") && !text.contains('B'),
            "{text}"
        );
    }
}
