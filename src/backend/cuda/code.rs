//! Recognises compiled code. The driver takes no length, so it would read past the end of a file that was cut short.

use object::{Object as _, ObjectSection, ObjectSymbol, read::elf::ElfFile64};

use crate::error::{Error, ErrorKind, Result};

const ELF_64_LITTLE_ENDIAN: &[u8] = b"\x7fELF\x02\x01";
const ELF_MACHINE_CUDA: u64 = 190;
const FATBIN_MAGIC: [u8; 4] = 0xba55_ed50_u32.to_le_bytes();

/// A cubin, a fatbin or PTX that is whole, aligned, and followed by a NUL.
#[derive(Clone)]
pub(super) struct Code {
    pub words: Vec<u64>,
    /// In bytes. It counts the NUL only in PTX.
    pub len: usize,
    /// What follows `.version`, in PTX.
    pub ptx_version: Option<String>,
}

impl Code {
    pub fn new(bytes: &[u8]) -> Result<Self> {
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
        let mut version = None;
        if bytes.starts_with(ELF_64_LITTLE_ENDIAN) {
            if number(bytes, 18, 2).is_some_and(|machine| machine != ELF_MACHINE_CUDA) {
                return Err(refusal("the code is an ELF file for the host, not a cubin"));
            }
            check_cubin(bytes).ok_or_else(|| cut_short("cubin", bytes))?;
        } else if bytes.starts_with(&FATBIN_MAGIC) {
            check_fatbin(bytes).ok_or_else(|| cut_short("fatbin", bytes))?;
        } else {
            version = Some(ptx_version(bytes)?);
        }
        let mut words = vec![0u64; bytes.len() / 8 + 1];
        bytemuck::cast_slice_mut(&mut words)[..bytes.len()].copy_from_slice(bytes);
        let len = bytes.len() + usize::from(version.is_some() && bytes.last() != Some(&0));
        Ok(Self { words, len, ptx_version: version })
    }

    /// Sets what a pointer in a cubin's constant memory starts as. Gives `None` if there is no such pointer.
    pub fn set_pointer(&mut self, linker_name: &str, address: u64) -> Option<()> {
        let bytes: &mut [u8] = bytemuck::cast_slice_mut(&mut self.words);
        let file: ElfFile64<'_> = ElfFile64::parse(&*bytes).ok()?;
        let symbol = file.symbol_by_name(linker_name).filter(|symbol| symbol.size() == 8)?;
        let section = file.section_by_index(symbol.section_index()?).ok()?;
        let ((start, size), within) = (section.file_range()?, symbol.address().checked_sub(section.address())?);
        let at = usize::try_from(start.checked_add(within)?).ok().filter(|_| within.saturating_add(8) <= size)?;
        bytes.get_mut(at..)?.get_mut(..8)?.copy_from_slice(&address.to_le_bytes());
        Some(())
    }
}

fn refusal(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Compile, message)
        .with_remedy("load the whole output of nvcc --ptx, --cubin or --fatbin; .cu source is compiled, not loaded")
}

fn cut_short(kind: &str, bytes: &[u8]) -> Error {
    refusal(format!("the {kind} is truncated or damaged: it refers past the end of its {} bytes", bytes.len()))
}

fn part(bytes: &[u8], offset: u64, size: u64) -> Option<&[u8]> {
    bytes.get(usize::try_from(offset).ok()?..)?.get(..usize::try_from(size).ok()?)
}

fn number(bytes: &[u8], offset: u64, size: u64) -> Option<u64> {
    Some(part(bytes, offset, size)?.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte)))
}

fn check_cubin(elf: &[u8]) -> Option<()> {
    const SECTION_WITHOUT_BYTES: u64 = 8;
    // Some of NVIDIA's own section types have no bytes either.
    const FIRST_VENDOR_SECTION: u64 = 0x7000_0000;
    let table = |start_at, entry_size_at, count_at| {
        let (entry_size, count) = (number(elf, entry_size_at, 2)?, number(elf, count_at, 2)?);
        Some(part(elf, number(elf, start_at, 8)?, entry_size * count)?.chunks(entry_size.max(1) as usize))
    };
    for segment in table(32, 54, 56)? {
        part(elf, number(segment, 8, 8)?, number(segment, 32, 8)?)?;
    }
    for section in table(40, 58, 60)? {
        if !matches!(number(section, 4, 4)?, SECTION_WITHOUT_BYTES | FIRST_VENDOR_SECTION..) {
            part(elf, number(section, 24, 8)?, number(section, 32, 8)?)?;
        }
    }
    Some(())
}

/// The file, and then each entry in it, is a header that gives its own size and that of what follows.
fn check_fatbin(fatbin: &[u8]) -> Option<()> {
    let mut entries = part(fatbin, number(fatbin, 6, 2)?, number(fatbin, 8, 8)?)?;
    while !entries.is_empty() {
        let size = number(entries, 4, 4).filter(|&header| header > 0)?.checked_add(number(entries, 8, 8)?)?;
        entries = entries.get(usize::try_from(size).ok()?..)?;
    }
    Some(())
}

/// The driver's own parser finds where PTX was cut short, since it ends in a NUL.
fn ptx_version(bytes: &[u8]) -> Result<String> {
    let text = String::from_utf8_lossy(bytes);
    let text = text.trim_end_matches('\0');
    let version = text.lines().find_map(|line| line.trim_start().strip_prefix(".version")?.split_whitespace().next());
    (version.filter(|_| !text.contains('\0')).map(Into::into))
        .ok_or_else(|| refusal("the code is not a cubin, a fatbin, or PTX with a .version line"))
}
