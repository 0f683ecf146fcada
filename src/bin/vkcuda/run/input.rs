//! The picture that `--input` names.

use std::{
    fs::File,
    hint,
    io::{BufRead, BufReader, Seek},
    path::Path,
};

use anyhow::{Context, Result, bail, ensure};
use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader};
use vkcuda::{Format, Gpu, Image, ImageDesc};

use super::options::LONGEST_SIDE;

/// An RGBA picture of 8 or 16 bits, the right way up and with its values as stored.
pub struct Picture(DynamicImage);

/// One transparent black pixel.
impl Default for Picture {
    fn default() -> Self {
        Self(DynamicImage::new_rgba8(1, 1))
    }
}

impl Picture {
    pub fn read(path: &Path) -> Result<Self> {
        Self::decode(path).with_context(|| format!("cannot read the picture {}", path.display()))
    }

    fn decode(path: &Path) -> Result<Self> {
        // By its content, whatever its name.
        let reader = ImageReader::new(BufReader::new(File::open(path)?)).with_guessed_format()?;
        let format = match reader.format() {
            Some(format @ (ImageFormat::Png | ImageFormat::Jpeg)) => format,
            Some(other) => bail!("it is {}, and only PNG and JPEG are read", other.to_mime_type()),
            None => bail!("it is neither PNG nor JPEG"),
        };
        let mut decoder = reader.into_decoder()?;
        let (width, height) = decoder.dimensions();
        ensure!(
            width.max(height) <= LONGEST_SIDE,
            "it is {width}x{height}, and the limit is {LONGEST_SIDE} pixels a side"
        );
        if format == ImageFormat::Jpeg {
            // The decoder would fill in the missing part and say nothing.
            ensure!(jpeg_has_end(BufReader::new(File::open(path)?))?, "the file is cut short");
        }
        let (orientation, colour) = (decoder.orientation()?, decoder.color_type());
        let channel_bytes = colour.bytes_per_pixel() / colour.channel_count();
        // Turning and converting each hold two copies. A progressive JPEG has two bytes a sample besides.
        let bytes_a_pixel = match format {
            ImageFormat::Jpeg => 4 + 4 * colour.channel_count(),
            _ => 4 * channel_bytes + colour.bytes_per_pixel(),
        };
        check_room(width as usize * height as usize * usize::from(bytes_a_pixel))
            .with_context(|| format!("it is {width}x{height}"))?;
        let mut picture = DynamicImage::from_decoder(decoder)?;
        picture.apply_orientation(orientation);
        Ok(Self(if channel_bytes == 1 { picture.into_rgba8().into() } else { picture.into_rgba16().into() }))
    }

    pub fn size(&self) -> [u32; 2] {
        [self.0.width(), self.0.height()]
    }

    /// Makes an RGBA image of the picture's depth, with every mip level.
    pub fn upload(self, gpu: &Gpu) -> Result<Image> {
        let ([width, height], texels) = (self.size(), self.0);
        let format = if texels.as_rgba8().is_some() { Format::Rgba8Unorm } else { Format::Rgba16Unorm };
        let upload = || {
            let image = gpu.image(&ImageDesc::new_2d(format, width, height).with_all_levels())?;
            image.write(0, texels.as_bytes())?;
            let mut stream = gpu.stream()?;
            stream.scope(|cuda| cuda.generate_mips(&image))?;
            stream.wait().map(|()| image)
        };
        upload().with_context(|| format!("cannot upload an input picture of {width}x{height}"))
    }
}

/// Asks for the memory once in a way that can fail, because the decoders abort where they do not get it.
fn check_room(bytes: usize) -> Result<()> {
    let mut room = Vec::<u8>::new();
    ensure!(
        room.try_reserve_exact(bytes).is_ok(),
        "there is not enough memory for the {} MiB that it needs",
        bytes >> 20
    );
    hint::black_box(room);
    Ok(())
}

/// Whether a JPEG file has its end marker. Segments are skipped, because a thumbnail in one has its own.
fn jpeg_has_end(mut file: impl BufRead + Seek) -> Result<bool> {
    let mut length = [0; 2];
    loop {
        file.skip_until(0xff)?;
        match file.fill_buf()?.first() {
            None => return Ok(false),
            Some(0xd9) => return Ok(true),
            // Padding, a stuffed byte, or a marker with no segment.
            Some(0xff | 0x00 | 0x01 | 0xd0..=0xd8) => {}
            Some(_) => {
                file.consume(1);
                if file.read_exact(&mut length).is_err() {
                    return Ok(false);
                }
                file.seek_relative(u16::from_be_bytes(length).saturating_sub(2).into())?;
            }
        }
    }
}
