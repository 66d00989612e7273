//! Which part of a bake this process does.

use std::str::FromStr;
use std::{env, fmt};

use anyhow::{Context, Result, anyhow, bail};

/// The variables in which Open MPI's and MPICH's launchers give a process its rank, and the count.
const LAUNCHERS: [[&str; 2]; 2] = [
    ["OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"],
    ["PMI_RANK", "PMI_SIZE"],
];
/// A Kubernetes Indexed Job gives each pod its index, but not the count.
const JOB_INDEX: &str = "JOB_COMPLETION_INDEX";

#[derive(clap::Args)]
#[group(id = "sharding")]
#[command(next_help_heading = "Sharding")]
pub struct Args {
    /// Do part I of N, counting from 0 [default: this process's rank under mpirun, or else 0/1]
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    /// In a Kubernetes Indexed Job, its `completions`; the part is JOB_COMPLETION_INDEX
    #[arg(long, value_name = "N", env = "TERRAIN_SHARDS")]
    shards: Option<u64>,
}

impl Args {
    pub fn resolve(&self) -> Result<Shard> {
        let variable = |name: &str| env::var(name).ok();
        let launched = LAUNCHERS
            .iter()
            .find_map(|[rank, size]| variable(rank).zip(variable(size)));
        let (index, count) = match (self.shard, self.shards, launched) {
            (Some(shard), ..) => return Ok(shard),
            (_, Some(count), _) => {
                let index = variable(JOB_INDEX)
                    .with_context(|| format!("--shards needs {JOB_INDEX}; use --shard I/N"));
                (index?, count.to_string())
            }
            (_, _, Some(rank_and_size)) => rank_and_size,
            _ if variable(JOB_INDEX).is_some() => {
                bail!(
                    "{JOB_INDEX} is set: pass --shards N with the Job's `completions`, or --shard 0/1 to bake everything"
                )
            }
            _ => return Ok(Shard::WHOLE),
        };
        let text = format!("{index}/{count}");
        text.parse()
            .map_err(|problem| anyhow!("the environment gives shard {text:?}: {problem}"))
    }
}

/// Every `count`th file, from number `index`. Neighbours cost alike, so shards take equal times.
#[derive(Clone, Copy, PartialEq)]
pub struct Shard {
    index: u64,
    count: u64,
}

impl Shard {
    pub const WHOLE: Self = Self { index: 0, count: 1 };

    pub fn is_first(self) -> bool {
        self.index == 0
    }

    /// How many of `total` files are this shard's.
    pub fn count_of(self, total: u64) -> u64 {
        total.saturating_sub(self.index).div_ceil(self.count)
    }

    /// The number of this shard's `n`th file.
    pub fn item(self, n: u64) -> u64 {
        n * self.count + self.index
    }
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text
            .split_once('/')
            .map(|(index, count)| (index.parse(), count.parse()))
        {
            Some((Ok(index), Ok(count))) if index < count => Ok(Self { index, count }),
            _ => Err("expected I/N, where I counts from 0 and is below N"),
        }
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}
