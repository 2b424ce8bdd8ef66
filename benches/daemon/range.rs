//! A 64 KiB read anywhere in a 1 GiB body, against a health call.

use storage::{Catalog, Extents};
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_client::HealthClient;
use wiremirror::api::v1::ReadBodyRequest;
use wiremirror::model::event::Kind;
use wiremirror::model::{Body, Exchange, Response};

use crate::support::{Daemon, median, timed, wiremirror};

const SIZE: u64 = 1 << 30;
const LENGTH: u64 = 64 << 10;

pub async fn run() -> anyhow::Result<()> {
    let folder = tempfile::tempdir()?;
    let mut writer = Catalog::new(folder.path()).create("range")?;
    let noise = || blake3::Hasher::new().finalize_xof();
    let extents = Extents {
        request: None,
        response: Some(writer.put_from(std::io::Read::take(noise(), SIZE))?),
    };
    let response = Some(Response {
        body: Some(Body::complete(SIZE)),
        ..Default::default()
    });
    writer.append(
        Kind::Completed(Exchange {
            id: 1,
            response,
            ..Default::default()
        }),
        extents,
    );
    let session_id = writer.finish("")?.manifest().id;

    let daemon = Daemon::start(wiremirror(folder.path())).await?;
    let (mut health, mut exchanges) = (HealthClient::new(daemon.client.channel()), daemon.client.exchanges());
    let (mut checks, mut reads) = (Vec::new(), Vec::new());
    for round in 0..3000u64 {
        let (time, checked) = timed(health.check(HealthCheckRequest::default())).await;
        checks.push(checked.map(|_| time)?);
        let offset = round.wrapping_mul(0x9e37_79b9_7f4a_7c15) % (SIZE - LENGTH);
        let request = ReadBodyRequest {
            session_id: session_id.clone(),
            exchange_id: 1,
            offset,
            length: LENGTH,
            ..Default::default()
        };
        let (time, chunk) = timed(exchanges.read_body(request)).await;
        let (mut expected, mut source) = (vec![0; LENGTH as usize], noise());
        source.set_position(offset);
        source.fill(&mut expected);
        anyhow::ensure!(chunk?.get_ref().data == expected, "wrong bytes at {offset}");
        reads.push(time);
    }
    let (check, read) = (median(checks), median(reads));
    println!(
        "range: read {read:.0?}, health {check:.0?}: {:.2} times; daemon {} MiB",
        read.div_duration_f64(check),
        daemon.peak_mib()?
    );
    Ok(())
}
