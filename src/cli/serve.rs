//! `wiremirror serve`.

use std::io::{self, Write};
use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use platform::signals::Interrupts;
use server::daemon::{Daemon, Options};
use util::address;

#[derive(clap::Args)]
pub(super) struct Args {
    /// HOST:PORT, or a port on loopback; port 0 picks a free one
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:9477", value_parser = parse_address)]
    listen: SocketAddr,
    /// The certificate chain, in PEM; needed beyond loopback
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The certificate's key, in PEM
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// Let pages of this origin call the daemon, given a token; may be repeated
    #[arg(long, value_name = "ORIGIN", value_parser = parse_origin)]
    allow_origin: Vec<String>,
    /// Delete sessions this long after they end, such as 7d [default: never]
    #[arg(long, value_name = "AGE", value_parser = humantime::parse_duration)]
    retention: Option<Duration>,
}

fn parse_address(text: &str) -> Result<SocketAddr, String> {
    if let Ok(address) = address::trim(text).parse() {
        return Ok(address);
    }
    let url = address::parse(text, "tcp").map_err(|error| error.to_string())?;
    if url.scheme() != "tcp" || url.port().is_none() {
        return Err("expected a port or HOST:PORT".into());
    }
    let addresses = url.socket_addrs(|| None).map_err(|error| error.to_string())?;
    addresses.into_iter().min().ok_or_else(|| "it has no address".into())
}

fn parse_origin(text: &str) -> Result<String, String> {
    let origin = address::parse_url(text)
        .ok()
        .map(|url| url.origin())
        .filter(url::Origin::is_tuple);
    origin
        .map(|origin| origin.ascii_serialization())
        .ok_or_else(|| "expected an origin such as https://app.example".into())
}

pub(super) async fn run(args: Args, data_dir: PathBuf) -> anyhow::Result<()> {
    let mut interrupts = Interrupts::catch()?;
    let tls = args.tls_cert.zip(args.tls_key);
    let daemon = Daemon::start(Options {
        data_dir,
        listen: args.listen,
        tls,
        allowed_origins: args.allow_origin,
        retention: args.retention,
    })
    .await?;
    // The daemon is of use even if nobody reads this.
    drop(writeln!(io::stdout(), "Listening on {}", daemon.address));
    Ok(daemon.run(interrupts.next()).await?)
}

#[cfg(test)]
mod tests {
    use super::parse_address;

    #[test]
    fn a_listening_address_is_trimmed_and_has_a_port() {
        for typed in ["80 ", " :80", "127.0.0.1:80\r\n"] {
            assert_eq!(parse_address(typed).unwrap().to_string(), "127.0.0.1:80");
        }
        for typed in ["65536", "0:80", "127.0.0.1", "https://127.0.0.1:80", ""] {
            assert!(parse_address(typed).is_err(), "{typed}");
        }
    }
}
