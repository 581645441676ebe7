//! The authorities whose certificates are trusted for https.

use rustls::CertificateError;
use rustls_native_certs::{load_certs_from_paths, load_native_certs};
use ureq::tls::{Certificate, RootCerts, TlsConfig};

use crate::terminal::warn;

pub fn config() -> TlsConfig {
    #[allow(deprecated, reason = "it lacks post-quantum key exchange, but builds without CMake")]
    let provider = rustls::crypto::ring::default_provider();
    TlsConfig::builder().unversioned_rustls_crypto_provider(provider.into()).root_certs(roots()).build()
}

/// The cause and the remedy, if `error` is about a server's certificate.
pub fn explain(error: &ureq::Error) -> Option<anyhow::Error> {
    let cause = match error {
        ureq::Error::Rustls(cause) => cause,
        ureq::Error::Io(error) => error.get_ref()?.downcast_ref()?,
        _ => return None,
    };
    Some(match cause {
        rustls::Error::InvalidCertificate(CertificateError::UnknownIssuer) => anyhow::anyhow!(
            "its certificate is from an unknown authority; name that one's certificate in SSL_CERT_FILE"
        ),
        _ => cause.clone().into(),
    })
}

/// The system's, and those in `SSL_CERT_FILE` and `SSL_CERT_DIR`. Where there are none, Mozilla's.
fn roots() -> RootCerts {
    let mut found = load_native_certs();
    // Once a variable is set, the library reads nothing else.
    if ["SSL_CERT_FILE", "SSL_CERT_DIR"]
        .into_iter()
        .any(|variable| std::env::var_os(variable).is_some_and(|value| !value.is_empty()))
    {
        found.errors.iter().for_each(|error| warn(&format!("SSL_CERT_FILE or SSL_CERT_DIR: {error}")));
    }
    for folder in openssl_probe::candidate_cert_dirs() {
        found.certs.extend(load_certs_from_paths(None, Some(folder)).certs);
    }
    match found.certs.is_empty() {
        true => RootCerts::WebPki,
        false => found.certs.iter().map(|der| Certificate::from_der(der).to_owned()).into(),
    }
}
