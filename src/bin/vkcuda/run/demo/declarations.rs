//! Reads what a demo declares from the bytes of its struct. The layouts follow `shaders/include/vkcuda_demo.cuh`.

use std::ffi::CStr;

use anyhow::{Context, Result, bail, ensure};
use bytemuck::{Pod, Zeroable};
use vkcuda::Format;

use super::parameter::{Parameter, Value};
use crate::run::options::{LONGEST_SIDE, MOST_INPUTS};

const MARK: [u8; 4] = *b"vkd1";
/// With the other arguments, this fits in the 4 KiB that every way of launching allows.
const MOST_STRUCT_BYTES: usize = 3840;
/// Of all buffers and images together.
const MOST_STORAGE_BYTES: u64 = 4 << 30;
/// Of a buffer's elements and of a pass's threads, so that an `int` can number them.
const MOST_POINTS: u64 = 1 << 30;
const MOST_REPEATS: i32 = 1024;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Description {
    mark: [u8; 4],
    line: u32,
    kind: u16,
    type_hash: u16,
    name: [u8; 36],
}

/// `vkcuda::Size`.
#[derive(Clone, Copy, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Size {
    sides: [i32; 3],
    /// Of the window's size, or 0 for a size that is fixed.
    divisor: i32,
}

impl Size {
    pub const WINDOW: Self = Self { sides: [1; 3], divisor: 1 };

    pub fn at(self, window: [u32; 2]) -> [u32; 3] {
        let [x, y, z] = self.sides.map(i32::unsigned_abs);
        let part = |side: u32| side.div_ceil(self.divisor.unsigned_abs());
        if self.divisor == 0 { [x, y, z] } else { [part(window[0]), part(window[1]), z] }
    }

    fn checked(self) -> Result<Self> {
        ensure!(self.sides.iter().all(|&side| side > 0), "its size must be at least 1");
        ensure!(self.divisor >= 0, "the window's size must be divided by at least 1");
        Ok(self)
    }

    /// The number of points, if that is within the limit.
    pub fn count(self, window: [u32; 2]) -> Result<u64> {
        let count = self.at(window).iter().fold(1_u64, |count, &side| count.saturating_mul(side.into()));
        ensure!(count <= MOST_POINTS, "its size is over the limit of {MOST_POINTS}");
        Ok(count)
    }
}

/// `vkcuda::Grid`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct PassGrid {
    pub size: Size,
    pub threads: [u32; 3],
    pub shared_bytes: u32,
    pub repeats: i32,
}

/// Where something is declared.
#[derive(Clone)]
pub struct Place {
    pub name: String,
    line: u32,
    /// Of its member, in the struct.
    pub offset: usize,
}

impl Place {
    pub fn blame<T>(&self, outcome: Result<T>) -> Result<T> {
        outcome.with_context(|| format!("line {}, in the declaration of {}", self.line, self.name))
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Element {
    Buffer { bytes: u32, type_hash: u16 },
    Image(Format),
}

#[derive(Default)]
pub struct Declarations {
    pub parameters: Vec<(Place, Parameter)>,
    pub storage: Vec<(Place, Element, Size)>,
    pub inputs: Vec<(Place, usize)>,
    pub keyboards: Vec<Place>,
    pub starts: Vec<(Place, PassGrid)>,
    pub passes: Vec<(Place, PassGrid)>,
}

impl Declarations {
    pub fn read(bytes: &[u8]) -> Result<Self> {
        let mut all = Self::default();
        // Members of the user's own may lie between them.
        for start in (0..bytes.len()).step_by(16).filter(|&start| bytes[start..].starts_with(&MARK)) {
            let description: Description = field(bytes, start)?;
            let name = CStr::from_bytes_until_nul(&description.name)?.to_string_lossy().into();
            let place = Place { name, line: description.line, offset: start + size_of::<Description>() };
            let member = &bytes[place.offset..bytes.len().min(MOST_STRUCT_BYTES).max(place.offset)];
            place.blame(all.add(place.clone(), description, member))?;
        }
        ensure!(bytes.len() <= MOST_STRUCT_BYTES, "the demo's struct is over the limit of {MOST_STRUCT_BYTES} bytes");
        Ok(all)
    }

    fn add(&mut self, place: Place, description: Description, member: &[u8]) -> Result<()> {
        let integer = |[value, low, high]: [i64; 3]| Value::Integer { value, low, high };
        let default = match description.kind {
            0 => field(member, 0).map(|[value, low, high]: [f32; 3]| Value::Float { value, low, high })?,
            1 => integer(field::<[i32; 3]>(member, 0)?.map(i64::from)),
            2 => integer(field::<[u32; 3]>(member, 0)?.map(i64::from)),
            3 => Value::Colour(field(member, 0)?),
            4 => Value::CheckBox(field::<u8>(member, 0)? != 0),
            _ => return self.add_other(place, description, member),
        };
        let parameter = Parameter::new(place.name.clone(), default)?;
        self.parameters.push((place, parameter));
        Ok(())
    }

    fn add_other(
        &mut self,
        place: Place,
        Description { kind, type_hash, .. }: Description,
        member: &[u8],
    ) -> Result<()> {
        match kind {
            5 | 6 => {
                let (detail, size) = (field::<u32>(member, 24)?, field::<Size>(member, 28)?.checked()?);
                let format = Format::ALL.iter().find(|format| format.code() == detail);
                let element = match format.filter(|format| !format.is_compressed()) {
                    _ if kind == 5 => Element::Buffer { bytes: detail.max(1), type_hash },
                    Some(&format) => Element::Image(format),
                    None => bail!("kernels cannot write a compressed format"),
                };
                let is_taken = self.storage.iter().any(|(other, ..)| other.name == place.name);
                ensure!(!is_taken, "another buffer or image has this name");
                self.storage.push((place, element, size));
            }
            7 => {
                let number = field::<u32>(member, 24)? as usize;
                ensure!(number < MOST_INPUTS, "inputs are numbered from 0 to {}", MOST_INPUTS - 1);
                self.inputs.push((place, number));
            }
            8 => field::<[u8; 32]>(member, 0).map(|_| self.keyboards.push(place))?,
            9 | 10 => {
                let grid: PassGrid = field(member, 0)?;
                grid.size.checked()?;
                ensure!((1..=MOST_REPEATS).contains(&grid.repeats), "a pass runs 1 to {MOST_REPEATS} times in a row");
                if kind == 9 { &mut self.passes } else { &mut self.starts }.push((place, grid));
            }
            _ => bail!("it is of an unknown kind"),
        }
        Ok(())
    }

    /// Refuses buffers and images that would be past a limit in a window of this size.
    pub fn check_storage(&self, window: [u32; 2]) -> Result<()> {
        let mut total = 0_u64;
        self.storage.iter().try_for_each(|(place, element, size)| {
            let mut check = || {
                let [width, height, depth] = size.at(window);
                let element_bytes = match *element {
                    Element::Buffer { bytes, .. } => bytes,
                    Element::Image(format) => {
                        ensure!(depth == 1, "an image has two dimensions");
                        ensure!(width.max(height) <= LONGEST_SIDE, "the limit is {LONGEST_SIDE} texels a side");
                        format.block_bytes()
                    }
                };
                total += size.count(window)? * u64::from(element_bytes);
                ensure!(
                    total <= MOST_STORAGE_BYTES,
                    "with it, buffers and images need {} MiB, and the limit is {} MiB",
                    total.div_ceil(1 << 20),
                    MOST_STORAGE_BYTES >> 20
                );
                Ok(())
            };
            place.blame(check())
        })
    }
}

fn field<T: Pod>(bytes: &[u8], offset: usize) -> Result<T> {
    let bytes = bytes.get(offset..offset + size_of::<T>());
    (bytes.map(bytemuck::pod_read_unaligned))
        .with_context(|| format!("with it, the demo's struct is over the limit of {MOST_STRUCT_BYTES} bytes"))
}
