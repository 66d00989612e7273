//! A save as one file, for backups and for moving it between stores.
//!
//! After [`MAGIC`] come a header and then each revision's record. Each of them is a protobuf message
//! after its length, a little-endian `u32`.

use std::io::{self, Read, Write};

use futures_util::TryStreamExt;
use prost::Message;

use super::records::{Definition, Head, Record};
use super::replica::{GROUP_BYTES, replay};
use super::tables::{self, MOST_ROWS};
use super::{SaveInfo, Store, StoreError, check_name};
use crate::edit::{Edit, Operation};
use crate::save::EditError;
use crate::world::World;

/// The number is the format's version.
const MAGIC: &[u8; 15] = b"terrain save 1\n";

#[derive(Clone, PartialEq, Message)]
struct Header {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(message, required, tag = "2")]
    definition: Definition,
    /// The save's id and fingerprint where it came from, which check the definition.
    #[prost(sfixed64, tag = "3")]
    id: i64,
    #[prost(string, tag = "4")]
    fingerprint: String,
    /// The log's head, which checks the records.
    #[prost(uint64, tag = "5")]
    revision: u64,
    #[prost(sfixed64, tag = "6")]
    hash: i64,
}

/// A file whose header has been read.
pub(crate) struct Archive<R> {
    header: Header,
    file: R,
}

impl<R: Read> Archive<R> {
    pub fn open(mut file: R) -> Result<Self, StoreError> {
        let magic = read_bytes(&mut file, MAGIC.len())?;
        if magic != MAGIC {
            return Err(StoreError::Unreadable(
                match magic.starts_with(b"terrain save ") {
                    true => "the file is from a later release, or its line ends have been changed"
                        .into(),
                    false => "the file is not one that `terrain save export` wrote".into(),
                },
            ));
        }
        Ok(Self {
            header: read_message(&mut file)?,
            file,
        })
    }
}

impl Store {
    /// Writes a save as it is now, while others may go on editing it. It blocks on `file`.
    pub(crate) async fn export(
        &self,
        name: &str,
        file: &mut impl Write,
    ) -> Result<SaveInfo, StoreError> {
        let mut db = self.pool.acquire().await?;
        let entry = tables::find(&mut db, check_name(name)?).await?;
        let (Head { revision, hash }, definition) =
            (entry.head(), tables::definition(&mut db, &entry).await?);
        let header = Header {
            name: name.into(),
            definition,
            id: entry.id,
            fingerprint: entry.info.fingerprint.clone(),
            revision,
            hash,
        };
        file.write_all(MAGIC).map_err(file_error)?;
        write_message(file, &header)?;
        let (mut records, mut head) = (
            tables::records(&mut db, entry.id, [0, revision]),
            Head::default(),
        );
        while let Some(record) = records.try_next().await? {
            write_message(file, &record)?;
            head = head.after(&record);
        }
        file.flush().map_err(file_error)?;
        check_end(head, &header).map(|()| entry.info)
    }

    /// Makes a new save from a file, all of it or none, under another name or on another world if
    /// those are given. It blocks on the file.
    pub(crate) async fn import(
        &self,
        archive: Archive<impl Read>,
        name: Option<&str>,
        world: Option<World>,
    ) -> Result<SaveInfo, StoreError> {
        let (Archive { header, mut file }, mut head) = (archive, Head::default());
        let original =
            (header.definition).restart(header.id, &header.fingerprint, &self.checkpoints)?;
        let (own, name) = (
            original.snapshot().world().clone(),
            name.unwrap_or(&header.name),
        );
        let spacing = own.layout().spacing;
        let world = world.map_or(Ok(own), |world| header.definition.carry_over(&world))?;
        let definition = Definition::new(&world, header.definition.heights_around(&world));
        let (id, info, mut save) = self.new_save(name, &definition, &world)?;
        let mut transaction = self.pool.begin().await?;
        if !tables::create(&mut transaction, id, &info, &definition).await? {
            return Err(StoreError::AlreadyExists(name.into()));
        }
        while head.revision < header.revision {
            let (mut records, mut bytes) = (Vec::new(), 0);
            while head.revision < header.revision
                && records.len() < MOST_ROWS
                && bytes < GROUP_BYTES
            {
                let record: Record = read_message(&mut file)?;
                (head, bytes) = (head.after(&record), bytes + record.edits.len());
                records.push(record);
            }
            let batches: Vec<_> = records
                .iter()
                .map(Record::decode_edits)
                .collect::<Result<_, _>>()?;
            let is_patch = |edit: &Edit| matches!(edit.operation, Operation::Patch { .. });
            if world.layout().spacing != spacing && batches.iter().flatten().any(is_patch) {
                let problem = format!(
                    "its `spacing` must stay {spacing} m, since smoothings and patches are placed by sample"
                );
                return Err(EditError::new("world", problem).into());
            }
            let describe =
                |revision, error| EditError::new(format_args!("revision {revision}"), error).into();
            save = replay(save, batches, describe).await?;
            tables::append(&mut transaction, id, records, head).await?;
        }
        check_end(head, &header)?;
        transaction.commit().await?;
        Ok(SaveInfo {
            revision: head.revision,
            ..info
        })
    }
}

fn check_end(head: Head, header: &Header) -> Result<(), StoreError> {
    match (head.revision, head.hash) == (header.revision, header.hash) {
        true => Ok(()),
        false => Err(StoreError::damaged("its edits do not match their hash")),
    }
}

fn write_message(file: &mut impl Write, message: &impl Message) -> Result<(), StoreError> {
    // Neither database holds a value of over a gigabyte.
    let bytes = message.encode_to_vec();
    (file.write_all(&(bytes.len() as u32).to_le_bytes()))
        .and_then(|()| file.write_all(&bytes))
        .map_err(file_error)
}

fn read_message<M: Message + Default>(file: &mut impl Read) -> Result<M, StoreError> {
    let cut_short = || StoreError::Unreadable("the file is cut short".into());
    let length =
        u32::from_le_bytes(read_bytes(file, 4)?.try_into().map_err(|_| cut_short())?) as usize;
    let bytes = Some(read_bytes(file, length)?).filter(|bytes| bytes.len() == length);
    M::decode(&bytes.ok_or_else(cut_short)?[..]).map_err(StoreError::damaged)
}

/// Fewer at the end of the file. It takes no more memory than the file has bytes.
fn read_bytes(file: &mut impl Read, most: usize) -> Result<Vec<u8>, StoreError> {
    let mut bytes = Vec::new();
    file.take(most as u64)
        .read_to_end(&mut bytes)
        .map_err(file_error)?;
    Ok(bytes)
}

fn file_error(error: io::Error) -> StoreError {
    StoreError::Unreadable(format!("the file: {error}"))
}
