//! `terrain save`, and the arguments that name a save in place of a world.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::{Subcommand, ValueHint};

use super::args::{self, WorldArgs};
use super::interrupt::discard_on_signal;
use crate::edit::Snapshot;
use crate::export::Destination;
use crate::save::Save;
use crate::store::{Archive, SaveInfo, Store};
use crate::world::World;

const EXAMPLES: &str = "\
Examples:
  terrain save list --store saves.db
  terrain save export realm-1 -o realm-1.save --store saves.db
  terrain save import realm-1.save --store postgres://terrain@db/terrain
  terrain save import realm-1.save --name realm-2 --world island.toml --store saves.db";

/// List, back up and move saves
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    store: StoreArg,
}

#[derive(Subcommand)]
enum Action {
    /// List the saves, each with its revision, fingerprint and world
    List,
    /// Write a save to a file, with its world's files and its seed
    Export {
        /// The save
        name: String,
        /// The file to write
        #[arg(short, long, value_name = "FILE", value_hint = ValueHint::FilePath)]
        output: PathBuf,
    },
    /// Make a new save from a file
    Import {
        /// A file that `terrain save export` wrote
        #[arg(value_hint = ValueHint::FilePath)]
        file: PathBuf,
        /// The new save's name [default: the old one's]
        #[arg(long)]
        name: Option<String>,
        /// Replay the edits on this world file or built-in world, under the save's seed and params
        #[arg(long, value_hint = ValueHint::FilePath)]
        world: Option<PathBuf>,
    },
}

#[derive(clap::Args)]
struct StoreArg {
    /// A SQLite file, or a postgres:// address
    #[arg(long, global = true, env = "TERRAIN_STORE", hide_env_values = true)]
    store: Option<String>,
}

impl StoreArg {
    fn location(&self) -> Result<&str> {
        self.store
            .as_deref()
            .context("pass --store, or set TERRAIN_STORE")
    }

    /// Runs `work` on the store, and then closes it.
    #[tokio::main(flavor = "current_thread")]
    async fn with<T>(
        &self,
        may_create: bool,
        work: impl AsyncFnOnce(&Store) -> Result<T>,
    ) -> Result<T> {
        let store = match may_create {
            true => Store::open(self.location()?).await?,
            false => Store::open_existing(self.location()?).await?,
        };
        let result = work(&store).await;
        store.close().await;
        result
    }

    /// Refuses to write over the store.
    fn check_output(&self, output: &Path) -> Result<()> {
        let files = ["", "-wal", "-shm"].map(|end| {
            self.store
                .as_ref()
                .map(|store| PathBuf::from(store.clone() + end))
        });
        args::refuse_to_overwrite(files.iter().flatten(), output, "it is the store")
    }
}

pub fn run(args: &Args) -> Result<()> {
    let saves = match &args.action {
        Action::List => args
            .store
            .with(false, async |store| Ok(store.list().await?))?,
        Action::Export { name, output } => {
            args.store.check_output(output)?;
            let file = Destination::create(output)?;
            discard_on_signal([&file])?;
            let export = async |store: &Store| {
                Ok(store
                    .export(name, &mut BufWriter::new(file.handle()))
                    .await?)
            };
            let (save, is_a_file) = (
                args.store.with(false, export)?,
                file.partial_path().is_some(),
            );
            if is_a_file {
                file.handle().sync_all()?;
            }
            file.commit()?;
            // A pipe may be standard output itself.
            Vec::from_iter(is_a_file.then_some(save))
        }
        Action::Import { file, name, world } => {
            let place = || file.display().to_string();
            let archive = Archive::open(BufReader::new(File::open(file).with_context(place)?))
                .with_context(place)?;
            let world = world.as_deref().map(args::open_world).transpose()?;
            vec![args.store.with(true, async |store| {
                Ok(store.import(archive, name.as_deref(), world).await?)
            })?]
        }
    };
    let width = saves.iter().map(|save| save.name.len()).max().unwrap_or(0);
    for SaveInfo {
        name,
        world,
        fingerprint,
        revision,
    } in saves
    {
        writeln!(
            io::stdout(),
            "{name:width$}  revision {revision:<8}  {fingerprint}  {}",
            world.escape_debug()
        )?;
    }
    Ok(())
}

/// A world, or else a save.
#[derive(clap::Args)]
#[command(mut_arg("world", |world| world.required(false).required_unless_present("save")))]
pub struct GroundArgs {
    #[command(flatten)]
    world: Option<WorldArgs>,
    /// In place of WORLD: this save in --store, with its edits
    #[arg(long, value_name = "NAME", conflicts_with_all = ["world", "seed", "params"])]
    save: Option<String>,
    #[command(flatten)]
    store: StoreArg,
}

pub enum Opened {
    World(World),
    Save(Save),
}

impl GroundArgs {
    /// Opens it, unless it is made from the file that is to be written.
    pub fn open_for(&self, output: &Path) -> Result<Opened> {
        if let Some(world) = &self.world {
            let world = world.open()?;
            args::check_output(&world, output)?;
            return Ok(Opened::World(world));
        }
        self.store.check_output(output)?;
        let name = self.save.as_deref().unwrap_or_default();
        self.store.with(false, async |store| {
            Ok(Opened::Save(store.load(name).await?.current()))
        })
    }
}

impl Opened {
    pub fn snapshot(&self) -> Snapshot<'_> {
        match self {
            Self::World(world) => world.into(),
            Self::Save(save) => save.into(),
        }
    }
}
