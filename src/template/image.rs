//! Painted maps and elevation data, from PNG files.

use std::fmt;
use std::io::Cursor;
use std::sync::{Arc, Mutex, Weak};

use png::{BitDepth, Decoder, Transformations};
use sha2::{Digest, Sha256};

use crate::kernel::raster::{Edge, Filter, Pixels, Placement, Raster};
use crate::sync::lock;

/// The most pixels along an image's side.
pub const MAX_SIDE: u32 = 32_768;
/// The most pixels in an image: a square of 8,193.
pub const MAX_PIXELS: u64 = 8193 * 8193;
/// No PNG within [`MAX_PIXELS`] needs more bytes than this, so a longer file need not be read.
pub const MAX_FILE_BYTES: u64 = 9 * MAX_PIXELS;

/// A decoded PNG. Its values are taken as stored, with no gamma or colour profile applied.
pub struct Image {
    size: [usize; 2],
    /// Grey, grey and alpha, RGB, or RGBA.
    channels: usize,
    /// Whether a value is two big-endian bytes.
    deep: bool,
    /// Row-major, north first.
    data: Vec<u8>,
    digest: [u8; 32],
    /// Lets rasters that read the image in the same way share their pixels.
    shared: Mutex<Vec<(Channel, Edge, Weak<Pixels>)>>,
}

/// Which number to read from a pixel. All but `Terrarium` run from 0 to 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Channel {
    /// The grey value, or the mean of red, green and blue.
    Grey,
    /// Red, or the grey value.
    Red,
    /// Green, or the grey value.
    Green,
    /// Blue, or the grey value.
    Blue,
    /// Opacity: 1 where the image has none.
    Alpha,
    /// Metres, as `256 R + G + B / 256 - 32768` over 8-bit channels.
    Terrarium,
}

/// Why an image cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum ImageError {
    /// It is damaged, or in another format.
    #[error("it is not a valid PNG: {0}")]
    Corrupt(#[from] png::DecodingError),
    /// It is past a limit.
    #[error(
        "it is {width} x {height} pixels, past the limit of {MAX_SIDE} a side and {MAX_PIXELS} in all"
    )]
    TooLarge {
        /// Pixels in a row.
        width: u32,
        /// Rows.
        height: u32,
    },
}

impl Image {
    /// Decodes a PNG of any colour type and depth. Checks its size before making room for it.
    pub fn decode(png: &[u8]) -> Result<Self, ImageError> {
        let mut decoder = Decoder::new(Cursor::new(png));
        decoder.set_transformations(Transformations::EXPAND);
        decoder.set_ignore_text_chunk(true);
        decoder.set_ignore_iccp_chunk(true);
        let (width, height) = decoder.read_header_info()?.size();
        if width.max(height) > MAX_SIDE || u64::from(width) * u64::from(height) > MAX_PIXELS {
            return Err(ImageError::TooLarge { width, height });
        }
        let mut reader = decoder.read_info()?;
        let bytes = reader.output_buffer_size();
        let mut data = vec![0; bytes.ok_or(ImageError::TooLarge { width, height })?];
        let frame = reader.next_frame(&mut data)?;
        data.truncate(frame.buffer_size());
        let (channels, deep) = (
            frame.color_type.samples(),
            frame.bit_depth == BitDepth::Sixteen,
        );
        let shape = [frame.width, frame.height, channels as u32, deep.into()];
        let hasher = Sha256::new().chain_update(shape.map(u32::to_le_bytes).as_flattened());
        Ok(Self {
            size: [frame.width as usize, frame.height as usize],
            channels,
            deep,
            digest: hasher.chain_update(&data).finalize().into(),
            data,
            shared: Mutex::default(),
        })
    }

    /// Pixels along x and along y.
    pub fn size(&self) -> [usize; 2] {
        self.size
    }

    /// A hash of the pixels, which compression and metadata do not change.
    pub fn digest(&self) -> [u8; 32] {
        self.digest
    }

    /// The placement that puts the image's middle at the world's origin.
    pub fn centred(&self, spacing: [f64; 2]) -> Placement {
        let origin = [0, 1].map(|axis| (1.0 - self.size[axis] as f64) / 2.0 * spacing[axis]);
        Placement { origin, spacing }
    }

    /// Whether a raster that reads it in this way exists, so that another takes no memory.
    pub fn is_shared(&self, channel: Channel, edge: Edge) -> bool {
        let shared = lock(&self.shared);
        let is_live = |pixels: &Weak<Pixels>| pixels.strong_count() > 0;
        (shared.iter()).any(|(c, e, pixels)| (*c, *e) == (channel, edge) && is_live(pixels))
    }

    /// Lays one channel on the world, with the image's top to the north.
    pub fn raster(
        &self,
        channel: Channel,
        edge: Edge,
        placement: Placement,
        filter: Filter,
    ) -> Raster {
        let mut shared = lock(&self.shared);
        shared.retain(|(.., pixels)| pixels.strong_count() > 0);
        let known = shared.iter().find(|(c, e, _)| (*c, *e) == (channel, edge));
        let pixels = known.and_then(|(.., pixels)| pixels.upgrade());
        let pixels = pixels.unwrap_or_else(|| {
            let [width, height] = self.size;
            let value = |i, j| self.value((height - 1 - j) * width + i, channel);
            let pixels = Arc::new(Pixels::new(self.size, edge, value));
            shared.push((channel, edge, Arc::downgrade(&pixels)));
            pixels
        });
        Raster::new(pixels, placement, filter)
    }

    fn value(&self, pixel: usize, channel: Channel) -> f32 {
        // In 65,535ths, which hold both depths exactly.
        let stored = |channel: usize| {
            let at = pixel * self.channels + channel;
            f32::from(if self.deep {
                u16::from_be_bytes([self.data[2 * at], self.data[2 * at + 1]])
            } else {
                u16::from(self.data[at]) * 257
            })
        };
        let colour = |channel| stored(if self.channels < 3 { 0 } else { channel });
        match channel {
            Channel::Grey => (colour(0) + colour(1) + colour(2)) / (3.0 * 65535.0),
            Channel::Red => colour(0) / 65535.0,
            Channel::Green => colour(1) / 65535.0,
            Channel::Blue => colour(2) / 65535.0,
            Channel::Alpha if self.channels % 2 == 1 => 1.0,
            Channel::Alpha => stored(self.channels - 1) / 65535.0,
            Channel::Terrarium => {
                let [red, green, blue] = [0, 1, 2].map(|channel| colour(channel) / 257.0);
                red * 256.0 + green + blue / 256.0 - 32768.0
            }
        }
    }
}

impl fmt::Debug for Image {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "a {} x {} image", self.size[0], self.size[1])
    }
}
