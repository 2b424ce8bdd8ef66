//! A captured request as a curl command for a POSIX shell.

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use proto::model::{Body, Exchange, Header, Side, body, headers};
use url::{Position, Url};

/// Linux refuses an argument over 128 KiB, while `printf` is built into the shell.
const LONGEST_BODY_ARGUMENT: usize = 64 << 10;
const NOT_IN_REQUEST_LINE: &AsciiSet = &CONTROLS.add(b' ');

/// The command that repeats the request. Nothing captured can act on the shell, on curl's options or on a terminal.
pub fn command(exchange: &Exchange, request_body: &[u8]) -> String {
    let mut notes: Vec<_> = exchange.body(Side::Request).and_then(shortfall).into_iter().collect();
    let method = exchange.method();
    let mut has_body = exchange.body(Side::Request).is_some() || !request_body.is_empty();
    if method == "HEAD" && std::mem::take(&mut has_body) {
        notes.push("The body is left out: curl sends none with HEAD.".into());
    }
    let is_socket_url = exchange.url().starts_with("ws://") || exchange.url().starts_with("wss://");
    let url = if is_socket_url {
        exchange.url().replacen("ws", "http", 1)
    } else {
        exchange.url().to_owned()
    };
    // Over HTTP/2 a handshake is a CONNECT, which curl cannot send. The same socket opens with a GET.
    let opens_socket = opens_socket(exchange, is_socket_url);
    let method = if opens_socket { "GET" } else { method };
    let mut lines = vec![format!("curl --globoff --path-as-is --url {}", request_line_word(&url))];
    match (method, has_body) {
        ("HEAD", _) => lines.push("--head".into()),
        ("GET", false) | ("POST", true) | ("", _) => {}
        _ => lines.push(format!("--request {}", request_line_word(method))),
    }
    lines.extend(header_options(exchange, &url, &mut notes));
    if opens_socket {
        lines.extend(handshake_options(exchange));
    }
    let mut pipe = String::new();
    if has_body {
        if exchange.header(Side::Request, "content-type").is_none() {
            // Otherwise curl would declare a form.
            lines.push("--header 'Content-Type:'".into());
        }
        match printable(request_body).filter(|text| text.len() <= LONGEST_BODY_ARGUMENT) {
            Some(text) => lines.push(format!("--data-raw {}", quoted(text))),
            None => {
                pipe = format!("{} | ", printf(request_body));
                lines.push("--data-binary @-".into());
            }
        }
    }
    let comments: String = notes
        .iter()
        .map(|note| format!("# {}\n", note.replace(is_hidden, " ")))
        .collect();
    format!("{comments}{pipe}{}", lines.join(" \\\n  "))
}

fn opens_socket(exchange: &Exchange, is_socket_url: bool) -> bool {
    // Proxies write a handshake with an http: URL.
    let names_websocket = |name| {
        exchange
            .header(Side::Request, name)
            .is_some_and(|value| value.eq_ignore_ascii_case("websocket"))
    };
    let is_handshake = is_socket_url || names_websocket("upgrade") || names_websocket(":protocol");
    is_handshake && matches!(exchange.method(), "GET" | "CONNECT")
}

/// What RFC 6455 §4.1 requires beyond the recorded headers. Provisional ones and those of HTTP/2 lack some of it.
fn handshake_options(exchange: &Exchange) -> Vec<String> {
    let mut options = vec![
        "--http1.1".into(),
        "--no-buffer".into(),
        "--header 'Connection: Upgrade'".into(),
    ];
    // Any 16 bytes in base64 will do as a key.
    let required = [
        ("Upgrade", "websocket"),
        ("Sec-WebSocket-Version", "13"),
        ("Sec-WebSocket-Key", "d2lyZW1pcnJvciBjdXJsIQ=="),
    ];
    for (name, value) in required {
        if exchange.header(Side::Request, name).is_none() {
            options.push(format!("--header '{name}: {value}'"));
        }
    }
    options
}

fn shortfall(body: &Body) -> Option<String> {
    let state = match body.state() {
        body::State::Complete | body::State::Unspecified => return None,
        state => state.as_str_name().to_ascii_lowercase(),
    };
    // An interactive zsh has no comments by default, so the reason is quoted too.
    Some(format!("The recorded body is {state}: {}", quoted(&body.reason)))
}

fn header_options(exchange: &Exchange, url: &str, notes: &mut Vec<String>) -> Vec<String> {
    let from_wire = exchange
        .headers(Side::Request)
        .is_some_and(|headers| headers.state() == headers::State::Wire);
    let url = Url::parse(url).ok();
    let host = url.as_ref().map(|url| &url[Position::BeforeHost..Position::AfterPort]);
    let mut options = Vec::new();
    for header @ Header { name, value } in exchange.header_entries(Side::Request) {
        let implied = ["content-length", "connection", "accept-encoding"]
            .into_iter()
            .any(|name| header.is(name))
            || (header.is("host") && host.is_some_and(|host| host.eq_ignore_ascii_case(value)));
        if implied || name.starts_with(':') {
            continue;
        }
        // This covers a name that starts with @, which curl would take for a file.
        if http::HeaderName::try_from(name).is_err() || value.contains(['\0', '\r', '\n']) {
            notes.push(format!(
                "The header {} is left out: it is not valid in HTTP.",
                quoted(name)
            ));
            continue;
        }
        // To curl, a colon with nothing after it removes the header.
        let is_blank = value.trim_matches([' ', '\t', '\x0b', '\x0c']).is_empty();
        let line = if is_blank {
            format!("{name};")
        } else {
            format!("{name}: {value}")
        };
        let latin1 = line
            .chars()
            .map(|c| u8::try_from(c).ok().filter(|_| from_wire))
            .collect::<Option<Vec<u8>>>();
        options.push(format!(
            "--header {}",
            word(latin1.as_deref().unwrap_or(line.as_bytes()))
        ));
    }
    options.extend(
        exchange
            .header(Side::Request, "accept-encoding")
            .map(|_| "--compressed".into()),
    );
    options
}

fn request_line_word(text: &str) -> String {
    quoted(&utf8_percent_encode(text, NOT_IN_REQUEST_LINE).to_string())
}

/// One argument. `bytes` must hold no NUL or line feed, which command substitution would drop.
fn word(bytes: &[u8]) -> String {
    printable(bytes).map_or_else(|| format!("\"$({})\"", printf(bytes)), quoted)
}

fn printable(bytes: &[u8]) -> Option<&str> {
    str::from_utf8(bytes).ok().filter(|text| !text.contains(is_hidden))
}

/// Control characters, and those that break or reorder the line on a screen.
fn is_hidden(c: char) -> bool {
    c.is_control() || matches!(c, '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

fn printf(bytes: &[u8]) -> String {
    let mut format = String::new();
    for &byte in bytes {
        match byte {
            b'\n' => format.push_str(r"\n"),
            b'\r' => format.push_str(r"\r"),
            b'\\' => format.push_str(r"\\"),
            b'%' => format.push_str("%%"),
            // It would be taken for an option.
            b'-' if format.is_empty() => format.push_str(r"\055"),
            b' '..=b'~' if byte != b'\'' => format.push(byte.into()),
            _ => format.extend(
                ['\\']
                    .into_iter()
                    .chain([6, 3, 0].map(|shift| char::from(b'0' + (byte >> shift & 7)))),
            ),
        }
    }
    format!("printf '{format}'")
}

#[cfg(test)]
mod tests {
    use std::process::{Command, Stdio};

    use proptest::prelude::*;
    use proto::model::{Headers, Request};

    use super::*;

    fn exchange(method: &str, url: &str, headers: &[(&str, &str)], body: Option<Body>) -> Exchange {
        let entries = headers.iter().map(|&(name, value)| Header::new(name, value)).collect();
        let headers = Some(Headers {
            entries,
            state: headers::State::Wire.into(),
            ..Default::default()
        });
        let request = Some(Request {
            method: method.into(),
            url: url.into(),
            headers,
            body,
        });
        Exchange {
            request,
            ..Default::default()
        }
    }

    /// The arguments after `--url` that curl gets, one Latin-1 character a byte, and its input.
    fn run(command: &str) -> (Vec<String>, Vec<u8>) {
        assert!(!command.contains(|c| c != '\n' && is_hidden(c)), "{command:?}");
        let script = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(
            &script,
            format!("curl() {{ printf '%s\\n' \"$@\" >&2; cat; }}\n{command}"),
        )
        .unwrap();
        let output = Command::new("sh")
            .arg(script.path())
            .stdin(Stdio::null())
            .output()
            .unwrap();
        assert!(output.status.success(), "{command}");
        let arguments: String = output.stderr.into_iter().map(char::from).collect();
        (
            arguments.split_terminator('\n').skip(3).map(str::to_owned).collect(),
            output.stdout,
        )
    }

    #[test]
    fn headers_that_curl_makes_are_left_to_it() {
        let headers = [
            (":path", "/"),
            ("Host", "a.test:8"),
            ("Connection", "close"),
            ("Content-Length", "0"),
            ("Accept-Encoding", "br"),
            ("Empty", ""),
        ];
        let (arguments, _) = run(&command(
            &exchange("HEAD", "wss://a.test:8/[1]{2}", &headers, None),
            b"",
        ));
        assert_eq!(
            arguments,
            [
                "https://a.test:8/[1]{2}",
                "--head",
                "--header",
                "Empty;",
                "--compressed"
            ]
        );
        let (arguments, _) = run(&command(&exchange("PUT", "-o x\n", &[("Host", "b.test")], None), b""));
        assert_eq!(arguments, ["-o%20x%0A", "--request", "PUT", "--header", "Host: b.test"]);
    }

    #[test]
    fn what_cannot_be_repeated_is_noted() {
        let headers = [("@file", "x"), ("Split", "a\r\nb: c")];
        let text = command(
            &exchange("POST", "http://a.test/", &headers, Some(Body::cut(2, "cut\nexit 1"))),
            b"@x",
        );
        assert!(text.starts_with("# The recorded body is partial: 'cut exit 1'\n# The header '@file' is left out"));
        assert_eq!(
            run(&text).0,
            ["http://a.test/", "--header", "Content-Type:", "--data-raw", "@x"]
        );
    }

    #[tokio::test]
    async fn a_real_server_accepts_the_handshake_of_a_socket() {
        let wire = [
            ("Connection", "Upgrade"),
            ("Upgrade", "websocket"),
            ("Sec-WebSocket-Version", "13"),
            ("Sec-WebSocket-Key", "AAAAAAAAAAAAAAAAAAAAAA=="),
        ];
        let http2 = [(":protocol", "websocket"), ("sec-websocket-version", "13")];
        for (method, scheme, headers) in [
            ("GET", "ws", &wire[..]),
            ("GET", "http", &wire),
            ("GET", "ws", &[]),
            ("CONNECT", "ws", &http2),
        ] {
            let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
            let url = format!("{scheme}://{}/chat", listener.local_addr().unwrap());
            let server = async {
                let mut socket = tokio_tungstenite::accept_async(listener.accept().await.unwrap().0)
                    .await
                    .unwrap();
                futures::SinkExt::send(&mut socket, "welcome".into()).await.unwrap();
            };
            let mut shell = tokio::process::Command::new("sh");
            shell
                .args(["-c", &command(&exchange(method, &url, headers, None), b"")])
                .env("no_proxy", "*");
            let (output, ()) = tokio::join!(shell.output(), server);
            assert!(output.unwrap().stdout.ends_with(b"welcome"), "{method} {headers:?}");
        }
    }

    #[test]
    fn a_long_body_is_piped() {
        let body = vec![b'-'; 200 << 10];
        assert_eq!(
            run(&command(&exchange("POST", "http://a.test/", &[], None), &body)).1,
            body
        );
    }

    proptest! {
        #![proptest_config(util::seeded())]

        #[test]
        fn curl_gets_the_captured_bytes(
            url in "[!-v]{1,20}",
            value in prop_oneof!["[!-~][ -~]{0,20}", "[!-~][\\x01-\\x09\\x0e-\\xff]{0,20}"],
            body in prop_oneof![any::<Vec<u8>>(), "[-@'\"$`\\\\%!é0-9a ]{0,20}\n?".prop_map(String::into_bytes)],
        ) {
            let request = exchange("POST", &url, &[("Content-Type", &value)], Some(Body::complete(body.len() as u64)));
            let (arguments, input) = run(&command(&request, &body));
            prop_assert_eq!(&arguments[..3], [url, "--header".into(), format!("Content-Type: {value}")]);
            let sent = match [arguments[3].as_str(), &arguments[4]] {
                ["--data-binary", "@-"] => input,
                ["--data-raw", text] => text.chars().map(|c| c as u8).collect(),
                other => panic!("{other:?}"),
            };
            prop_assert_eq!((sent, arguments.len()), (body, 5));
        }
    }
}
