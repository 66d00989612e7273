//! `FollowViewers`.

use futures_util::{StreamExt, TryStreamExt, stream};
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;
use tonic::Status;

use super::handlers::{layers, with_tile};
use super::inbox::Inbox;
use super::reply::Messages;
use super::rope::Rope;
use super::status;
use crate::grid::check_coordinate;
use crate::proto::{self, FollowViewersRequest, follow_viewers_response};
use crate::query::{MAX_VIEWER_TILES, MAX_VIEWERS};
use crate::service::{Client, Error, Event, Follower, Service, Sighting, WorldRef, check_count};
use crate::world::Fingerprint;

/// The reply starts before the first request is read: some clients wait for it before they send.
pub(super) fn follow(service: &Service, client: &Client, inbox: Inbox) -> Messages {
    let start = Session::start(service.clone(), client.clone(), inbox);
    let messages = |session| {
        stream::try_unfold(session, async |session: Option<Session>| {
            let Some(mut session) = session else {
                return Ok(None);
            };
            Ok((session.next().await?).map(|message| (message, Some(session))))
        })
    };
    stream::once(start).map_ok(messages).try_flatten().boxed()
}

struct Session {
    service: Service,
    choice: WorldRef,
    fingerprint: Fingerprint,
    follower: Follower,
    /// Only the newest request matters, so a client that reads slowly can go on sending.
    newest: watch::Receiver<Result<Sighting, Status>>,
    /// Whether the client may still send.
    open: bool,
    _reader: AbortOnDropHandle<()>,
}

impl Session {
    /// `None` if the client sends nothing.
    async fn start(
        service: Service,
        client: Client,
        mut inbox: Inbox,
    ) -> Result<Option<Self>, Status> {
        let Some(first) = inbox.next::<FollowViewersRequest>().await? else {
            return Ok(None);
        };
        check_count("have", first.have.len(), MAX_VIEWER_TILES)?;
        let sighting = sighting(&first, &Sighting::default())?;
        let layers = layers(first.layers.clone())?;
        let choice = WorldRef::from(first.world.clone().unwrap_or_default());
        let world = service.world(&client, &choice).await?;
        let fingerprint = world.fingerprint();
        let mut follower = Follower::new(&service, &client, world, layers)?;
        let have = first.have.into_iter().map(Into::into).collect();
        follower.update(sighting.clone(), have).await?;

        let fixed = (
            first.world.unwrap_or_default(),
            first.layers.unwrap_or_default(),
        );
        let (sender, newest) = watch::channel(Ok(sighting.clone()));
        let reader = tokio::spawn(async move {
            if let Err(status) = read(inbox, fixed, sighting, &sender).await {
                sender.send_modify(|newest| *newest = Err(status));
            }
        });
        Ok(Some(Self {
            service,
            choice,
            fingerprint,
            follower,
            newest,
            open: true,
            _reader: AbortOnDropHandle::new(reader),
        }))
    }

    async fn next(&mut self) -> Result<Option<Rope>, Status> {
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
                        let sighting = self.newest.borrow_and_update().clone()?;
                        self.follower.update(sighting, Vec::new()).await?;
                        (caught_up, updates) = (false, updates + 1);
                    }
                }
                event = self.follower.next(), if !caught_up => match event {
                    Some(event) => return Ok(Some(self.encode(event?))),
                    None => caught_up = true,
                },
            }
        }
        Ok(None)
    }

    fn encode(&self, event: Event) -> Rope {
        use follow_viewers_response::Event::{CaughtUp, Unload};
        let response = |event| {
            let fingerprint = self.fingerprint.to_string();
            Rope::of(&proto::FollowViewersResponse { event, fingerprint })
        };
        let message = match event {
            Event::Tile(tile) => with_tile(response(None), *tile),
            Event::Unload(key) => response(Some(Unload(key.into()))),
            Event::CaughtUp(sequence) => response(Some(CaughtUp(sequence))),
        };
        message.framed()
    }
}

/// Passes on every request after the first.
async fn read(
    mut inbox: Inbox,
    (world, layers): (proto::WorldRef, proto::Layers),
    mut last: Sighting,
    sender: &watch::Sender<Result<Sighting, Status>>,
) -> Result<(), Status> {
    let fixed = |field| Err(Error::invalid(field, "cannot change after the first message").into());
    while let Some(request) = inbox.next::<FollowViewersRequest>().await? {
        if request.world.as_ref().is_some_and(|other| *other != world) {
            return fixed("world");
        }
        if (request.layers.as_ref()).is_some_and(|other| *other != layers) {
            return fixed("layers");
        }
        if !request.have.is_empty() {
            return fixed("have");
        }
        last = sighting(&request, &last)?;
        sender.send_modify(|newest| *newest = Ok(last.clone()));
    }
    Ok(())
}

/// Checks the viewers here as well as in the plan, which may never see this request.
fn sighting(request: &FollowViewersRequest, last: &Sighting) -> Result<Sighting, Error> {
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
    Ok(Sighting {
        viewers: viewers.collect::<Result<_, Error>>()?,
        radius: or_last(request.radius, last.radius),
        detail_radius: or_last(request.detail_radius, last.detail_radius),
        sequence: request.sequence,
    })
}
