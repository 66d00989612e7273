//! Encodes replies as lists of buffers, so that cached layers are sent without being copied.

use std::collections::VecDeque;

use bytes::Bytes;
use prost::Message;

use crate::{proto, service};

/// The bytes before each gRPC message: a compression flag and a length.
pub(super) const PREFIX: usize = 5;
/// Shorter buffers are cheaper to copy than to send as frames of their own.
const WORTH_SHARING: usize = 4 << 10;

/// Protobuf bytes in pieces. Fields may come in any order, so a message is the sum of its parts.
#[derive(Debug, Default)]
pub(super) struct Rope {
    pieces: VecDeque<Bytes>,
    len: usize,
}

impl Rope {
    pub fn of(message: &impl Message) -> Self {
        Bytes::from(message.encode_to_vec()).into()
    }

    /// A `Tile`. The numbers are those of its fields in the proto.
    pub fn tile(tile: service::Tile) -> Self {
        use std::mem::take;
        let mut tile = proto::Tile::from(tile);
        let grids = [&mut tile.heights, &mut tile.normals, &mut tile.biomes].map(take);
        let (mesh, fields) = (tile.mesh.take(), take(&mut tile.fields));
        let mut rope = Self::of(&tile).with_bytes(10, grids);
        if let Some(mut mesh) = mesh {
            let m = &mut mesh;
            let buffers = [&mut m.positions, &mut m.normals, &mut m.uvs, &mut m.indices].map(take);
            rope = rope.with(14, Self::of(&mesh).with_bytes(2, buffers));
        }
        fields.into_iter().fold(rope, |rope, (name, values)| {
            rope.with(15, Self::default().with_bytes(1, [name.into(), values]))
        })
    }

    /// Adds a length-delimited field, whose number is below 16.
    pub fn with(mut self, number: u8, value: Self) -> Self {
        let mut header = Vec::with_capacity(1 + prost::length_delimiter_len(value.len));
        header.push(number << 3 | 2);
        prost::encode_length_delimiter(value.len, &mut header).expect("a Vec grows");
        self.len += header.len() + value.len;
        self.pieces.push_back(header.into());
        self.pieces.extend(value.pieces);
        self
    }

    /// Adds fields with consecutive numbers, leaving out the empty ones.
    pub fn with_bytes(self, first: u8, values: impl IntoIterator<Item = Bytes>) -> Self {
        let present = (first..).zip(values).filter(|(_, value)| !value.is_empty());
        present.fold(self, |rope, (number, value)| {
            rope.with(number, value.into())
        })
    }

    /// Puts gRPC's prefix in front, and joins neighbouring short pieces.
    pub fn framed(self) -> Self {
        let is_short = |piece: &Bytes| piece.len() < WORTH_SHARING;
        let short = self.pieces.iter().filter(|piece| is_short(piece));
        let mut joined =
            bytes::BytesMut::with_capacity(PREFIX + short.map(Bytes::len).sum::<usize>());
        joined.extend_from_slice(&[0]);
        joined.extend_from_slice(&(self.len as u32).to_be_bytes());
        let mut pieces = VecDeque::new();
        for piece in self.pieces {
            if is_short(&piece) {
                joined.extend_from_slice(&piece);
            } else {
                pieces.extend([joined.split().freeze(), piece]);
            }
        }
        pieces.push_back(joined.freeze());
        pieces.retain(|piece| !piece.is_empty());
        let len = PREFIX + self.len;
        Self { pieces, len }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn pop(&mut self) -> Option<Bytes> {
        let piece = self.pieces.pop_front()?;
        self.len -= piece.len();
        Some(piece)
    }
}

impl From<Bytes> for Rope {
    fn from(bytes: Bytes) -> Self {
        Self {
            len: bytes.len(),
            pieces: [bytes].into(),
        }
    }
}
