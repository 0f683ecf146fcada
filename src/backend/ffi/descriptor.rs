//! C descriptors, built in zeroed bytes.

use std::{marker::PhantomData, mem::size_of};

use bytemuck::NoUninit;

/// The size of the largest descriptor in any supported runtime.
pub(crate) const DESCRIPTOR_BYTES: usize = 144;

/// The bytes of a `T`, then the zeroed tail that newer runtimes read.
///
/// No `T` is ever made: its padding, where newer runtimes have fields, would not stay zero, and its enums cannot hold
/// the newer values.
#[repr(C)]
pub(crate) struct Descriptor<T> {
    words: [u64; DESCRIPTOR_BYTES / 8],
    layout: PhantomData<fn() -> T>,
}

impl<T> Descriptor<T> {
    pub fn zeroed() -> Self {
        const { assert!(size_of::<T>() <= DESCRIPTOR_BYTES) };
        Self { words: [0; _], layout: PhantomData }
    }

    /// `_field` only names the field's type, so that a value of another size does not compile.
    pub fn set<Field, Value: NoUninit>(&mut self, offset: usize, _field: fn(*const T) -> *const Field, value: Value) {
        const { assert!(size_of::<Field>() == size_of::<Value>()) };
        bytemuck::bytes_of_mut(&mut self.words)[offset..][..size_of::<Value>()]
            .copy_from_slice(bytemuck::bytes_of(&value));
    }

    #[cfg(test)]
    pub fn get<Value: bytemuck::Pod>(&self, offset: usize) -> Value {
        bytemuck::pod_read_unaligned(&bytemuck::bytes_of(&self.words)[offset..][..size_of::<Value>()])
    }
}

/// Makes a [`Descriptor`] from `Type { field.path: value, .. }`. Every other byte is zero.
macro_rules! descriptor {
    ($layout:ty { $($($field:ident).+: $value:expr),* $(,)? }) => {{
        let mut descriptor = $crate::backend::ffi::descriptor::Descriptor::<$layout>::zeroed();
        $(descriptor.set(
            std::mem::offset_of!($layout, $($field).+),
            // SAFETY: this is never called.
            #[allow(unsafe_code)]
            |layout| unsafe { &raw const (*layout).$($field).+ },
            $value,
        );)*
        descriptor
    }};
}
pub(crate) use descriptor;
