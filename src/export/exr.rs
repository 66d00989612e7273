//! OpenEXR files: one channel, `Y`, of 32-bit floats in uncompressed scan lines.

use std::io::{self, BufWriter, Seek};

use exr::block::chunk::{Chunk, CompressedBlock, CompressedScanLineBlock};
use exr::block::writer::ChunksWriter;
use exr::meta::BlockDescription;
use exr::meta::attribute::{ChannelDescription, LineOrder, SampleType};
use exr::meta::header::Header;
use exr::prelude::Compression;

use super::bands::Bands;
use super::{Destination, Error};

/// Streams the values, after `scale` has changed them in place.
pub fn write(
    bands: Bands,
    scale: impl Fn(&mut [f32]) + Sync,
    file: &Destination,
) -> Result<(), Error> {
    if file.handle().stream_position().is_err() {
        let cause = "an exr file's index is written last, which a pipe does not allow";
        return Err(file.error(io::Error::other(cause)));
    }
    let Bands { grid, order, .. } = bands;
    let channel = ChannelDescription::new("Y", SampleType::F32, true);
    let header = Header::new("".into(), (grid.width, grid.height), vec![channel].into());
    let mut header = header.with_encoding(
        Compression::Uncompressed,
        BlockDescription::ScanLines,
        LineOrder::Increasing,
    );
    header.own_attributes.layer_name = None;
    let failed = |error| match error {
        exr::error::Error::Io(cause) => file.error(cause),
        other => file.error(io::Error::other(other)),
    };

    let mut streamed = Ok(());
    let out = BufWriter::with_capacity(1 << 18, file.handle());
    let finished = exr::block::write(out, vec![header].into(), true, |_, chunks| {
        let mut y = 0;
        streamed = bands.run(scale, |values, ()| {
            order.rows(values, grid.width).try_for_each(|row| {
                y += 1;
                chunks
                    .write_chunk(y - 1, scan_line(y - 1, row))
                    .map_err(failed)
            })
        });
        Ok(())
    });
    streamed.and(finished.map_err(failed))
}

fn scan_line(y: usize, row: &[f32]) -> Chunk {
    let line = CompressedScanLineBlock {
        y_coordinate: y as i32,
        compressed_pixels_le: bytemuck::cast_slice(row).to_vec(),
    };
    Chunk {
        layer_index: 0,
        compressed_block: CompressedBlock::ScanLine(line),
    }
}
