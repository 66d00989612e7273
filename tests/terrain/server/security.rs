//! Tokens, TLS and client certificates guard everything but health.

use std::path::PathBuf;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};
use tempfile::TempDir;
use terrain::proto::ListWorldsRequest;
use terrain::server::AccessFiles;
use tonic::transport::{Certificate, Channel, ClientTlsConfig, Endpoint, Identity};
use tonic::{Code, Request, Status};
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_client::HealthClient;

use super::harness::*;
use super::web::{GET_TILE, GRPC_WEB};

fn write(folder: &TempDir, name: &str, text: impl AsRef<[u8]>) -> PathBuf {
    let path = folder.path().join(name);
    std::fs::write(&path, text).unwrap();
    path
}

pub async fn list(channel: Channel, authorization: Option<&str>) -> Result<(), Status> {
    let mut request = Request::new(ListWorldsRequest {});
    if let Some(value) = authorization {
        (request.metadata_mut()).insert("authorization", value.parse().unwrap());
    }
    Api::new(channel).list_worlds(request).await.map(drop)
}

pub async fn assert_healthy(channel: Channel) {
    let mut health = HealthClient::new(channel);
    health.check(HealthCheckRequest::default()).await.unwrap();
}

#[tokio::test]
async fn a_token_is_needed_on_every_route_but_health() {
    let (server, folder) = (start().await, TempDir::new().unwrap());
    let files = AccessFiles {
        tokens: Some(write(
            &folder,
            "tokens",
            "\u{feff}first \r\n\r\n# staff\r\nsecond",
        )),
        ..AccessFiles::default()
    };
    server.server.set_access(files.load().unwrap());
    let channel = channel(server.address).await;
    for good in ["Bearer first", "bearer second"] {
        list(channel.clone(), Some(good)).await.unwrap();
    }
    for bad in [
        "first",
        "Bearer ",
        "Bearer firs",
        "Bearer # staff",
        "Basic first",
    ] {
        assert_fails(
            list(channel.clone(), Some(bad)).await,
            Code::Unauthenticated,
            "earer",
        );
    }
    assert_fails(
        list(channel.clone(), None).await,
        Code::Unauthenticated,
        "Bearer",
    );
    assert_healthy(channel).await;

    let head = async |line, headers| http(server.address, line, headers, &[0; 5]).await.0;
    assert!(head(GET_TILE, GRPC_WEB).await.contains("grpc-status: 16"));
    let reflection = "POST /grpc.reflection.v1.ServerReflection/ServerReflectionInfo";
    assert!(head(reflection, GRPC_WEB).await.contains("grpc-status: 16"));
    for line in ["GET /metrics", "GET /public", "GET /healthz/../public"] {
        assert!(head(line, "").await.contains(" 401 "), "{line}");
    }
    assert!(head("GET /healthz", "").await.contains(" 200 "));
    let allowed = head("GET /public", "authorization: Bearer first\r\n").await;
    assert!(allowed.contains("cache-control: private, max-age=60\r\n"));
}

struct Authority(CertifiedIssuer<'static, KeyPair>);

impl Authority {
    fn new() -> Self {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        Self(CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap())
    }

    /// A certificate for `localhost`, and its key.
    fn issue(&self) -> (String, String) {
        let key = KeyPair::generate().unwrap();
        let params = CertificateParams::new(["localhost".to_owned()]).unwrap();
        (
            params.signed_by(&key, &self.0).unwrap().pem(),
            key.serialize_pem(),
        )
    }

    fn server_files(&self, folder: &TempDir) -> AccessFiles {
        let (chain, key) = self.issue();
        let chain = format!("\u{feff}{}", chain.replace('\n', "\r\n"));
        AccessFiles {
            identity: Some((write(folder, "cert", chain), write(folder, "key", key))),
            ..AccessFiles::default()
        }
    }

    fn connect(&self, server: &Running, identity: Option<(String, String)>) -> Channel {
        let mut tls = ClientTlsConfig::new()
            .domain_name("localhost")
            .ca_certificate(Certificate::from_pem(self.0.pem()));
        if let Some((chain, key)) = identity {
            tls = tls.identity(Identity::from_pem(chain, key));
        }
        let endpoint = Endpoint::from_shared(format!("https://{}", server.address)).unwrap();
        endpoint.tls_config(tls).unwrap().connect_lazy()
    }
}

#[tokio::test]
async fn a_tls_port_serves_tiles_over_tls_and_only_health_without() {
    let (server, folder, authority) = (start().await, TempDir::new().unwrap(), Authority::new());
    (server.server).set_access(authority.server_files(&folder).load().unwrap());
    let mut api = Api::new(authority.connect(&server, None));
    let stream = api.stream_tiles(plain_row(0, 40)).await;
    assert_eq!(drain(stream.unwrap().get_mut()).await.0.len(), 40);

    let plain = channel(server.address).await;
    assert_fails(
        list(plain.clone(), None).await,
        Code::Unauthenticated,
        "TLS",
    );
    assert_healthy(plain).await;
    assert!(
        http(server.address, "GET /public", "", b"")
            .await
            .0
            .contains(" 401 ")
    );
}

#[tokio::test]
async fn a_client_certificate_must_come_from_the_named_authority() {
    let (server, folder, authority) = (start().await, TempDir::new().unwrap(), Authority::new());
    let players = Authority::new();
    let files = AccessFiles {
        client_ca: Some(write(&folder, "players", players.0.pem())),
        ..authority.server_files(&folder)
    };
    server.server.set_access(files.load().unwrap());
    let connect = |identity| authority.connect(&server, identity);
    list(connect(Some(players.issue())), None).await.unwrap();
    list(connect(Some(authority.issue())), None)
        .await
        .unwrap_err();
    assert_fails(
        list(connect(None), None).await,
        Code::Unauthenticated,
        "certificate",
    );
    assert_healthy(connect(None)).await;
}

#[test]
fn an_unusable_file_is_named_and_not_quoted() {
    let (folder, authority) = (TempDir::new().unwrap(), Authority::new());
    let problem = |files: AccessFiles| files.load().err().unwrap().to_string();
    for (text, expected) in [("\n# none\n", "no token"), ("ok\ntop secret\n", "line 2")] {
        let message = problem(AccessFiles {
            tokens: Some(write(&folder, "tokens", text)),
            ..AccessFiles::default()
        });
        assert!(
            message.contains("tokens: ") && message.contains(expected),
            "{message}"
        );
        assert!(!message.contains("secret"));
    }
    for (name, text, expected) in [
        ("key", authority.issue().1, "does not suit"),
        ("key", authority.issue().0, "private key"),
        ("cert", String::new(), "no valid PEM certificate"),
    ] {
        let files = authority.server_files(&folder);
        write(&folder, name, text);
        let message = problem(files);
        assert!(message.contains(expected), "{message}");
    }
}

#[tokio::test]
async fn a_broken_certificate_does_not_keep_a_token_from_being_revoked() {
    let (server, folder, authority) = (start().await, TempDir::new().unwrap(), Authority::new());
    let files = AccessFiles {
        tokens: Some(write(&folder, "tokens", "old\nkept")),
        ..authority.server_files(&folder)
    };
    server.server.set_access(files.load().unwrap());
    write(&folder, "tokens", "kept");
    write(&folder, "cert", "half written");
    assert_eq!(server.server.reload_access(&files).len(), 1);
    let channel = authority.connect(&server, None);
    list(channel.clone(), Some("Bearer kept")).await.unwrap();
    assert_fails(
        list(channel, Some("Bearer old")).await,
        Code::Unauthenticated,
        "not valid",
    );
}

#[tokio::test]
async fn a_watch_without_a_token_does_not_keep_its_connection() {
    let options = terrain::server::Options {
        idle_timeout: std::time::Duration::from_millis(200),
        ..Default::default()
    };
    let (server, folder) = (start_with(config(), options).await, TempDir::new().unwrap());
    let files = AccessFiles {
        tokens: Some(write(&folder, "tokens", "secret")),
        ..AccessFiles::default()
    };
    server.server.set_access(files.load().unwrap());
    let mut health = HealthClient::new(channel(server.address).await);
    let _watch = health.watch(HealthCheckRequest::default()).await.unwrap();
    server
        .until_metric(r#"dropped_connections_total{reason="idle"}"#, 1.0)
        .await;
}
