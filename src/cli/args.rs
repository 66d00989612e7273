//! Arguments that several commands share.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use clap::ValueHint;

use crate::export::{Area, seed_named};
use crate::grid::check_coordinate;
use crate::world::{OverrideError, Overrides, World, builtin};

/// A world, with the seed and params to give it.
#[derive(clap::Args)]
pub struct WorldArgs {
    /// A world file, or the name of a built-in world
    #[arg(value_hint = ValueHint::FilePath)]
    pub world: PathBuf,
    /// Use this seed, an integer or text, in place of the file's
    #[arg(long, allow_negative_numbers = true)]
    seed: Option<String>,
    /// Set one of the world's params; may be repeated
    #[arg(long = "param", value_name = "NAME=VALUE", value_parser = param)]
    params: Vec<(String, f64)>,
}

impl WorldArgs {
    /// Compiles the world under the seed and params.
    pub fn open(&self) -> Result<World> {
        let world = open_world(&self.world)?;
        let overrides = self.overrides();
        if overrides == Overrides::default() {
            return Ok(world);
        }
        world.with(&overrides).map_err(|error| match error {
            OverrideError::Invalid(problems) => problems.into(),
            other => other.into(),
        })
    }

    /// What `--seed` and `--param` ask for.
    pub fn overrides(&self) -> Overrides {
        Overrides {
            seed: self.seed.as_deref().map(seed_named),
            params: self.params.iter().cloned().collect(),
        }
    }
}

/// Compiles what a WORLD argument names.
pub fn open_world(world: &Path) -> Result<World> {
    Ok(match Source::find(world)? {
        Source::File(path) => World::open(path)?,
        Source::Builtin { name } => World::builtin(name)?,
    })
}

/// What a WORLD argument names.
pub enum Source<'a> {
    File(&'a Path),
    Builtin { name: &'static str },
}

impl<'a> Source<'a> {
    /// A file wins over a built-in world of the same name. A folder, such as a bake's, does not.
    pub fn find(world: &'a Path) -> Result<Self> {
        let built_in = builtin::WORLDS
            .iter()
            .find(|(name, _)| world == Path::new(name));
        match built_in {
            Some(&(name, _)) if !world.is_file() => Ok(Self::Builtin { name }),
            _ if world.try_exists().unwrap_or(true) => Ok(Self::File(world)),
            _ => {
                let names: Vec<_> = builtin::WORLDS.iter().map(|(name, _)| *name).collect();
                let with_extension = world.with_added_extension("toml");
                let (world, names) = (world.display(), names.join(", "));
                if with_extension.is_file() {
                    bail!(
                        "{world}: no such file; did you mean {}?",
                        with_extension.display()
                    );
                }
                bail!("{world}: no such file, and the built-in worlds are {names}")
            }
        }
    }
}

/// Refuses to write over a file that the world is made from.
pub fn check_output(world: &World, output: &Path) -> Result<()> {
    refuse_to_overwrite(world.files(), output, "the world is made from this file")
}

/// Fails, for the given reason, if `output` is one of the files.
pub fn refuse_to_overwrite<'a>(
    files: impl IntoIterator<Item = &'a PathBuf>,
    output: &Path,
    reason: &str,
) -> Result<()> {
    let Ok(target) = output.canonicalize() else {
        return Ok(());
    };
    if files
        .into_iter()
        .any(|file| file.canonicalize().is_ok_and(|file| file == target))
    {
        bail!("{}: {reason}; choose another output", output.display());
    }
    Ok(())
}

fn param(text: &str) -> Result<(String, f64), String> {
    let (name, value) = text.split_once('=').ok_or("expected NAME=VALUE")?;
    Ok((name.trim().to_owned(), number(value)?))
}

fn number(text: &str) -> Result<f64, String> {
    let parsed = text
        .trim()
        .parse()
        .ok()
        .filter(|value: &f64| value.is_finite());
    parsed.ok_or_else(|| format!("{text:?} is not a finite number"))
}

/// Parses a number above 0.
pub fn positive(text: &str) -> Result<f64, String> {
    Some(number(text)?)
        .filter(|&value| value > 0.0)
        .ok_or_else(|| "must be above 0".into())
}

/// Parses `N` numbers with commas between them.
pub fn numbers<const N: usize>(text: &str) -> Result<[f64; N], String> {
    let values = text.split(',').map(number).collect::<Result<Vec<_>, _>>()?;
    values
        .try_into()
        .map_err(|_| format!("expected {N} numbers with commas between them"))
}

/// Parses `X,Y` in metres.
pub fn position(text: &str) -> Result<[f64; 2], String> {
    let [x, y] = numbers(text)?.map(|value| check_coordinate(value).map_err(|e| e.to_string()));
    Ok([x?, y?])
}

/// Parses `X0,Y0,X1,Y1` in metres.
pub fn area(text: &str) -> Result<Area, String> {
    Area::new(numbers(text)?).map_err(|error| error.to_string())
}

/// Parses `W,H`, or one number for a square.
pub fn size(text: &str) -> Result<[usize; 2], String> {
    let (width, height) = text.split_once([',', 'x']).unwrap_or((text, text));
    let side = |side: &str| {
        let parsed = side
            .trim()
            .parse()
            .ok()
            .filter(|&samples: &usize| samples > 0);
        parsed.ok_or_else(|| format!("{side:?} is not a whole number of samples, 1 or more"))
    };
    Ok([side(width)?, side(height)?])
}
