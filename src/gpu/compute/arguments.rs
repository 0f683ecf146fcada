//! What can be passed to a kernel.

use std::{any::type_name, fmt, marker::PhantomData, slice};

use super::ScopeId;
use crate::{gpu::Scope, types::ResourceId};

pub(super) type Origin = (ScopeId, ResourceId);

/// A driver's handle or an address, with the scope and the resource that it came from.
#[derive(Clone, Copy)]
pub(super) struct Tagged<'a> {
    pub raw: u64,
    pub origin: Origin,
    scope: PhantomData<&'a Scope>,
}

impl Tagged<'_> {
    pub fn new(raw: u64, scope: ScopeId, resource: ResourceId) -> Self {
        Self { raw, origin: (scope, resource), scope: PhantomData }
    }
}

/// A `cudaSurfaceObject_t`, for the length of a scope.
#[derive(Clone, Copy)]
pub struct Surface<'a>(pub(super) Tagged<'a>);

/// A `cudaTextureObject_t`, for the length of a scope.
#[derive(Clone, Copy)]
pub struct Texture<'a>(pub(super) Tagged<'a>);

/// A `T*` in device memory, for the length of a scope.
pub struct DevicePointer<'a, T>(pub(super) Tagged<'a>, pub(super) PhantomData<fn(T) -> T>);

impl<T> Clone for DevicePointer<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for DevicePointer<'_, T> {}

/// One argument of a kernel: a [`Surface`], a [`Texture`], a [`DevicePointer`], plain data, or a
/// [`Composite`](crate::Composite) of those.
///
/// Plain data is whatever is [`bytemuck::NoUninit`]: numbers, arrays, [`Format`](crate::Format),
/// [`Shape`](crate::Shape), [`BoundaryMode`](crate::BoundaryMode), and your own `#[repr(C)]` structs that derive it.
/// Give literals a suffix: a bare `1.0` is an `f64`.
pub trait Argument: sealed::Argument {}

/// All the arguments of a launch: a tuple of up to 16 [`Argument`]s, or a slice of `&dyn Argument`.
pub trait Arguments: sealed::Arguments {}

pub(super) mod sealed {
    use super::Origin;

    #[derive(Debug)]
    pub struct Value<'a> {
        pub(in crate::gpu::compute) bytes: &'a [u8],
        pub(in crate::gpu::compute) alignment: usize,
        /// Of each handle in it.
        pub(in crate::gpu::compute) origins: &'a [Origin],
    }

    pub trait Argument {
        #[doc(hidden)]
        fn kernel_value(&self) -> Value<'_>;
    }

    pub trait Arguments {
        #[doc(hidden)]
        fn with_kernel_values<R>(&self, body: impl FnOnce(&[&dyn super::Argument]) -> R) -> R;
    }
}

impl<T: bytemuck::NoUninit> Argument for T {}

impl<T: bytemuck::NoUninit> sealed::Argument for T {
    fn kernel_value(&self) -> sealed::Value<'_> {
        sealed::Value { bytes: bytemuck::bytes_of(self), alignment: align_of::<T>(), origins: &[] }
    }
}

macro_rules! handles {
    ($($name:ident $(<$element:ident>)?;)*) => {$(
        impl<$($element)?> $name<'_, $($element)?> {
            /// The same as an integer, for a buffer or a launcher of your own. It is valid only for
            /// this scope's work, and a queue's scope gives other values than a stream's.
            pub fn raw(self) -> u64 {
                self.0.raw
            }
        }

        impl<$($element)?> Argument for $name<'_, $($element)?> {}

        impl<$($element)?> sealed::Argument for $name<'_, $($element)?> {
            fn kernel_value(&self) -> sealed::Value<'_> {
                sealed::Value { bytes: bytemuck::bytes_of(&self.0.raw), alignment: 8, origins: slice::from_ref(&self.0.origin) }
            }
        }

        impl<$($element)?> fmt::Debug for $name<'_, $($element)?> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(stringify!($name))?;
                $(write!(f, "<{}>", type_name::<$element>())?;)?
                write!(f, "({:#x})", self.0.raw)
            }
        }
    )*};
}

handles! {
    Surface;
    Texture;
    DevicePointer<T>;
}

impl Arguments for &[&dyn Argument] {}

impl sealed::Arguments for &[&dyn Argument] {
    fn with_kernel_values<R>(&self, body: impl FnOnce(&[&dyn Argument]) -> R) -> R {
        body(self)
    }
}

macro_rules! tuples {
    (@one $($name:ident)*) => {
        impl<$($name: Argument),*> Arguments for ($($name,)*) {}

        impl<$($name: Argument),*> sealed::Arguments for ($($name,)*) {
            #[allow(non_snake_case)]
            fn with_kernel_values<R>(&self, body: impl FnOnce(&[&dyn Argument]) -> R) -> R {
                let ($($name,)*) = self;
                body(&[$($name),*])
            }
        }
    };
    () => { tuples!(@one); };
    ($first:ident $($rest:ident)*) => {
        tuples!(@one $first $($rest)*);
        tuples!($($rest)*);
    };
}

tuples!(A B C D E F G H I J K L M N O P);
