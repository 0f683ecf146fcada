//! What `--output` names: one picture, or one for each frame.

use std::{
    ffi::OsStr,
    io::Write,
    ops::Deref,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use image::{
    ImageBuffer, ImageFormat, Rgba,
    codecs::{jpeg::JpegEncoder, png::PngEncoder},
};

use super::destination::{Destination, InUse, choose_format, folder_of, resolve};

const FORMATS: &[(&str, ImageFormat)] =
    &[("png", ImageFormat::Png), ("jpg", ImageFormat::Jpeg), ("jpeg", ImageFormat::Jpeg)];
const JPEG_QUALITY: u8 = 92;
const MOST_DIGITS: usize = 20;

#[derive(Clone)]
pub struct Output {
    path: PathBuf,
    numbering: Option<Numbering>,
    format: ImageFormat,
}

/// A file name with a number in it.
#[derive(Clone)]
struct Numbering {
    before: Vec<u8>,
    digits: usize,
    after: Vec<u8>,
}

impl Output {
    pub fn parse(path: PathBuf) -> Result<Self> {
        let format =
            choose_format(&path, FORMATS).map_err(|error| anyhow!("only PNG and JPEG are written: {error}"))?;
        Ok(Self { numbering: Numbering::parse(path.file_name().unwrap_or_default().as_bytes())?, path, format })
    }

    pub fn is_numbered(&self) -> bool {
        self.numbering.is_some()
    }

    /// Fails if one of the first `frames` frames could not be saved, or would overwrite a file that is in use.
    pub fn check(&self, frames: u32, in_use: &[InUse<'_>]) -> Result<()> {
        let check = |index| Destination::checked(&self.path_of(index), in_use).map(drop);
        check(frames - 1)?;
        let Some(numbering) = &self.numbering else { return Ok(()) };
        // Only a name that is taken can differ from the others, and there may be billions of those.
        let listed = folder_of(&self.path).read_dir().into_iter().flatten().flatten().map(|entry| entry.file_name());
        let names = listed.chain(in_use.iter().filter_map(|(path, _)| Some(resolve(path).ok()?.file_name()?.into())));
        names.filter_map(|name| numbering.index_in(name.as_bytes())).filter(|&index| index < frames).try_for_each(check)
    }

    pub fn save(&self, index: u32, pixels: &Pixels<&[u8]>) -> Result<()> {
        Destination::new(self.path_of(index)).write(|writer| pixels.encode(self.format, writer))
    }

    fn path_of(&self, index: u32) -> PathBuf {
        let Some(Numbering { before, digits, after }) = &self.numbering else { return self.path.clone() };
        let name = [before, format!("{index:0digits$}").as_bytes(), after].concat();
        Path::with_file_name(&self.path, OsStr::from_bytes(&name))
    }
}

impl Numbering {
    fn parse(mut name: &[u8]) -> Result<Option<Self>> {
        let (mut number, mut text) = (None, Vec::new());
        while let [first, rest @ ..] = name {
            name = match (first, rest, Self::field(rest)) {
                (b'%', _, Some(_)) if number.is_some() => bail!("a name can have only one number"),
                (b'%', _, Some((digits, rest))) => {
                    ensure!(digits <= MOST_DIGITS, "the limit for a frame's number is {MOST_DIGITS} digits");
                    number = Some((std::mem::take(&mut text), digits));
                    rest
                }
                (b'%', [b'%', rest @ ..], _) | (_, rest, _) => {
                    text.push(*first);
                    rest
                }
            };
        }
        Ok(number.map(|(before, digits)| Self { before, digits, after: text }))
    }

    /// Reads the `04d` of `%04d`, and gives its width and what follows. `100%done` and `my%20dog` have no field.
    fn field(text: &[u8]) -> Option<(usize, &[u8])> {
        let (width, rest) = text.split_at(text.iter().position(|byte| !byte.is_ascii_digit())?);
        let rest = rest.strip_prefix(b"d")?;
        let digits =
            width.iter().fold(0_usize, |sum, digit| sum.saturating_mul(10).saturating_add((digit - b'0').into()));
        (width.starts_with(b"0") || !rest.first().is_some_and(u8::is_ascii_alphabetic)).then_some((digits, rest))
    }

    fn index_in(&self, name: &[u8]) -> Option<u32> {
        str::from_utf8(name.strip_prefix(&*self.before)?.strip_suffix(&*self.after)?).ok()?.parse().ok()
    }
}

/// A frame that has been read back.
pub struct Pixels<Bytes>(ImageBuffer<Rgba<u8>, Bytes>);

impl<Bytes: Deref<Target = [u8]>> Pixels<Bytes> {
    pub fn new([width, height]: [u32; 2], bytes: Bytes) -> Result<Self> {
        ImageBuffer::from_raw(width, height, bytes).map(Self).context("the frame has too few pixels")
    }

    pub fn encode(&self, format: ImageFormat, writer: &mut dyn Write) -> Result<()> {
        Ok(match format {
            ImageFormat::Jpeg => JpegEncoder::new_with_quality(writer, JPEG_QUALITY).encode_image(&self.0),
            _ => self.0.write_with_encoder(PngEncoder::new(writer)),
        }?)
    }
}
