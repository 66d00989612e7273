//! Questions about the ground, each answered in the cheapest place that suits it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::pool::{JobSpec, Lane};
use super::{
    Client, Error, MAX_REPLY_BYTES, Reservation, Service, StreamPermit, Use, check_layers,
};
use crate::edit::Snapshot;
use crate::interrupt::Interrupt;
use crate::query::{Ground, QueryError, check_points};
use crate::tile::{Contents, Layer, LayerKey};
use crate::world::{Output, World};

/// Work that takes little longer than handing it to another thread would.
const INLINE: Duration = Duration::from_micros(100);
/// The most estimated work in one query.
const MAX_WORK: Duration = Duration::from_secs(10);
/// A query's cost depends on the ground and the cache, so it tries each lane in turn. Each budget
/// dwarfs the one before, so the failed tries add little.
const ATTEMPTS: [(Lane, Duration); 3] = [
    (Lane::Quick, Duration::from_millis(2)),
    (Lane::Bulk, Duration::from_millis(40)),
    (Lane::Long, MAX_WORK),
];
/// Estimates can be wrong, so a try is also stopped once it has really taken this many budgets.
const OVERRUN: u32 = 4;

/// Which fields to sample, and where.
pub(crate) struct FieldQuery {
    pub x: Vec<f64>,
    pub y: Vec<f64>,
    pub fields: Vec<String>,
    pub biomes: bool,
}

impl Service {
    /// Answers a query over the cached tiles. `field` is what to ask for less of if it is too long.
    /// Unless it `may_compile` a sampler, it is first tried on the calling thread.
    pub(crate) async fn query<T: Send + 'static>(
        &self,
        client: &Client,
        world: &World,
        (field, may_compile): (&str, bool),
        ask: impl Fn(Ground) -> Result<T, QueryError> + Send + Sync + 'static,
    ) -> Result<T, Error> {
        let (service, world) = (self.clone(), world.clone());
        let work = move |budget| {
            let heightmap = |tile| {
                let key = LayerKey {
                    world: world.fingerprint(),
                    revision: 0,
                    tile: Some(tile),
                    layer: Layer::Heights,
                };
                match service.0.cache.layer(&key)? {
                    Contents::Heightmap(map) => Some(map),
                    _ => None,
                }
            };
            ask(Ground::new(&world)
                .with_tiles(&heightmap)
                .with_budget(budget))
        };
        match (!may_compile).then(|| attempt(INLINE, &work)) {
            None | Some(Err(QueryError::OverBudget)) => {
                self.try_each_lane(client, field, work).await
            }
            Some(answer) => Ok(answer?),
        }
    }

    /// Each field's values, then the biomes' indices, and room to send them.
    pub(crate) async fn sample_fields(
        &self,
        client: &Client,
        world: &World,
        query: FieldQuery,
    ) -> Result<(Vec<Vec<f32>>, Reservation), Error> {
        let room = self
            .0
            .budget
            .reserve(client, Use::Reply, query.reply_bytes(world)?)
            .await;
        let world = world.clone();
        let work = move |budget: Duration| {
            let FieldQuery {
                x,
                y,
                fields,
                biomes,
            } = &query;
            let fields = fields.iter().map(|name| Output::Field(name));
            let outputs: Vec<_> = fields.chain(biomes.then_some(Output::Biome)).collect();
            let reader = Snapshot::from(&world)
                .reader(&outputs)
                .expect("they have been checked");
            if reader.sampler().cost() * x.len() as f64 > budget.as_nanos() as f64 {
                return Err(QueryError::OverBudget);
            }
            let mut values = vec![vec![0.0; x.len()]; outputs.len()];
            reader.points(
                x,
                y,
                &mut Vec::from_iter(values.iter_mut().map(Vec::as_mut_slice)),
            )?;
            Ok(values)
        };
        Ok((self.try_each_lane(client, "x", work).await?, room))
    }

    async fn try_each_lane<T: Send + 'static>(
        &self,
        client: &Client,
        field: &str,
        work: impl Fn(Duration) -> Result<T, QueryError> + Send + Sync + 'static,
    ) -> Result<T, Error> {
        let work = Arc::new(work);
        for (lane, budget) in ATTEMPTS {
            let (work, cost) = (
                Arc::clone(&work),
                (budget / 4).min(Duration::from_millis(250)),
            );
            let spec = JobSpec {
                client,
                lane,
                cost,
                sheddable: true,
            };
            match self
                .0
                .pool
                .submit(spec, move |_| Ok(attempt(budget, &*work)))
                .await?
            {
                Err(QueryError::OverBudget) => {}
                answer => return Ok(answer?),
            }
        }
        let message =
            format!("this is past the limit of {MAX_WORK:?} of work for a call; ask for less");
        Err(Error::invalid(field, message))
    }
}

fn attempt<T>(
    budget: Duration,
    work: &impl Fn(Duration) -> Result<T, QueryError>,
) -> Result<T, QueryError> {
    let interrupt = Interrupt {
        deadline: Some(Instant::now() + OVERRUN * budget),
        ..Interrupt::current()
    };
    let answer = interrupt.scope(|| work(budget));
    match interrupt.is_requested() {
        true => Err(QueryError::OverBudget),
        false => answer,
    }
}

impl StreamPermit {
    /// Does work for the stream, which is never refused: at once if it is short.
    pub(super) async fn plan<T: Send + 'static>(
        &self,
        cost: Duration,
        work: impl FnOnce() -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        if cost <= INLINE {
            return work();
        }
        let spec = JobSpec {
            sheddable: false,
            ..JobSpec::query(&self.client, cost)
        };
        self.service.0.pool.submit(spec, |_| work()).await
    }
}

impl FieldQuery {
    /// Checks the query, and gives the size of its reply.
    fn reply_bytes(&self, world: &World) -> Result<usize, Error> {
        check_points(&self.x, &self.y)?;
        let fields = self.fields.iter().cloned().map(Layer::Field);
        let layers: Vec<_> = fields.chain(self.biomes.then_some(Layer::Biomes)).collect();
        check_layers(world, &layers, "")?;
        if layers.is_empty() {
            return Err(Error::invalid("fields", "name a field, or set `biomes`"));
        }
        let names: usize = self.fields.iter().map(|name| name.len() + 16).sum();
        let per_point = 4 * self.fields.len() + 2 * usize::from(self.biomes);
        let bytes = self.x.len() * per_point + names + 64;
        if bytes >= MAX_REPLY_BYTES {
            let message = format!(
                "the reply would take {bytes} bytes, past the limit of 4 MiB; ask for fewer fields \
                 or points at a time"
            );
            return Err(Error::invalid("fields", message));
        }
        Ok(bytes)
    }
}
