//! Joins a user's browser flags to ours.

use super::Error;

/// Of a repeated flag, the browser takes only the last. These hold lists, so their items are joined instead.
const LISTS: [&str; 5] = [
    "--enable-features",
    "--disable-features",
    "--enable-blink-features",
    "--disable-blink-features",
    "--blink-settings",
];

const DRIVES: &str = "the browser is driven through a pipe; `cdp_endpoint` opens a port";
const PROFILE: &str = "the session chooses the profile; use `profile`";
const NETLOG: &str = "the recording reads the NetLog; use `netlog`";
const EXITS: &str = "the browser would not stay to be driven";
/// How the flags begin that would break a session, and why.
const REFUSED: [(&str, &str); 12] = [
    ("--remote-debugging-", DRIVES),
    ("--user-data-dir", PROFILE),
    ("--incognito", PROFILE),
    ("--guest", PROFILE),
    ("--log-net-log", NETLOG),
    ("--net-log-", NETLOG),
    ("--dump-dom", EXITS),
    ("--screenshot", EXITS),
    ("--print-to-pdf", EXITS),
    ("--version", EXITS),
    ("--help", EXITS),
    ("--type", EXITS),
];
/// These would lead traffic around the relay.
const PROXY_FLAGS: [&str; 3] = ["--no-proxy-server", "--proxy-pac-url", "--proxy-auto-detect"];

pub(super) fn join(mut ours: Vec<String>, extra: &[String]) -> Result<Vec<String>, Error> {
    let own_count = ours.len();
    for flag in extra {
        let name = name_of(flag);
        // A flag's value may be a secret, such as a proxy's login.
        let refuse = |why| {
            let name = name.to_owned();
            Err(Error::BadFlag { name, why })
        };
        if !name.starts_with("--") || name == "--" || name.contains(char::is_whitespace) || flag.contains('\0') {
            return refuse("a flag is written as --NAME or --NAME=VALUE, one at a time");
        }
        if let Some((_, why)) = REFUSED.iter().find(|(start, _)| name.starts_with(start)) {
            return refuse(why);
        }
        let own = &ours[..own_count];
        if PROXY_FLAGS.contains(&name) && own.iter().any(|own| name_of(own) == "--proxy-server") {
            return refuse("this session has a proxy or a relay");
        }
        if name == "--enable-features" && items(flag).any(|feature| is_disabled(feature, own)) {
            return refuse("it names a feature that would break the recording");
        }
        match ours.iter().position(|other| name_of(other) == name) {
            Some(at) if LISTS.contains(&name) => {
                let joined: Vec<_> = items(&ours[at]).chain(items(flag)).collect();
                ours[at] = format!("{name}={}", joined.join(","));
            }
            Some(at) if name == "--js-flags" => {
                ours[at] = format!("{} {}", ours[at], value_of(flag));
            }
            // A value of `--headless` only chooses among modes that have become one.
            Some(at) if ours[at] == *flag || name == "--headless" => {}
            Some(at) if at < own_count => return refuse("the session's settings give it another value"),
            _ => ours.push(flag.clone()),
        }
    }
    Ok(ours)
}

fn name_of(flag: &str) -> &str {
    flag.split_once('=').map_or(flag, |(name, _)| name)
}

fn value_of(flag: &str) -> &str {
    flag.split_once('=').map_or("", |(_, value)| value)
}

fn items(flag: &str) -> impl Iterator<Item = &str> {
    value_of(flag).split(',').map(str::trim).filter(|item| !item.is_empty())
}

fn is_disabled(feature: &str, flags: &[String]) -> bool {
    let lists = flags.iter().filter(|flag| name_of(flag) == "--disable-features");
    lists.flat_map(|flag| items(flag)).any(|disabled| disabled == feature)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn joined(extra: &[&str]) -> Result<Vec<String>, Error> {
        let strings = |flags: &[&str]| flags.iter().map(|flag| flag.to_string()).collect::<Vec<_>>();
        let ours = strings(&["--headless", "--disable-features=A", "--proxy-server=here"]);
        join(ours, &strings(extra))
    }

    #[test]
    fn lists_are_merged() {
        let extra = [
            "--disable-features=B,C",
            "--enable-features=D",
            "--headless=new",
            "--enable-features=E",
        ];
        assert_eq!(
            joined(&extra).unwrap(),
            [
                "--headless",
                "--disable-features=A,B,C",
                "--proxy-server=here",
                "--enable-features=D,E"
            ]
        );
    }

    #[test]
    fn a_flag_that_would_break_the_session_is_named_without_its_value() {
        for flag in [
            "--remote-debugging-pipe",
            "--user-data-dir=secret",
            "-user-data-dir=secret",
            "--log-net-log=secret",
            "--proxy-server=secret",
            "--no-proxy-server",
            "--enable-features=secret,A",
            "--a --b",
            "--",
        ] {
            let message = joined(&[flag]).unwrap_err().to_string();
            assert!(
                message.contains(name_of(flag)) && !message.contains("secret"),
                "{message}"
            );
        }
    }
}
