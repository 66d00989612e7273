//! The messages that a store keeps. Stores outlive releases, so no field's number or meaning may change.

use std::collections::BTreeMap;

use prost::Message;
use sha2::{Digest, Sha256};

use super::{StoreError, fingerprint_of};
use crate::edit::{Checkpoints, Edit};
use crate::proto;
use crate::save::{EditError, Save, Settings};
use crate::world::{Bundle, Overrides, World};

/// All that a save is before its first edit.
#[derive(Clone, PartialEq, Message)]
pub(super) struct Definition {
    /// The name of the world file.
    #[prost(string, tag = "1")]
    main: String,
    #[prost(btree_map = "string, bytes", tag = "2")]
    files: BTreeMap<String, Vec<u8>>,
    #[prost(sfixed64, tag = "3")]
    seed: i64,
    #[prost(btree_map = "string, double", tag = "4")]
    params: BTreeMap<String, f64>,
    #[prost(float, optional, tag = "5")]
    min_height: Option<f32>,
    #[prost(float, optional, tag = "6")]
    max_height: Option<f32>,
}

/// One revision.
#[derive(Clone, PartialEq, Message)]
pub(super) struct Record {
    /// Empty for none.
    #[prost(bytes = "vec", tag = "1")]
    pub request_id: Vec<u8>,
    /// An encoded [`Edits`].
    #[prost(bytes = "vec", tag = "2")]
    pub edits: Vec<u8>,
}

#[derive(Clone, PartialEq, Message)]
struct Edits {
    #[prost(message, repeated, tag = "1")]
    edits: Vec<proto::Edit>,
}

/// The end of a log: its length, and a hash that chains through all of its records.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Head {
    pub revision: u64,
    pub hash: i64,
}

impl Definition {
    pub fn new(world: &World, [min_height, max_height]: [Option<f32>; 2]) -> Self {
        let bundle = world.bundle();
        Self {
            main: bundle.main().into(),
            files: bundle
                .files()
                .map(|(name, contents)| (name.into(), contents.into()))
                .collect(),
            seed: world.seed().0 as i64,
            params: world
                .params()
                .iter()
                .map(|param| (param.name.clone(), param.value))
                .collect(),
            min_height,
            max_height,
        }
    }

    fn compile(&self) -> Result<World, StoreError> {
        let mut bundle = Bundle::new(&self.main, []);
        (self.files.iter()).for_each(|(name, contents)| bundle.insert(name, &contents[..]));
        let overrides = Overrides {
            seed: Some(self.seed),
            params: self.params.clone(),
        };
        let world = World::from_bundle(&bundle).map_err(StoreError::damaged)?;
        world.with(&overrides).map_err(StoreError::damaged)
    }

    /// Another world under this seed, and those of these params that it still has.
    pub fn carry_over(&self, world: &World) -> Result<World, EditError> {
        let mut params = self.params.clone();
        params.retain(|name, _| world.params().iter().any(|param| param.name == *name));
        let overrides = Overrides {
            seed: Some(self.seed),
            params,
        };
        world
            .with(&overrides)
            .map_err(|error| EditError::new("world", error))
    }

    /// `min_height` and `max_height`, widened to hold a world's range.
    pub fn heights_around(&self, world: &World) -> [Option<f32>; 2] {
        let Some([low, high]) = world.height_range() else {
            return [None; 2];
        };
        [
            self.min_height.map(|own| own.min(low)),
            self.max_height.map(|own| own.max(high)),
        ]
    }

    /// The save at revision 0. `world` is what [`Self::compile`] gives.
    pub fn start(
        &self,
        world: World,
        id: i64,
        checkpoints: &Checkpoints,
    ) -> Result<Save, StoreError> {
        let settings = Settings {
            id: (id as u64).into(),
            min_height: self.min_height,
            max_height: self.max_height,
            scratch_folder: Some(std::env::temp_dir()),
            checkpoints: checkpoints.clone(),
        };
        Ok(Save::new(world, settings)?)
    }

    /// Compiles the save at revision 0, and checks that it has the fingerprint that was stored with it.
    pub fn restart(
        &self,
        id: i64,
        fingerprint: &str,
        checkpoints: &Checkpoints,
    ) -> Result<Save, StoreError> {
        let save = self.start(self.compile()?, id, checkpoints)?;
        match fingerprint_of(&save) == fingerprint {
            true => Ok(save),
            false => Err(StoreError::damaged("its world has another fingerprint")),
        }
    }
}

impl Record {
    pub fn new(request_id: Vec<u8>, edits: Vec<Edit>) -> Self {
        let edits = Edits {
            edits: edits.into_iter().map(Into::into).collect(),
        };
        Self {
            request_id,
            edits: edits.encode_to_vec(),
        }
    }

    pub fn decode_edits(&self) -> Result<Vec<Edit>, StoreError> {
        let Edits { edits } = Edits::decode(&self.edits[..]).map_err(StoreError::damaged)?;
        edits
            .into_iter()
            .map(|edit| edit.try_into().map_err(StoreError::damaged))
            .collect()
    }
}

impl Head {
    pub fn after(self, record: &Record) -> Self {
        let digest = Sha256::new_with_prefix(self.hash.to_le_bytes())
            .chain_update((record.request_id.len() as u64).to_le_bytes())
            .chain_update(&record.request_id)
            .chain_update(&record.edits)
            .finalize();
        Self {
            revision: self.revision + 1,
            hash: i64::from_le_bytes(std::array::from_fn(|n| digest[n])),
        }
    }
}
