//! The pictures that `--input` names.

use std::{
    fs::File,
    hint,
    io::{self, BufRead, BufReader, Read, Seek},
    path::Path,
};

use anyhow::{Context, Result, ensure};
use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader, codecs::hdr::HdrDecoder};
use vkcuda::{Format, Gpu, Image, ImageDesc};

use super::options::LONGEST_SIDE;

const FORMATS: &str = "PNG, JPEG, WebP, BMP, TGA, GIF, TIFF, Radiance HDR or EXR";
const MOST_PIPED_BYTES: u64 = 1 << 30;

/// The pictures on the device.
pub struct Inputs {
    given: Vec<Image>,
    /// One transparent black pixel.
    absent: Image,
}

impl Inputs {
    pub fn upload(gpu: &Gpu, pictures: Vec<Picture>) -> Result<Self> {
        let given = pictures.into_iter().map(|picture| picture.upload(gpu)).collect::<Result<_>>()?;
        Ok(Self { given, absent: gpu.image(&ImageDesc::new_2d(Format::Rgba8Unorm, 1, 1))? })
    }

    pub fn has(&self, number: usize) -> bool {
        number < self.given.len()
    }

    pub fn get(&self, number: usize) -> &Image {
        self.given.get(number).unwrap_or(&self.absent)
    }

    pub fn replace(&mut self, number: usize, image: Image) {
        self.given[number] = image;
    }
}

/// Whether a picture can be read only once.
pub fn is_pipe(path: &Path) -> bool {
    path == "-" || path.metadata().is_ok_and(|found| !found.is_file() && !found.is_dir())
}

/// Copies what a pipe gives to a file that has no name, because decoders seek.
pub fn copy_if_pipe(path: &Path) -> Result<Option<File>> {
    let copy = || {
        let pipe: Box<dyn Read> = if path == "-" { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
        let mut file = tempfile::tempfile()?;
        let bytes = io::copy(&mut pipe.take(MOST_PIPED_BYTES + 1), &mut file)?;
        ensure!(bytes <= MOST_PIPED_BYTES, "the limit for a pipe is {} MiB", MOST_PIPED_BYTES >> 20);
        Ok(file)
    };
    is_pipe(path).then(copy).transpose().with_context(|| format!("cannot read the picture {}", path.display()))
}

/// An RGBA picture of 8 or 16 bits or of floats, the right way up and with its values as stored.
pub struct Picture(DynamicImage);

/// One transparent black pixel.
impl Default for Picture {
    fn default() -> Self {
        Self(DynamicImage::new_rgba8(1, 1))
    }
}

impl Picture {
    /// `copy` has what `path` gave, where that was a pipe which has been read already.
    pub fn read(path: &Path, copy: Option<&Path>) -> Result<Self> {
        let piped = if copy.is_some() { None } else { copy_if_pipe(path)? };
        let decode = || Self::decode(&piped.map_or_else(|| File::open(copy.unwrap_or(path)), Ok)?);
        decode().with_context(|| format!("cannot read the picture {}", path.display()))
    }

    fn decode(mut file: &File) -> Result<Self> {
        let mut start = Vec::new();
        file.rewind().and_then(|()| file.take(32).read_to_end(&mut start)).and_then(|_| file.rewind())?;
        // By its content, whatever its name.
        let format = match &start {
            start if is_tga(start) => Some(ImageFormat::Tga),
            start if start.starts_with(b"#?RGBE") => Some(ImageFormat::Hdr),
            start => image::guess_format(start).ok(),
        };
        let format = format.with_context(|| format!("it is not {FORMATS}"))?;
        ensure!(format.reading_enabled(), "it is {}, and not {FORMATS}", format.to_mime_type());
        if format == ImageFormat::Jpeg {
            // The decoder would fill in the missing part and say nothing.
            ensure!(jpeg_has_end(BufReader::new(file))?, "the file is cut short");
            file.rewind()?;
        }
        let mut reader = ImageReader::with_format(BufReader::new(file), format);
        if matches!(format, ImageFormat::Tiff | ImageFormat::Gif) {
            // These count the picture itself against a limit of their own. Its size is checked below.
            reader.no_limits();
        }
        let mut decoder: Box<dyn ImageDecoder> = match format {
            // The default decoder takes only files that begin with "#?RADIANCE".
            ImageFormat::Hdr => Box::new(HdrDecoder::new_nonstrict(reader.into_inner())?),
            _ => Box::new(reader.into_decoder()?),
        };
        let (width, height) = decoder.dimensions();
        ensure!(
            width.max(height) <= LONGEST_SIDE,
            "it is {width}x{height}, and the limit is {LONGEST_SIDE} pixels a side"
        );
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
        Ok(Self(match channel_bytes {
            1 => picture.into_rgba8().into(),
            2 => picture.into_rgba16().into(),
            _ => picture.into_rgba32f().into(),
        }))
    }

    pub fn size(&self) -> [u32; 2] {
        [self.0.width(), self.0.height()]
    }

    /// Makes an RGBA image of the picture's depth, with every mip level.
    pub fn upload(self, gpu: &Gpu) -> Result<Image> {
        let ([width, height], texels) = (self.size(), self.0);
        let format = match texels {
            DynamicImage::ImageRgba8(_) => Format::Rgba8Unorm,
            DynamicImage::ImageRgba16(_) => Format::Rgba16Unorm,
            _ => Format::Rgba32Float,
        };
        let upload = || {
            let image = gpu.image(&ImageDesc::new_2d(format, width, height).with_all_levels())?;
            image.write(0, texels.as_bytes())?;
            let mut stream = gpu.stream()?;
            stream.scope(|cuda| cuda.generate_mips_by_alpha(&image))?;
            stream.wait().map(|()| image)
        };
        upload().with_context(|| format!("cannot upload an input picture of {width}x{height}"))
    }
}

/// TGA has no signature, but only a few values can stand for its palette, its type and its bits a pixel.
fn is_tga(start: &[u8]) -> bool {
    let has_type = matches!(start, [_, 1, 1 | 9, ..] | [_, 0 | 1, 2 | 3 | 10 | 11, ..]);
    has_type && matches!(start.get(16), Some(8 | 15 | 16 | 24 | 32))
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
