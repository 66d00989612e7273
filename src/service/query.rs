//! Questions about the ground, each answered in the cheapest place that suits it.

use std::sync::Arc;
use std::time::Duration;

use super::cache::{Entry, Key, Layer};
use super::layers::{check_outputs, outputs_cost};
use super::pool::{Lane, Order};
use super::{Client, Error, ErrorKind, MAX_REPLY_BYTES, Service};
use crate::grid::TileKey;
use crate::query::{Ground, QueryError, check_points};
use crate::tile::{Heightmap, TileError};
use crate::world::{Output, World};

/// Work that takes little longer than handing it to another thread would.
pub(super) const INLINE: Duration = Duration::from_micros(100);
/// The most estimated work in one query.
const MAX_WORK: Duration = Duration::from_secs(10);
/// A query's cost depends on the ground and the cache, so it tries each lane in turn. Each budget
/// dwarfs the one before, so the failed tries add little.
const ATTEMPTS: [(Lane, Duration); 3] = [
    (Lane::Quick, Duration::from_millis(2)),
    (Lane::Bulk, Duration::from_millis(40)),
    (Lane::Long, MAX_WORK),
];
/// Points evaluated between two checks for cancellation.
const BLOCK: usize = 4096;

/// Which fields to sample, and where.
pub(crate) struct FieldQuery {
    pub x: Vec<f64>,
    pub y: Vec<f64>,
    pub fields: Vec<String>,
    pub biomes: bool,
}

impl Service {
    /// Answers a query over the cached tiles. `field` is what to ask for less of if it is too long.
    pub(crate) async fn query<T: Send + 'static>(
        &self,
        client: &Client,
        world: &World,
        field: &str,
        ask: impl Fn(Ground) -> Result<T, QueryError> + Send + Sync + 'static,
    ) -> Result<T, Error> {
        self.0.pool.pace.hurry();
        match self.attempt(world, INLINE, &|| false, &ask) {
            Err(QueryError::OverBudget) => {}
            answer => return Ok(answer?),
        }
        let ask = Arc::new(ask);
        for (lane, budget) in ATTEMPTS {
            let (service, world, ask) = (self.clone(), world.clone(), Arc::clone(&ask));
            let cost = (budget / 4).min(Duration::from_millis(250));
            let job = self.submit(client, lane, cost, move |job| {
                Ok(service.attempt(&world, budget, &|| job.is_cancelled(), &*ask))
            });
            match job.await? {
                Err(QueryError::OverBudget) => {}
                answer => return Ok(answer?),
            }
        }
        Err(too_long(field))
    }

    /// Each field's values, then the biomes' indices.
    pub(crate) async fn sample_fields(
        &self,
        client: &Client,
        world: &World,
        query: FieldQuery,
    ) -> Result<Vec<Vec<f32>>, Error> {
        let cost = query.estimate(world)?;
        self.0.pool.pace.hurry();
        let world = world.clone();
        // Never inline: a new set of fields has to be compiled.
        let job = self.run(client, cost, move |job| {
            let fields = query.fields.iter().map(|name| match name.as_str() {
                "height" => Output::Height,
                name => Output::Field(name),
            });
            let outputs: Vec<_> = fields
                .chain(query.biomes.then_some(Output::Biome))
                .collect();
            let sampler = world.sampler(&outputs).map_err(TileError::from)?;
            if sampler.cost() * query.x.len() as f64 > MAX_WORK.as_nanos() as f64 {
                return Err(too_long("x"));
            }
            let mut values = vec![vec![0.0; query.x.len()]; outputs.len()];
            for (n, (x, y)) in query.x.chunks(BLOCK).zip(query.y.chunks(BLOCK)).enumerate() {
                job.check()?;
                let blocks = values
                    .iter_mut()
                    .map(|all| &mut all[n * BLOCK..][..x.len()]);
                sampler.points(x, y, &mut blocks.collect::<Vec<_>>())?;
            }
            Ok(values)
        });
        job.await
    }

    /// Does work for an admitted stream, which is never refused: at once if it is short.
    pub(super) async fn plan<T: Send + 'static>(
        &self,
        client: &Client,
        cost: Duration,
        work: impl FnOnce() -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        if cost <= INLINE {
            return work();
        }
        let order = Order {
            client,
            lane: Lane::of_query(cost),
            cost,
            sheddable: false,
        };
        self.0.pool.submit(order, |_| work()).await
    }

    fn attempt<T>(
        &self,
        world: &World,
        budget: Duration,
        cancelled: &dyn Fn() -> bool,
        ask: &impl Fn(Ground) -> Result<T, QueryError>,
    ) -> Result<T, QueryError> {
        let tiles = |key| self.cached_heightmap(world, key);
        let ground = Ground::new(world).with_tiles(&tiles);
        ask(ground.with_budget(budget).with_cancel(cancelled))
    }

    fn cached_heightmap(&self, world: &World, tile: TileKey) -> Option<Arc<Heightmap>> {
        let key = Key {
            world: world.fingerprint(),
            tile,
            layer: Layer::Heights,
        };
        match self.0.cache.get(&key)? {
            Entry::Heightmap(map) => Some(map),
            _ => None,
        }
    }
}

impl FieldQuery {
    /// Checks the query, and gives roughly how long it takes.
    fn estimate(&self, world: &World) -> Result<Duration, Error> {
        check_points(&self.x, &self.y)?;
        check_outputs(world, &self.fields, self.biomes, "")?;
        let outputs = self.fields.len() + usize::from(self.biomes);
        if outputs == 0 {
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
        let nanos = self.x.len() as f64 * outputs_cost(world, &self.fields, self.biomes, None);
        Ok(Duration::from_nanos(nanos as u64))
    }
}

fn too_long(field: &str) -> Error {
    let message =
        format!("this is past the limit of {MAX_WORK:?} of work for a call; ask for less");
    Error::invalid(field, message)
}

impl From<QueryError> for Error {
    fn from(error: QueryError) -> Self {
        match error {
            QueryError::Invalid { field, problem } => Self::invalid(field, problem),
            QueryError::NotFinite(error) => error.into(),
            QueryError::Cancelled => Self::new(ErrorKind::Cancelled, error),
            QueryError::OverBudget => Self::new(ErrorKind::Invalid, error),
        }
    }
}
