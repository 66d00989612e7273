//! `FollowViewers`.

use std::future::ready;
use std::time::Duration;

use futures_util::{FutureExt, TryStreamExt, stream};
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;
use tonic::{Response, Status, Streaming};

use super::status;
use super::streams::{self, Replies};
use crate::grid::check_coordinate;
use crate::proto::{self, FollowViewersRequest, FollowViewersResponse, follow_viewers_response};
use crate::query::{MAX_VIEWER_TILES, MAX_VIEWERS};
use crate::service::{
    Error, Event, Follower, Reservation, Service, StreamPermit, TileStream, ViewerUpdate, WorldRef,
    check_count,
};
use crate::world::Fingerprint;

/// gRPC retries a refused call only if its reply has not started, so the reply waits this long for
/// the first request. It cannot wait for ever: some clients send nothing until it starts.
const FIRST_REQUEST_WAIT: Duration = Duration::from_millis(50);

type Requests = Streaming<FollowViewersRequest>;

pub(super) async fn follow(
    permit: StreamPermit,
    mut requests: Requests,
) -> Result<Response<Replies<FollowViewersResponse>>, Status> {
    let early = tokio::time::timeout(FIRST_REQUEST_WAIT, requests.message()).await;
    let session = match early {
        Ok(first) => ready(Ok(Session::start(permit, first?, requests).await?)).boxed(),
        Err(_) => {
            async move { Session::start(permit, requests.message().await?, requests).await }.boxed()
        }
    };
    let messages = |session| {
        stream::try_unfold(session, async |session: Option<Box<Session>>| {
            let Some(mut session) = session else {
                return Ok(None);
            };
            Ok((session.next().await?).map(|message| (message, Some(session))))
        })
    };
    Ok(streams::respond(
        stream::once(session).map_ok(messages).try_flatten(),
    ))
}

struct Session {
    service: Service,
    choice: WorldRef,
    fingerprint: Fingerprint,
    follower: Follower,
    /// Only the newest request matters, so a client that reads slowly can go on sending.
    newest: watch::Receiver<Result<ViewerUpdate, Status>>,
    /// Whether the client may still send.
    open: bool,
    _reader: AbortOnDropHandle<()>,
}

impl Session {
    /// `None` if the client sends nothing.
    async fn start(
        permit: StreamPermit,
        first: Option<FollowViewersRequest>,
        requests: Requests,
    ) -> Result<Option<Box<Self>>, Status> {
        let Some(first) = first else {
            return Ok(None);
        };
        check_count("have", first.have.len(), MAX_VIEWER_TILES)?;
        let update = viewer_update(&first, &ViewerUpdate::default())?;
        let layers = first.layers.clone().unwrap_or_default().try_into()?;
        let (service, choice) = (
            permit.service.clone(),
            WorldRef::from(first.world.clone().unwrap_or_default()),
        );
        let world = service.world(&permit.client, &choice).await?;
        let fingerprint = world.fingerprint();
        let mut follower = Follower::new(TileStream::new(permit, world, layers)?);
        let with_kept_tiles = ViewerUpdate {
            have: first.have.into_iter().map(Into::into).collect(),
            // Without a fingerprint, nothing says that the tiles came from the world as it is now.
            have_is_stale: choice.fingerprint.is_empty(),
            ..update.clone()
        };
        follower.update(with_kept_tiles).await?;

        let fixed = (
            first.world.unwrap_or_default(),
            first.layers.unwrap_or_default(),
        );
        let (sender, newest) = watch::channel(Ok(update.clone()));
        let reader = tokio::spawn(async move {
            if let Err(status) = read(requests, fixed, update, &sender).await {
                sender.send_modify(|newest| *newest = Err(status));
            }
        });
        Ok(Some(Box::new(Self {
            service,
            choice,
            fingerprint,
            follower,
            newest,
            open: true,
            _reader: AbortOnDropHandle::new(reader),
        })))
    }

    async fn next(
        &mut self,
    ) -> Result<Option<(FollowViewersResponse, Option<Reservation>)>, Status> {
        let mut caught_up = false;
        let mut updates = 0;
        while self.open || !caught_up {
            // A client that sends without pause still gets its tiles.
            let listen = self.open && (caught_up || updates < 2);
            tokio::select! {
                biased;
                () = self.service.replaced(&self.choice, self.fingerprint) => {
                    return Err(status::reloaded());
                }
                changed = self.newest.changed(), if listen => {
                    self.open = changed.is_ok();
                    if self.open {
                        let update = self.newest.borrow_and_update().clone()?;
                        self.follower.update(update).await?;
                        (caught_up, updates) = (false, updates + 1);
                    }
                }
                event = self.follower.next(), if !caught_up => match event {
                    Some(event) => return Ok(Some(self.message(event?))),
                    None => caught_up = true,
                },
            }
        }
        Ok(None)
    }

    fn message(&self, event: Event) -> (FollowViewersResponse, Option<Reservation>) {
        use follow_viewers_response::Event::{CaughtUp, Tile, Unload};
        let (event, room) = match event {
            Event::Tile(tile) => (Tile(tile.0.into()), Some(tile.1)),
            Event::Unload(key) => (Unload(key.into()), None),
            Event::CaughtUp(sequence) => (CaughtUp(sequence), None),
        };
        let (event, fingerprint) = (Some(event), self.fingerprint.to_string());
        (FollowViewersResponse { event, fingerprint }, room)
    }
}

/// Passes on every request after the first.
async fn read(
    mut requests: Requests,
    (world, layers): (proto::WorldRef, proto::Layers),
    mut last: ViewerUpdate,
    sender: &watch::Sender<Result<ViewerUpdate, Status>>,
) -> Result<(), Status> {
    let fixed = |field| Err(Error::invalid(field, "cannot change after the first message").into());
    while let Some(request) = requests.message().await? {
        if request.world.as_ref().is_some_and(|other| *other != world) {
            return fixed("world");
        }
        if (request.layers.as_ref()).is_some_and(|other| *other != layers) {
            return fixed("layers");
        }
        if !request.have.is_empty() {
            return fixed("have");
        }
        last = viewer_update(&request, &last)?;
        sender.send_modify(|newest| *newest = Ok(last.clone()));
    }
    Ok(())
}

/// Checks the viewers here as well as in the plan, which may never see this request.
fn viewer_update(
    request: &FollowViewersRequest,
    last: &ViewerUpdate,
) -> Result<ViewerUpdate, Error> {
    check_count("viewers", request.viewers.len(), MAX_VIEWERS)?;
    let position = |(n, viewer): (usize, &proto::Viewer)| {
        let check = |axis, coordinate| {
            let checked = check_coordinate(coordinate);
            checked.map_err(|error| Error::invalid(format_args!("viewers[{n}].{axis}"), error))
        };
        Ok([check('x', viewer.x)?, check('y', viewer.y)?])
    };
    let viewers = request.viewers.iter().enumerate().map(position);
    let or_last = |new: f64, last| if new == 0.0 { last } else { new };
    Ok(ViewerUpdate {
        viewers: viewers.collect::<Result<_, Error>>()?,
        radius: or_last(request.radius, last.radius),
        detail_radius: or_last(request.detail_radius, last.detail_radius),
        sequence: request.sequence,
        ..ViewerUpdate::default()
    })
}
