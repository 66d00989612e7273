//! A seed and params that replace a world file's own.

use std::collections::BTreeMap;

use super::blueprint::Param;
use super::error::WorldError;
use crate::expr::suggest;

/// What a request may change about a world.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Overrides {
    /// Replaces the seed.
    pub seed: Option<i64>,
    /// Replaces these params' values.
    pub params: BTreeMap<String, f64>,
}

/// Why overrides were refused. Its text quotes no source, so it is safe to send to clients.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum OverrideError {
    /// The world has no such param.
    #[error("the world has no param `{}`{}", name.escape_debug(), help.as_ref().map_or(String::new(), |help| format!("; {help}")))]
    UnknownParam {
        /// The name that was asked for, cut short if it is long.
        name: String,
        /// The nearest name that there is.
        help: Option<String>,
    },
    /// A value is NaN, or outside its param's range.
    #[error("the param `{name}` must be from {min} to {max}, not {value:?}")]
    OutOfRange {
        /// The param.
        name: String,
        /// The value that was asked for.
        value: f64,
        /// The least that it can be.
        min: f64,
        /// The greatest that it can be.
        max: f64,
    },
    /// The values are in range, but an expression cannot take them.
    #[error("the world does not compile with these params: {}", .0.problems()[0].message)]
    Invalid(WorldError),
}

impl Overrides {
    /// `params` with these values.
    pub(super) fn apply(&self, params: &[Param]) -> Result<Vec<Param>, OverrideError> {
        let mut params = params.to_vec();
        for (name, &value) in &self.params {
            let Some(param) = params.iter_mut().find(|param| param.name == *name) else {
                let help = suggest(name, params.iter().map(|param| param.name.as_str()));
                return Err(OverrideError::UnknownParam {
                    name: name.chars().take(128).collect(),
                    help,
                });
            };
            let Param { min, max, .. } = *param;
            if !(min..=max).contains(&value) {
                return Err(OverrideError::OutOfRange {
                    name: name.clone(),
                    value,
                    min,
                    max,
                });
            }
            // Adding 0 turns -0 into 0.
            param.value = value + 0.0;
        }
        Ok(params)
    }
}
