//! `FollowViewers` keeps a client's tiles in step with its players.

use std::collections::HashSet;

use terrain::proto::follow_viewers_response::Event;
use terrain::proto::{self, FollowViewersRequest, FollowViewersResponse, TileKey, Viewer};
use tokio::sync::mpsc;
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::{Code, Streaming};

use super::harness::*;

pub struct Player {
    requests: mpsc::UnboundedSender<FollowViewersRequest>,
    pub events: Streaming<FollowViewersResponse>,
    loaded: HashSet<TileKey>,
}

pub fn at(x: f64, sequence: u64) -> FollowViewersRequest {
    FollowViewersRequest {
        viewers: vec![Viewer { x, y: 10.0 }],
        radius: 150.0,
        sequence,
        ..Default::default()
    }
}

impl Player {
    /// The reply's headers arrive before anything has been sent.
    pub async fn join(mut api: Api) -> Self {
        let (requests, outgoing) = mpsc::unbounded_channel();
        let call = api.follow_viewers(UnboundedReceiverStream::new(outgoing));
        Self {
            requests,
            events: call.await.unwrap().into_inner(),
            loaded: HashSet::new(),
        }
    }

    /// Sends a request, and returns how many tiles came until it was caught up with.
    pub async fn go(&mut self, request: FollowViewersRequest) -> usize {
        let (sequence, mut tiles) = (request.sequence, 0);
        self.loaded.extend(&request.have);
        self.requests.send(request).unwrap();
        loop {
            match self.events.message().await.unwrap().unwrap().event.unwrap() {
                Event::Tile(tile) => {
                    assert!(!tile.heights.is_empty());
                    assert!(self.loaded.insert(tile.key.unwrap()), "sent twice");
                    tiles += 1;
                }
                Event::Unload(key) => assert!(self.loaded.remove(&key), "never loaded"),
                Event::CaughtUp(echo) if echo == sequence => return tiles,
                Event::CaughtUp(echo) => assert!(echo < sequence),
            }
        }
    }

    fn covers(&self, x: f64) -> bool {
        let holds = |x: f64| self.loaded.contains(&key((x / 64.0).floor() as i32, 0));
        (-15..=15).all(|step| holds(x + 9.9 * f64::from(step)))
    }
}

#[tokio::test]
async fn a_walk_keeps_the_radius_loaded_and_drops_what_is_behind() {
    let server = start().await;
    let mut player = Player::join(server.api().await).await;
    player.go(at(0.0, 0)).await;
    for step in 1..30 {
        let x = 40.0 * step as f64;
        let later = FollowViewersRequest {
            radius: 0.0,
            ..at(x, step)
        };
        player.go(later).await;
        assert!(player.covers(x));
    }
    assert!(!player.loaded.contains(&key(0, 0)));
}

#[tokio::test]
async fn a_teleport_drops_the_tiles_that_were_waiting() {
    let server = start().await;
    let mut player = Player::join(server.api().await).await;
    let busy = server.occupy_worker().await;
    let wide = FollowViewersRequest {
        radius: 600.0,
        ..at(0.0, 1)
    };
    player.requests.send(wide).unwrap();
    server.until_metric("queued_jobs", 1.0).await;
    player.requests.send(at(1e6, 2)).unwrap();
    tokio::time::sleep(std::time::Duration::from_millis(100)).await;
    drop(busy);
    let sent = player.go(at(1e6, 3)).await;
    assert!(player.covers(1e6) && !player.loaded.contains(&key(0, 0)));
    assert!(sent < 150, "{sent} tiles, where the first place needs 300");
}

#[tokio::test]
async fn kept_tiles_are_not_sent_again_after_a_reconnect() {
    let server = start().await;
    let mut before = Player::join(server.api().await).await;
    assert!(before.go(at(0.0, 1)).await > 20);
    let again = FollowViewersRequest {
        have: before.loaded.iter().copied().collect(),
        world: Some(proto::WorldRef {
            fingerprint: world("isle", ISLE).fingerprint().to_string(),
            ..Default::default()
        }),
        ..at(0.0, 2)
    };
    let mut after = Player::join(server.api().await).await;
    assert_eq!(after.go(again).await, 0);
    assert_eq!(after.loaded, before.loaded);
    drop((before, after));
    server.until_metric("streams", 0.0).await;
}

#[tokio::test]
async fn kept_tiles_with_no_fingerprint_are_sent_again_or_unloaded() {
    let server = start().await;
    let mut before = Player::join(server.api().await).await;
    before.go(at(0.0, 1)).await;
    let far = key(900, 900);
    let have = before.loaded.iter().copied().chain([far]).collect();
    let requests = tokio_stream::iter([FollowViewersRequest { have, ..at(0.0, 2) }]);
    let call = server.api().await.follow_viewers(requests).await;
    let (mut sent, mut unloaded) = (HashSet::new(), Vec::new());
    for reply in drain(call.unwrap().get_mut()).await.0 {
        match reply.event.unwrap() {
            Event::Tile(tile) => assert!(sent.insert(tile.key.unwrap())),
            Event::Unload(key) => unloaded.push(key),
            Event::CaughtUp(_) => {}
        }
    }
    assert_eq!((sent, unloaded), (before.loaded, vec![far]));
}

#[tokio::test]
async fn a_client_that_closes_its_side_is_caught_up_and_then_told_ok() {
    let server = start().await;
    let requests = tokio_stream::iter([at(0.0, 1), at(500.0, 2)]);
    let call = server.api().await.follow_viewers(requests).await;
    let (events, status) = drain(call.unwrap().get_mut()).await;
    assert_eq!(status.code(), Code::Ok);
    assert_eq!(events.last().unwrap().event, Some(Event::CaughtUp(2)));
    let fingerprint = world("isle", ISLE).fingerprint().to_string();
    assert!(events.iter().all(|event| event.fingerprint == fingerprint));
}

#[tokio::test]
async fn a_bad_later_message_ends_the_stream_and_names_its_field() {
    let server = start().await;
    let change = |edit: fn(&mut FollowViewersRequest)| {
        let mut request = at(0.0, 2);
        edit(&mut request);
        request
    };
    for (request, field) in [
        (at(f64::NAN, 2), "viewers[0].x"),
        (change(|r| r.radius = 1e9), "radius"),
        (
            change(|r| r.viewers = vec![Viewer::default(); 10_001]),
            "viewers",
        ),
        (change(|r| r.world = named("plain")), "world"),
        (change(|r| r.have = vec![key(0, 0)]), "have"),
        (
            change(|r| r.layers.get_or_insert_default().mesh = true),
            "layers",
        ),
    ] {
        let mut player = Player::join(server.api().await).await;
        player.go(at(0.0, 1)).await;
        player.requests.send(request).unwrap();
        assert_fails(player.events.message().await, Code::InvalidArgument, field);
    }
}

#[tokio::test]
async fn no_stream_mixes_two_fingerprints() {
    let server = start().await;
    let mut player = Player::join(server.api().await).await;
    player.go(at(0.0, 1)).await;
    let stream = server.api().await.stream_tiles(plain_row(0, 60)).await;
    let old = world("plain", PLAIN).fingerprint().to_string();

    let edited = world("plain", &PLAIN.replace("60", "61"));
    (server.service).set_worlds(vec![world("isle", ISLE), edited.clone()]);
    let (tiles, status) = drain(stream.unwrap().get_mut()).await;
    assert_eq!((tiles.len(), status.code()), (60, Code::Ok));
    let is_old = |reply: proto::StreamTilesResponse| reply.tile.unwrap().fingerprint == old;
    assert!(tiles.into_iter().all(is_old));
    assert!(player.go(at(300.0, 2)).await > 0, "its world is unchanged");

    (server.service).set_worlds(vec![world("isle", &ISLE.replace("120", "121")), edited]);
    assert_fails(player.events.message().await, Code::Aborted, "changed");
}
