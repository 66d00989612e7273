//! The preview's server follows the file, and answers this machine alone.

use axum::Router;
use axum::body::Body;
use axum::http::Request;
use serde_json::{Value, json};
use terrain::preview::{Session, router};
use terrain::world::Overrides;

use super::{Folder, PLANE, Reply, assert_mentions, send};

fn preview(folder: &Folder) -> Router {
    router(Session::watching(&folder.path("plane.toml"), Overrides::default()).unwrap())
}

async fn call(router: &Router, name: &str, body: Value) -> Reply {
    let request = Request::post(format!("/api/{name}"))
        .header("host", "localhost:8351")
        .header("content-type", "application/json");
    send(router, request, body.to_string().into()).await
}

/// A change is read once it has stayed the same for one look.
async fn news(router: &Router) -> Value {
    call(router, "world", json!({"version": ""})).await;
    call(router, "world", json!({"version": ""})).await.json()
}

async fn probe(router: &Router, x: f64) -> Value {
    let settings = json!({"seed": "", "params": {}, "expression": "height + 1"});
    call(
        router,
        "probe",
        json!({"settings": settings, "position": [x, 0]}),
    )
    .await
    .json()
}

#[test]
fn it_will_not_listen_beyond_loopback() {
    assert_mentions(
        &Folder::new().fail("preview plane.toml --listen 0.0.0.0:0"),
        "loopback",
    );
}

#[tokio::test]
async fn it_answers_only_under_this_machines_own_names() {
    let router = preview(&Folder::new());
    for (host, status) in [
        ("localhost:1", 200),
        ("127.0.0.1:8351", 200),
        ("[::1]:8351", 200),
        ("site.example:8351", 403),
        ("localhost.site.example", 403),
        ("127.0.0.1.site.example", 403),
        ("", 403),
    ] {
        let reply = send(
            &router,
            Request::get("/").header("host", host),
            Body::empty(),
        )
        .await;
        assert_eq!(reply.status, status, "{host}");
    }
}

#[tokio::test]
async fn its_api_takes_nothing_that_another_site_can_send_without_a_preflight() {
    let request = Request::post("/api/world")
        .header("host", "localhost")
        .header("content-type", "text/plain");
    let reply = send(
        &preview(&Folder::new()),
        request,
        r#"{"version": ""}"#.into(),
    )
    .await;
    assert_eq!(reply.status, 415);
    assert!(!reply.headers.contains_key("access-control-allow-origin"));
}

#[tokio::test]
async fn it_keeps_the_last_good_world_while_an_included_file_is_broken() {
    let folder = Folder::new();
    folder.write(
        "plane.toml",
        "include = ['part.toml']\nfields.height = 'part'",
    );
    let router = preview(&folder);
    assert!(
        news(&router).await["world"].is_null(),
        "the include is missing"
    );

    folder.write("part.toml", "fields.part = '7'");
    let good = news(&router).await;
    assert_eq!(good["problems"], json!([]));
    assert_eq!(
        call(&router, "world", json!({"version": good["version"]}))
            .await
            .status,
        204
    );

    folder.write("part.toml", "\nfields.part = '8 +'");
    assert_eq!(news(&router).await["problems"][0]["line"], 2);
    assert_eq!(probe(&router, 0.0).await["expression"], 8.0);

    folder.write("part.toml", "fields.part = '20'");
    assert_eq!(news(&router).await["problems"], json!([]));
    assert_eq!(probe(&router, 0.0).await["expression"], 21.0);
}

#[tokio::test]
async fn one_field_that_is_not_finite_hides_no_other_value() {
    let folder = Folder::new();
    folder.write(
        "plane.toml",
        &PLANE.replace("[fields]", "[fields]\nroot = 'sqrt(x)'"),
    );
    let reading = probe(&preview(&folder), -8.0).await;
    let fields = reading["fields"].as_array().unwrap();
    assert!(fields.contains(&json!(["root", null])) && fields.contains(&json!(["height", -2.0])));
    assert_eq!(reading["biome"], 0);
}
