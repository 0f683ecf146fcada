//! DLPack's capsules, in the form of version 1 and in the one before it.

use std::{
    ffi::{CStr, c_void},
    ptr, slice,
    sync::Arc,
};

use pyo3::{ffi, prelude::*};

use crate::{
    buffer::SharedBuffer,
    error::{Error, Result},
    tensor::{Dtype, Memory, View},
};

const CPU: i32 = 1;
const CUDA: i32 = 2;
const CUDA_HOST: i32 = 3;
const CUDA_MANAGED: i32 = 13;

#[repr(C)]
struct Tensor {
    data: *mut c_void,
    device_type: i32,
    device_id: i32,
    ndim: i32,
    code: u8,
    bits: u8,
    lanes: u16,
    shape: *const i64,
    /// In elements, or null for C's order.
    strides: *const i64,
    byte_offset: u64,
}

type Deleter<T> = Option<unsafe extern "C" fn(*mut T)>;

#[repr(C)]
struct Legacy {
    tensor: Tensor,
    manager: *mut c_void,
    deleter: Deleter<Self>,
}

#[repr(C)]
struct Versioned {
    version: [u32; 2],
    manager: *mut c_void,
    deleter: Deleter<Self>,
    flags: u64,
    tensor: Tensor,
}

trait Managed: Sized {
    const NAME: &CStr;
    fn new(tensor: Tensor) -> Self;
}

impl Managed for Legacy {
    const NAME: &CStr = c"dltensor";

    fn new(tensor: Tensor) -> Self {
        Self { tensor, manager: ptr::null_mut(), deleter: Some(delete::<Self>) }
    }
}

impl Managed for Versioned {
    const NAME: &CStr = c"dltensor_versioned";

    fn new(tensor: Tensor) -> Self {
        Self { version: [1, 0], manager: ptr::null_mut(), deleter: Some(delete::<Self>), flags: 0, tensor }
    }
}

/// What a capsule holds, if it has this form and nobody has consumed it.
///
/// # Safety
/// `capsule` is an object, and the thread has the GIL.
unsafe fn contents<M: Managed>(capsule: *mut ffi::PyObject) -> Option<*mut M> {
    let name = M::NAME.as_ptr();
    // SAFETY: the caller's promise. Neither call raises for a capsule that is valid.
    unsafe { (ffi::PyCapsule_IsValid(capsule, name) != 0).then(|| ffi::PyCapsule_GetPointer(capsule, name).cast()) }
}

/// The capsule is kept and not consumed, so its own destructor releases the tensor, with the GIL held.
pub fn import(capsule: Bound<'_, PyAny>) -> Result<View> {
    let refusal = |what: &str| Error::new("UnsupportedError", format!("__dlpack__ gave {what}"), "pass a NumPy array");
    // SAFETY: a capsule of either name holds that struct, whose version stays first in every version.
    let tensor = unsafe {
        match (contents::<Versioned>(capsule.as_ptr()), contents::<Legacy>(capsule.as_ptr())) {
            (Some(managed), _) if (*managed).version[0] == 1 => &(*managed).tensor,
            (_, Some(managed)) => &(*managed).tensor,
            _ => return Err(refusal("no unused capsule of version 0 or 1")),
        }
    };
    let memory = match tensor.device_type {
        CPU | CUDA_HOST => Memory::Host,
        CUDA | CUDA_MANAGED => Memory::Device,
        other => return Err(refusal(&format!("a tensor on a device of type {other}, which is neither CPU nor CUDA"))),
    };
    let dtype = Dtype { code: tensor.code, bits: tensor.bits };
    if tensor.lanes != 1 || dtype.bits == 0 || !dtype.bits.is_multiple_of(8) {
        return Err(refusal("elements that are vectors, or not whole bytes"));
    }
    let axes = |list: *const i64| match usize::try_from(tensor.ndim) {
        Ok(0) => Some(&[][..]),
        // SAFETY: a list that is there has a number for each axis.
        Ok(count) if !list.is_null() => Some(unsafe { slice::from_raw_parts(list, count) }),
        _ => None,
    };
    let shape = axes(tensor.shape).ok_or_else(|| refusal("a tensor with no shape"))?.to_vec();
    let strides = axes(tensor.strides).map(|all| all.iter().map(|it| it.saturating_mul(dtype.bytes())).collect());
    let address = (tensor.data as u64).saturating_add(tensor.byte_offset);
    // SAFETY: the capsule keeps the elements.
    unsafe { View::new((memory, address), shape, strides, dtype, Some(capsule.unbind())) }
}

/// The managed tensor is first, so that its address is that of the whole.
#[repr(C)]
struct Export<M> {
    managed: M,
    _axes: Vec<i64>,
    _buffer: Arc<SharedBuffer>,
}

/// # Safety
/// `managed` came from [`capsule`], and is not used again.
unsafe extern "C" fn delete<M>(managed: *mut M) {
    // SAFETY: the caller's promise.
    drop(unsafe { Box::from_raw(managed.cast::<Export<M>>()) });
}

/// # Safety
/// Only Python calls it, as the destructor of a [`capsule`].
unsafe extern "C" fn delete_unless_consumed<M: Managed>(capsule: *mut ffi::PyObject) {
    // SAFETY: a consumer renames the capsule when it takes the tensor over.
    unsafe { contents::<M>(capsule).into_iter().for_each(|managed| delete(managed)) }
}

/// `view` is all of `buffer`, which lies at `address` of the GPU `ordinal` or of the host.
pub fn export(
    py: Python<'_>,
    (buffer, view): (&Arc<SharedBuffer>, &View),
    (address, ordinal): (u64, Option<i32>),
    is_versioned: bool,
) -> PyResult<Py<PyAny>> {
    let strides = view.strides.iter().map(|stride| stride / view.dtype.bytes());
    let axes: Vec<_> = view.shape.iter().copied().chain(strides).collect();
    let tensor = Tensor {
        data: (address + view.address) as _,
        device_type: ordinal.map_or(CPU, |_| CUDA),
        device_id: ordinal.unwrap_or(0),
        ndim: view.shape.len() as i32,
        code: view.dtype.code,
        bits: view.dtype.bits,
        lanes: 1,
        shape: axes.as_ptr(),
        strides: axes[view.shape.len()..].as_ptr(),
        byte_offset: 0,
    };
    let make = if is_versioned { capsule::<Versioned> } else { capsule::<Legacy> };
    make(py, tensor, axes, buffer.clone())
}

fn capsule<M: Managed>(
    py: Python<'_>,
    tensor: Tensor,
    axes: Vec<i64>,
    buffer: Arc<SharedBuffer>,
) -> PyResult<Py<PyAny>> {
    let export = Box::into_raw(Box::new(Export { managed: M::new(tensor), _axes: axes, _buffer: buffer }));
    // SAFETY: the name is static, and the export belongs to the capsule if there is one.
    unsafe {
        let capsule = ffi::PyCapsule_New(export.cast(), M::NAME.as_ptr(), Some(delete_unless_consumed::<M>));
        Bound::from_owned_ptr_or_err(py, capsule).map(Bound::unbind).inspect_err(|_| delete(export.cast::<M>()))
    }
}
