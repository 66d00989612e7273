//! PNG files.

use png::{ColorType, Compression, Encoder};

/// Rows of `width` pixels of red, green and blue.
pub fn rgb(width: usize, bytes: &[u8]) -> Vec<u8> {
    let mut file = Vec::new();
    let mut encoder = Encoder::new(&mut file, width as u32, (bytes.len() / width / 3) as u32);
    encoder.set_color(ColorType::Rgb);
    encoder.set_compression(Compression::Fast);
    let written = encoder.write_header().and_then(|mut writer| {
        writer.write_image_data(bytes)?;
        writer.finish()
    });
    written.expect("the size is valid, and memory takes every write");
    file
}
