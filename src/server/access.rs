//! Who may call: TLS, client certificates and bearer tokens.

use std::collections::HashSet;
use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use http::HeaderMap;
use http::header::AUTHORIZATION;
use sha2::{Digest, Sha256};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::server::WebPkiClientVerifier;
use tokio_rustls::rustls::{RootCertStore, ServerConfig, crypto};

/// The files that say who may call.
#[derive(Clone, Debug, Default)]
pub struct AccessFiles {
    /// The server's PEM certificate chain and its private key.
    pub identity: Option<(PathBuf, PathBuf)>,
    /// PEM authorities, one of which must have signed each client's certificate.
    pub client_ca: Option<PathBuf>,
    /// Bearer tokens, one a line.
    pub tokens: Option<PathBuf>,
}

/// What a caller must show for anything but health. The default asks for nothing.
#[derive(Default)]
pub struct Access {
    tls: Option<TlsAcceptor>,
    needs_certificate: bool,
    /// Only digests are kept and compared, so neither a dump nor a timing gives a token away.
    tokens: Option<HashSet<[u8; 32]>>,
}

/// What a connection has proved.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Transport {
    #[default]
    Plain,
    Tls,
    Certified,
}

/// A file of [`AccessFiles`] that cannot be used. It never quotes a token or a key.
#[derive(Debug, thiserror::Error)]
#[error("{}: {problem}", path.display())]
pub struct AccessError {
    path: PathBuf,
    problem: String,
    is_read_failure: bool,
}

impl AccessError {
    /// Whether the system failed to read a file that exists, so that trying again can succeed with no edit.
    pub fn is_read_failure(&self) -> bool {
        self.is_read_failure
    }
}

impl AccessFiles {
    /// Reads and checks them.
    pub fn load(&self) -> Result<Access, AccessError> {
        let (access, errors) = self.reload(&Access::default());
        errors.into_iter().next().map_or(Ok(access), Err)
    }

    /// Keeps the `old` certificates if theirs are broken, and the old tokens only if their file cannot
    /// be opened. So no mistake in a file keeps a token from being revoked.
    pub(super) fn reload(&self, old: &Access) -> (Access, Vec<AccessError>) {
        let tls = |(chain, key): &(PathBuf, PathBuf)| tls(chain, key, self.client_ca.as_deref());
        let mut errors = Vec::new();
        let tls = self
            .identity
            .as_ref()
            .map(tls)
            .transpose()
            .map_err(|error| errors.push(error));
        let tokens = self
            .tokens
            .as_deref()
            .map(|path| match std::fs::read(path) {
                Ok(bytes) => tokens(path, &bytes, &mut errors),
                Err(error) => {
                    errors.push(unreadable(path, error));
                    old.tokens.clone().unwrap_or_default()
                }
            });
        let access = Access {
            tls: tls.unwrap_or_else(|()| old.tls.clone()),
            needs_certificate: self.client_ca.is_some(),
            tokens,
        };
        (access, errors)
    }

    /// Every file that is named.
    pub fn paths(&self) -> Vec<PathBuf> {
        let identity = self.identity.iter().flat_map(|(chain, key)| [chain, key]);
        (identity.chain(&self.client_ca).chain(&self.tokens).cloned()).collect()
    }
}

impl Access {
    pub(super) fn tls(&self) -> Option<&TlsAcceptor> {
        self.tls.as_ref()
    }

    /// Whether replies are for some callers only.
    pub(super) fn is_private(&self) -> bool {
        self.needs_certificate || self.tokens.is_some()
    }

    pub(super) fn check(&self, over: Transport, headers: &HeaderMap) -> Result<(), &'static str> {
        if self.tls.is_some() && over == Transport::Plain {
            return Err("this server answers only health checks without TLS");
        }
        if self.needs_certificate && over != Transport::Certified {
            return Err("this server needs a client certificate");
        }
        let Some(tokens) = &self.tokens else {
            return Ok(());
        };
        let header = headers.get(AUTHORIZATION).and_then(|h| h.to_str().ok());
        match header.and_then(|header| header.split_once(' ')) {
            Some((scheme, token)) if scheme.eq_ignore_ascii_case("bearer") => {
                let known = tokens.contains(&digest(token.trim()));
                known.then_some(()).ok_or("the bearer token is not valid")
            }
            _ => Err("this server needs the header `authorization: Bearer TOKEN`"),
        }
    }
}

fn digest(token: &str) -> [u8; 32] {
    Sha256::digest(token).into()
}

/// The tokens on the file's good lines.
fn tokens(path: &Path, bytes: &[u8], errors: &mut Vec<AccessError>) -> HashSet<[u8; 32]> {
    let text = String::from_utf8_lossy(bytes);
    let lines = text
        .trim_start_matches('\u{feff}')
        .lines()
        .map(str::trim)
        .zip(1..);
    let (good, bad): (Vec<_>, Vec<_>) = lines
        .filter(|(line, _)| !line.is_empty() && !line.starts_with('#'))
        .partition(|(line, _)| line.bytes().all(|byte| byte.is_ascii_graphic()));
    if let Some((_, number)) = bad.first() {
        let rule = "a token is printable ASCII without spaces, in a file saved as UTF-8";
        errors.push(fault(path, format!("line {number}: {rule}")));
    } else if good.is_empty() {
        errors.push(fault(path, "it holds no token, so nobody can call"));
    }
    good.into_iter().map(|(line, _)| digest(line)).collect()
}

fn tls(chain: &Path, key: &Path, client_ca: Option<&Path>) -> Result<TlsAcceptor, AccessError> {
    #[allow(
        deprecated,
        reason = "the other provider is a large C library to build"
    )]
    let provider = Arc::new(crypto::ring::default_provider());
    let verifier = match client_ca {
        None => WebPkiClientVerifier::no_client_auth(),
        Some(path) => {
            let mut roots = RootCertStore::empty();
            for certificate in certificates(path)? {
                roots.add(certificate).map_err(|error| fault(path, error))?;
            }
            // Health probes have no certificate, so its absence is refused call by call.
            WebPkiClientVerifier::builder_with_provider(roots.into(), Arc::clone(&provider))
                .allow_unauthenticated()
                .build()
                .map_err(|error| fault(path, error))?
        }
    };
    let secret = PrivateKeyDer::from_pem_slice(read(key)?.as_bytes())
        .map_err(|_| fault(key, "it holds no unencrypted PEM private key"))?;
    let mut config = ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .map_err(|error| fault(chain, error))?
        .with_client_cert_verifier(verifier)
        .with_single_cert(certificates(chain)?, secret)
        .map_err(|error| {
            fault(
                key,
                format!("it does not suit {}: {error}", chain.display()),
            )
        })?;
    config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
    Ok(Arc::new(config).into())
}

fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, AccessError> {
    let found: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(read(path)?.as_bytes()).collect();
    (found.ok().filter(|found| !found.is_empty()))
        .ok_or_else(|| fault(path, "it holds no valid PEM certificate"))
}

fn read(path: &Path) -> Result<String, AccessError> {
    let bytes = std::fs::read(path).map_err(|error| unreadable(path, error))?;
    let text = String::from_utf8(bytes).map_err(|_| {
        fault(
            path,
            "it is not UTF-8 text; save it with the encoding UTF-8",
        )
    })?;
    Ok(text.trim_start_matches('\u{feff}').into())
}

fn fault(path: &Path, problem: impl Display) -> AccessError {
    AccessError {
        path: path.into(),
        problem: problem.to_string(),
        is_read_failure: false,
    }
}

fn unreadable(path: &Path, error: std::io::Error) -> AccessError {
    let is_read_failure = error.kind() != std::io::ErrorKind::NotFound;
    AccessError {
        is_read_failure,
        ..fault(path, error)
    }
}
