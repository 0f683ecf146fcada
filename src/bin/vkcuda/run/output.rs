//! What `--output` names: one picture, one for each frame, or a video.

use std::{
    ffi::OsStr,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use anyhow::{Result, bail, ensure};

use super::{
    destination::{Destination, InUse, choose_format, folder_of, resolve},
    pixels::Pixels,
    video::Container,
};

#[derive(Clone, Copy, PartialEq)]
pub enum FileFormat {
    Png,
    Jpeg,
    Exr,
    Video(Container),
}

const FORMATS: &[(&str, FileFormat)] = &[
    ("png", FileFormat::Png),
    ("jpg", FileFormat::Jpeg),
    ("jpeg", FileFormat::Jpeg),
    ("exr", FileFormat::Exr),
    ("mp4", FileFormat::Video(Container::Mp4)),
    ("webm", FileFormat::Video(Container::WebM)),
    ("gif", FileFormat::Video(Container::Gif)),
];
const MOST_DIGITS: usize = 20;

#[derive(Clone)]
pub struct Output {
    path: PathBuf,
    numbering: Option<Numbering>,
    pub format: FileFormat,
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
        let format = choose_format(&path, FORMATS)?;
        let numbering = Numbering::parse(path.file_name().unwrap_or_default().as_bytes())?;
        ensure!(numbering.is_none() || !matches!(format, FileFormat::Video(_)), "a video's name has no frame number");
        Ok(Self { numbering, path, format })
    }

    pub fn container(&self) -> Option<Container> {
        if let FileFormat::Video(container) = self.format { Some(container) } else { None }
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

    pub fn destination(&self, index: u32) -> Destination {
        Destination::new(self.path_of(index))
    }

    /// Saves a picture.
    pub fn save(&self, index: u32, size: [u32; 2], pixels: Pixels<'_>) -> Result<()> {
        self.destination(index).write(|writer| match self.format {
            FileFormat::Jpeg => pixels.write_jpeg(size, writer),
            FileFormat::Exr => pixels.write_exr(size, writer),
            _ => pixels.write_png(size, writer),
        })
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
