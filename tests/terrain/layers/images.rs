use png::{BitDepth, ColorType, Compression, Encoder};
use terrain::kernel::raster::{Edge, Filter};
use terrain::template::image::{Channel, Image, ImageError};

fn png(size: [u32; 2], color: ColorType, depth: BitDepth, data: &[u8]) -> Vec<u8> {
    png_with(size, data, |encoder| {
        encoder.set_color(color);
        encoder.set_depth(depth);
    })
}

fn png_with(size: [u32; 2], data: &[u8], set: impl Fn(&mut Encoder<&mut Vec<u8>>)) -> Vec<u8> {
    let mut file = Vec::new();
    let mut encoder = Encoder::new(&mut file, size[0], size[1]);
    set(&mut encoder);
    encoder
        .write_header()
        .unwrap()
        .write_image_data(data)
        .unwrap();
    file
}

/// The value at each pixel's centre, south-west first.
fn pixels(file: &[u8], channel: Channel) -> Vec<f32> {
    let image = Image::decode(file).unwrap();
    let raster = image.raster(channel, Edge::Clamp, image.centred([2.0; 2]), Filter::Cubic);
    let centres = |side: usize| (0..side).map(move |n| (2 * n + 1) as f64 - side as f64);
    let [xs, ys] = image.size().map(|side| centres(side).collect::<Vec<_>>());
    super::raster_on_grid(&raster, &xs, &ys)
}

#[test]
fn the_top_of_an_image_is_north() {
    let file = png(
        [2, 2],
        ColorType::Grayscale,
        BitDepth::Eight,
        &[0, 51, 102, 255],
    );
    assert_eq!(pixels(&file, Channel::Grey), [0.4, 1.0, 0.0, 0.2]);
}

#[test]
fn sixteen_bits_keep_their_precision() {
    let file = png(
        [2, 1],
        ColorType::Grayscale,
        BitDepth::Sixteen,
        &[0, 1, 0x80, 0x02],
    );
    assert_eq!(
        pixels(&file, Channel::Grey),
        [1.0 / 65535.0, 32770.0 / 65535.0]
    );
}

#[test]
fn grey_is_the_same_in_any_colour_type() {
    let palette = png_with([2, 1], &[0b1000_0000], |encoder| {
        encoder.set_color(ColorType::Indexed);
        encoder.set_depth(BitDepth::One);
        encoder.set_palette(&[255, 255, 255, 85, 85, 85][..]);
    });
    let files = [
        palette,
        png([2, 1], ColorType::Grayscale, BitDepth::Two, &[0b0111_0000]),
        png(
            [2, 1],
            ColorType::GrayscaleAlpha,
            BitDepth::Eight,
            &[85, 9, 255, 9],
        ),
        png(
            [2, 1],
            ColorType::Rgb,
            BitDepth::Eight,
            &[85, 85, 85, 255, 255, 255],
        ),
    ];
    for file in files {
        assert_eq!(pixels(&file, Channel::Grey), [1.0 / 3.0, 1.0]);
    }
}

#[test]
fn each_channel_can_be_read() {
    use Channel::{Alpha, Blue, Green, Red, Terrarium};
    let file = png([1, 1], ColorType::Rgba, BitDepth::Eight, &[153, 51, 0, 102]);
    let values = [Red, Green, Blue, Alpha].map(|channel| pixels(&file, channel)[0]);
    assert_eq!(values, [0.6, 0.2, 0.0, 0.4]);
    let summit = png([1, 1], ColorType::Rgb, BitDepth::Eight, &[162, 144, 64]);
    assert_eq!(pixels(&summit, Terrarium), [8848.25]);
    assert_eq!(pixels(&summit, Alpha), [1.0]);
}

#[test]
fn the_digest_covers_the_pixels_and_not_the_compression() {
    let digest = |size, data: &[u8], compression| {
        let file = png_with(size, data, |encoder| encoder.set_compression(compression));
        Image::decode(&file).unwrap().digest()
    };
    let plain = digest([2, 2], &[1, 2, 3, 4], Compression::NoCompression);
    assert_eq!(plain, digest([2, 2], &[1, 2, 3, 4], Compression::High));
    assert_ne!(
        plain,
        digest([2, 2], &[1, 2, 3, 5], Compression::NoCompression)
    );
    assert_ne!(
        plain,
        digest([4, 1], &[1, 2, 3, 4], Compression::NoCompression)
    );
}

#[test]
fn a_damaged_file_is_an_error_or_the_same_pixels() {
    let data: Vec<_> = (0..64).collect();
    let file = png([8, 8], ColorType::Grayscale, BitDepth::Eight, &data);
    let digest = Image::decode(&file).unwrap().digest();
    for at in 0..file.len() {
        let mut flipped = file.clone();
        flipped[at] ^= 0x10;
        for damaged in [&file[..at], &flipped] {
            assert!(
                Image::decode(damaged)
                    .ok()
                    .is_none_or(|image| image.digest() == digest),
                "{at}"
            );
        }
    }
    assert!(matches!(
        Image::decode(b"GIF89a and so on"),
        Err(ImageError::Corrupt(_))
    ));
}

#[test]
fn an_oversized_image_is_refused_by_its_header() {
    for (width, height) in [(9000, 9000), (40_000, 1)] {
        let mut header = Vec::new();
        drop(Encoder::new(&mut header, width, height).write_header());
        let error = Image::decode(&header).unwrap_err();
        assert!(
            error
                .to_string()
                .contains(&format!("{width} x {height} pixels, past the limit"))
        );
    }
}
