//! An array in some memory, whose shape and strides have been checked.

use std::{ops::Range, sync::Arc};

use pyo3::prelude::*;

use crate::{
    buffer::{Buffer, SharedBuffer},
    dlpack,
    error::{Error, Result},
};

/// DLPack's codes for the kinds of number, with NumPy's names.
const KINDS: [(u8, &str); 5] = [(0, "int"), (1, "uint"), (2, "float"), (4, "bfloat"), (5, "complex")];
const BOOL: Dtype = Dtype { code: 6, bits: 8 };

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Dtype {
    pub code: u8,
    pub bits: u8,
}

impl Dtype {
    pub fn parse(name: &str) -> Result<Self> {
        let number = KINDS.iter().find_map(|&(code, kind)| {
            let bits = name.strip_prefix(kind)?.parse().ok().filter(|bits| [8, 16, 32, 64, 128].contains(bits))?;
            Some(Self { code, bits })
        });
        (number.or((name == "bool").then_some(BOOL)))
            .ok_or_else(|| Error::invalid(format!("{name} is not a type of number"), "convert it to float32"))
    }

    pub fn name(self) -> String {
        match KINDS.iter().find(|kind| kind.0 == self.code) {
            Some((_, kind)) => format!("{kind}{}", self.bits),
            None if self == BOOL => "bool".into(),
            None => format!("DLPack's type {} of {} bits", self.code, self.bits),
        }
    }

    pub fn bytes(self) -> i64 {
        i64::from(self.bits / 8)
    }
}

pub enum Memory {
    Host,
    Device,
    /// Addresses count from the buffer's start.
    Shared(Arc<SharedBuffer>),
}

pub struct View {
    pub memory: Memory,
    /// Of the element whose indices are all 0.
    pub address: u64,
    /// From the lowest element to the end of the highest.
    pub bytes: Range<u64>,
    pub shape: Vec<i64>,
    /// In bytes.
    pub strides: Vec<i64>,
    pub dtype: Dtype,
    _owner: Option<Py<PyAny>>,
}

impl View {
    /// No strides mean C's order.
    ///
    /// # Safety
    /// In host memory, the elements can be read for as long as `owner` lives. Other memory is checked.
    pub unsafe fn new(
        (memory, address): (Memory, u64),
        shape: Vec<i64>,
        strides: Option<Vec<i64>>,
        dtype: Dtype,
        owner: Option<Py<PyAny>>,
    ) -> Result<Self> {
        let refusal = |why| Error::invalid(format!("a tensor of shape {shape:?} {why}"), "check where it came from");
        if shape.iter().any(|&side| side < 1) {
            return Err(refusal("has no elements"));
        }
        let strides = strides.or_else(|| packed_strides(&shape, dtype)).filter(|it| it.len() == shape.len());
        let Some((bytes, strides)) = strides.and_then(|it| Some((reach(address, &shape, &it, dtype)?, it))) else {
            return Err(refusal("has strides that do not fit it, or that leave the address space"));
        };
        match &memory {
            Memory::Shared(buffer) if bytes.end > buffer.len() => return Err(refusal("does not fit its buffer")),
            Memory::Host | Memory::Device if bytes.start == 0 => return Err(refusal("has no memory")),
            _ => {}
        }
        // The host reads elements wherever they lie, and a kernel would fault.
        let is_aligned = |(&side, &stride): (&i64, &i64)| side == 1 || stride % dtype.bytes() == 0;
        let is_aligned = address.is_multiple_of(dtype.bytes() as u64) && shape.iter().zip(&strides).all(is_aligned);
        if !is_aligned && !matches!(memory, Memory::Host) {
            return Err(refusal("has elements that are not aligned"));
        }
        Ok(Self { memory, address, bytes, shape, strides, dtype, _owner: owner })
    }

    pub fn is_contiguous(&self) -> bool {
        packed_strides(&self.shape, self.dtype).is_some_and(|packed| {
            (0..packed.len()).all(|axis| self.shape[axis] == 1 || self.strides[axis] == packed[axis])
        })
    }

    /// Where a kernel of this scope finds the first element.
    pub fn pointer(&self, cuda: &vkcuda::Scope) -> vkcuda::Result<u64> {
        match &self.memory {
            Memory::Shared(buffer) => Ok(buffer.take(cuda)? + self.address),
            Memory::Host | Memory::Device => Ok(self.address),
        }
    }
}

pub fn packed_strides(shape: &[i64], dtype: Dtype) -> Option<Vec<i64>> {
    let (mut strides, mut stride) = (vec![0; shape.len()], dtype.bytes());
    for (place, &side) in strides.iter_mut().zip(shape).rev() {
        (*place, stride) = (stride, stride.checked_mul(side)?);
    }
    Some(strides)
}

fn reach(address: u64, shape: &[i64], strides: &[i64], dtype: Dtype) -> Option<Range<u64>> {
    let mut ends = [i64::try_from(address).ok()?; 2];
    for (&side, &stride) in shape.iter().zip(strides) {
        let end = &mut ends[usize::from(stride > 0)];
        *end = end.checked_add(stride.checked_mul(side - 1)?)?;
    }
    Some(ends[0].try_into().ok()?..ends[1].checked_add(dtype.bytes())? as u64)
}

#[pyclass(frozen, module = "vkcuda._native")]
pub struct Tensor {
    pub view: Arc<View>,
    /// The frameworks' streams that use it.
    pub streams: Vec<usize>,
}

#[pymethods]
impl Tensor {
    /// From the fields of NumPy's or CUDA's array interface.
    #[new]
    fn new(
        owner: Py<PyAny>,
        place: (u64, bool),
        shape: Vec<i64>,
        strides: Option<Vec<i64>>,
        dtype: &str,
        streams: Vec<usize>,
    ) -> Result<Self> {
        let (address, is_on_device) = place;
        let memory = if is_on_device { Memory::Device } else { Memory::Host };
        // SAFETY: it is what the owner promises by offering the interface.
        let view = unsafe { View::new((memory, address), shape, strides, Dtype::parse(dtype)?, Some(owner)) }?;
        Ok(Self { view: Arc::new(view), streams })
    }

    #[staticmethod]
    fn from_dlpack(capsule: Bound<'_, PyAny>, streams: Vec<usize>) -> Result<Self> {
        Ok(Self { view: Arc::new(dlpack::import(capsule)?), streams })
    }

    #[staticmethod]
    fn in_buffer(
        buffer: &Buffer,
        offset: u64,
        shape: Vec<i64>,
        strides: Option<Vec<i64>>,
        dtype: &str,
        streams: Vec<usize>,
    ) -> Result<Self> {
        let memory = Memory::Shared(buffer.0.clone());
        // SAFETY: it is not host memory.
        let view = unsafe { View::new((memory, offset), shape, strides, Dtype::parse(dtype)?, None) }?;
        Ok(Self { view: Arc::new(view), streams })
    }
}
