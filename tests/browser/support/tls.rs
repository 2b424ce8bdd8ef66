//! A self-signed certificate for the HTTP/2 site.

use std::sync::{Arc, LazyLock};

use rcgen::{CertificateParams, DnType, KeyPair, PublicKeyData, date_time_ymd};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::crypto::ring;
use tokio_rustls::rustls::pki_types::PrivateKeyDer;

static KEY: LazyLock<KeyPair> = LazyLock::new(|| KeyPair::generate().unwrap());

/// Has the browser take the certificate for a valid one. Some features stay off while errors are merely ignored.
pub fn trusting_flag() -> String {
    let hash = ::ring::digest::digest(&::ring::digest::SHA256, &KEY.subject_public_key_info());
    let hash = base64_simd::STANDARD.encode_to_string(hash);
    format!("--ignore-certificate-errors-spki-list={hash}")
}

#[allow(
    deprecated,
    reason = "ring lacks post-quantum key exchange, which loopback does not need"
)]
pub fn acceptor() -> TlsAcceptor {
    let mut params = CertificateParams::new(["a.localhost".to_owned(), "b.localhost".to_owned()]).unwrap();
    params.distinguished_name.push(DnType::CommonName, "Test origin");
    params.not_before = date_time_ymd(2020, 1, 1);
    params.not_after = date_time_ymd(2100, 1, 1);
    let certificate = params.self_signed(&*KEY).unwrap();
    let mut config = ServerConfig::builder_with_provider(ring::default_provider().into())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(
            vec![certificate.der().clone()],
            PrivateKeyDer::Pkcs8(KEY.serialize_der().into()),
        )
        .unwrap();
    config.alpn_protocols = vec![b"h2".to_vec()];
    Arc::new(config).into()
}
