//! Arguments that hold surfaces, textures and pointers among other things.

use std::{fmt, marker::PhantomData};

use smallvec::SmallVec;

use super::{
    Argument, Scope,
    arguments::{Origin, sealed},
};

/// A struct or an array as one argument of a kernel, laid out as in C. Its surfaces, textures and pointers keep their
/// tie to the scope, which is lost in a struct of [`raw`](crate::Surface::raw) values.
///
/// ```no_run
/// # use vkcuda::{Composite, Result, Sampler, Scope, Image};
/// # fn pack(cuda: &Scope, target: &Image, layers: &[Image; 3]) -> Result<()> {
/// // struct Scene { cudaSurfaceObject_t target; cudaTextureObject_t layers[3]; float exposure; float4 tint; };
/// let layers = layers.iter().map(|layer| cuda.image(layer)?.texture(&Sampler::LINEAR));
/// let scene = Composite::new()
///     .with(cuda.image(target)?.surface(0)?)
///     .with(layers.collect::<Result<Composite>>()?)
///     .with(1.5_f32)
///     .with_aligned(16, [1.0_f32, 0.8, 0.6, 1.0]);
/// # Ok(()) }
/// ```
///
/// One of up to 256 bytes and 16 handles does not allocate.
#[derive(Clone, Default)]
#[must_use]
pub struct Composite<'a> {
    /// With the padding that follows the last field.
    bytes: SmallVec<[u8; 256]>,
    end_of_fields: usize,
    alignment: usize,
    origins: SmallVec<[Origin; 16]>,
    scope: PhantomData<&'a Scope>,
}

impl<'a> Composite<'a> {
    /// One with no fields yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a field, at the alignment that its Rust type has.
    pub fn with(self, field: impl Argument + 'a) -> Self {
        self.with_aligned(1, field)
    }

    /// Adds a field that CUDA aligns more strictly than Rust does: 8 for a `float2`, and 16 for a `float4`.
    pub fn with_aligned(mut self, alignment: u8, field: impl Argument + 'a) -> Self {
        let value = field.kernel_value();
        let alignment = value.alignment.max(alignment.into());
        self.alignment = self.alignment.max(alignment);
        self.bytes.resize(self.end_of_fields.next_multiple_of(alignment), 0);
        self.bytes.extend_from_slice(value.bytes);
        self.end_of_fields = self.bytes.len();
        self.bytes.resize(self.end_of_fields.next_multiple_of(self.alignment), 0);
        self.origins.extend_from_slice(value.origins);
        self
    }
}

/// An array.
impl<'a, T: Argument + 'a> FromIterator<T> for Composite<'a> {
    fn from_iter<I: IntoIterator<Item = T>>(elements: I) -> Self {
        elements.into_iter().fold(Self::new(), Self::with)
    }
}

impl Argument for Composite<'_> {}

impl sealed::Argument for Composite<'_> {
    fn kernel_value(&self) -> sealed::Value<'_> {
        sealed::Value { bytes: &self.bytes, alignment: self.alignment.max(1), origins: &self.origins }
    }
}

impl fmt::Debug for Composite<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Composite").field("bytes", &self.bytes.len()).finish_non_exhaustive()
    }
}
