//! `wiremirror serve`.

use std::io::IsTerminal;
use std::net::{SocketAddr, ToSocketAddrs};
use std::path::PathBuf;
use std::time::Duration;

use tracing_subscriber::EnvFilter;

use super::signals::Interrupts;
use crate::daemon::{Daemon, Options};

#[derive(clap::Args)]
pub struct Args {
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
    let text = text.trim_start_matches(':').parse::<u16>().map_or(text.to_owned(), |port| format!("127.0.0.1:{port}"));
    let addresses = text.to_socket_addrs().map_err(|error| error.to_string())?;
    addresses.min().ok_or_else(|| "it has no address".into())
}

fn parse_origin(text: &str) -> Result<String, String> {
    let origin = url::Url::parse(text).ok().map(|url| url.origin()).filter(url::Origin::is_tuple);
    origin
        .map(|origin| origin.ascii_serialization())
        .ok_or_else(|| "expected an origin such as https://app.example".into())
}

pub async fn run(args: Args, data_dir: PathBuf) -> anyhow::Result<()> {
    let filter = EnvFilter::try_from_env("WIREMIRROR_LOG").unwrap_or_else(|_| "wiremirror=info".into());
    tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(std::io::stderr)
        .with_ansi(std::io::stderr().is_terminal())
        .init();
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
    println!("Listening on {}", daemon.address);
    Ok(daemon.run(interrupts.next()).await?)
}
