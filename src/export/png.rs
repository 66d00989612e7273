//! PNG files.
//!
//! All use the Paeth filter and the fixed-table deflate. On terrain, searching for matches makes
//! files an eighth smaller and takes three to six times as long.

use std::io::{self, Write};
use std::sync::Mutex;

use png::{BitDepth, ColorType, Compression, Encoder, Filter};

use super::bands::Bands;
use super::{Destination, Error};
use crate::tile::encode_u16;

const IN_MEMORY: &str = "the size is valid, and memory takes every write";

/// Rows of `width` pixels of red, green and blue.
pub fn rgb(width: usize, pixels: &[[u8; 3]]) -> Vec<u8> {
    let mut file = Vec::new();
    let encoder = encoder(&mut file, [width, pixels.len() / width], ColorType::Rgb);
    finish(encoder, pixels.as_flattened());
    file
}

/// Rows of `width` indices into a palette.
pub fn indexed(width: usize, indices: &[u8], palette: &[[u8; 3]]) -> Vec<u8> {
    let mut file = Vec::new();
    let mut encoder = encoder(
        &mut file,
        [width, indices.len() / width],
        ColorType::Indexed,
    );
    encoder.set_palette(palette.as_flattened());
    encoder.set_filter(Filter::Up);
    finish(encoder, indices);
    file
}

/// Streams 16-bit grey, with `range` spread over the codes.
pub fn write_grey16(bands: Bands, range: [f32; 2], file: &Destination) -> Result<(), Error> {
    let Bands { grid, order, .. } = bands;
    // The encoder panics at some failed writes and ignores others, so it only ever writes to memory.
    let spool = Spool::default();
    let mut encoder = encoder(&spool, [grid.width, grid.height], ColorType::Grayscale);
    encoder.set_depth(BitDepth::Sixteen);
    let mut writer = encoder.write_header().expect(IN_MEMORY);
    let mut stream = writer.stream_writer_with_size(1 << 16).expect(IN_MEMORY);
    let big_endian = |values: &mut [f32]| -> Vec<u16> {
        encode_u16(values, range)
            .iter()
            .map(|code| code.to_be())
            .collect()
    };
    bands.run(big_endian, |_, codes| {
        for row in order.rows(&codes, grid.width) {
            stream
                .write_all(bytemuck::cast_slice(row))
                .expect(IN_MEMORY);
        }
        spool.drain(file)
    })?;
    stream.finish().expect(IN_MEMORY);
    writer.finish().expect(IN_MEMORY);
    spool.drain(file)
}

fn encoder<'a, W: Write>(out: W, size: [usize; 2], color: ColorType) -> Encoder<'a, W> {
    let mut encoder = Encoder::new(out, size[0] as u32, size[1] as u32);
    encoder.set_color(color);
    encoder.set_compression(Compression::Fast);
    encoder.set_filter(Filter::Paeth);
    encoder
}

fn finish(encoder: Encoder<impl Write>, bytes: &[u8]) {
    let mut writer = encoder.write_header().expect(IN_MEMORY);
    writer.write_image_data(bytes).expect(IN_MEMORY);
    writer.finish().expect(IN_MEMORY);
}

/// Bytes on their way to a file.
#[derive(Default)]
struct Spool(Mutex<Vec<u8>>);

impl Spool {
    fn drain(&self, file: &Destination) -> Result<(), Error> {
        let mut bytes = self.0.lock().expect(IN_MEMORY);
        file.write(&bytes)?;
        bytes.clear();
        Ok(())
    }
}

impl Write for &Spool {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().expect(IN_MEMORY).write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
