//! The user's own kernels.

use std::{path::PathBuf, sync::Arc};

use pyo3::prelude::*;
use vkcuda::{Argument, Composite, Function, Grid, Sampler, Scope, Source};

use crate::{
    device::{Context, Device},
    error::{Error, Result},
    image::Image,
    process::Unforked,
    tensor::{Tensor, View},
};

#[pyclass(frozen, module = "vkcuda._native")]
pub struct Module(Unforked<(vkcuda::Module, Arc<Context>)>);

#[derive(FromPyObject)]
enum Code {
    Text(String),
    File(PathBuf),
}

#[pymethods]
impl Module {
    #[new]
    fn new(
        py: Python<'_>,
        device: &Device,
        code: Code,
        defines: Vec<(String, String)>,
        include_dirs: Vec<PathBuf>,
        options: Vec<String>,
    ) -> Result<Self> {
        let context = device.context()?;
        py.detach(|| {
            let source = match code {
                Code::Text(text) => text.into(),
                Code::File(path) => Source::from_file(path)?,
            };
            let source = defines.into_iter().fold(source, |source, (name, value)| source.with_define(name, value));
            let source = include_dirs.into_iter().fold(source, Source::with_include_dir);
            let source = options.into_iter().fold(source, Source::with_option);
            Ok(Self(Unforked::new((context.gpu.compile(source)?, context.clone()))))
        })
    }

    fn kernel(&self, py: Python<'_>, name: &str) -> Result<Kernel> {
        let (module, context) = self.0.get()?;
        Ok(Kernel(Unforked::new((py.detach(|| module.function(name))?, context.clone()))))
    }

    #[getter]
    fn names(&self) -> Result<Vec<String>> {
        Ok(self.0.get()?.0.function_names())
    }
}

/// An argument that needs no GIL.
enum Value {
    Bytes(Vec<u8>),
    Pointer(Arc<View>),
    Surface(Arc<vkcuda::Image>),
    Texture(Arc<vkcuda::Image>, Sampler),
}

impl Value {
    fn of(argument: &Bound<'_, PyAny>, streams: &mut Vec<usize>) -> Result<Self> {
        if let Ok(tensor) = argument.cast::<Tensor>() {
            let Tensor { view, streams: own } = tensor.get();
            if !view.is_contiguous() {
                let message = "a kernel gets only a pointer, and this tensor's elements are not contiguous";
                return Err(Error::invalid(message, "pass a contiguous copy"));
            }
            streams.extend(own);
            return Ok(Self::Pointer(view.clone()));
        }
        if let Ok(image) = argument.cast::<Image>() {
            return Ok(Self::Surface(image.get().0.get()?.clone()));
        }
        if let Ok(bytes) = argument.extract::<&[u8]>() {
            return Ok(Self::Bytes(bytes.to_vec()));
        }
        let (image, is_smooth): (Py<Image>, bool) = argument.extract()?;
        Ok(Self::Texture(image.get().0.get()?.clone(), if is_smooth { Sampler::LINEAR } else { Sampler::POINT }))
    }

    fn in_scope<'a>(&'a self, cuda: &'a Scope) -> vkcuda::Result<Composite<'a>> {
        Ok(match self {
            Self::Bytes(bytes) => bytes.iter().copied().collect(),
            Self::Pointer(view) => Composite::new().with(view.pointer(cuda)?),
            Self::Surface(image) => Composite::new().with(cuda.image(image)?.surface(0)?),
            Self::Texture(image, sampler) => Composite::new().with(cuda.image(image)?.texture(sampler)?),
        })
    }
}

#[pyclass(frozen, module = "vkcuda._native")]
pub struct Kernel(Unforked<(Function, Arc<Context>)>);

#[pymethods]
impl Kernel {
    #[getter]
    fn parameter_sizes(&self) -> Result<Vec<usize>> {
        Ok(self.0.get()?.0.parameter_sizes().to_vec())
    }

    fn launch(
        &self,
        py: Python<'_>,
        blocks: [u32; 3],
        threads: [u32; 3],
        shared_bytes: u32,
        arguments: Vec<Bound<'_, PyAny>>,
    ) -> Result<()> {
        let ((function, context), mut streams) = (self.0.get()?, Vec::new());
        let values = arguments.iter().map(|it| Value::of(it, &mut streams)).collect::<Result<Vec<_>>>()?;
        streams.sort_unstable();
        streams.dedup();
        let tensors: Vec<_> = values
            .iter()
            .filter_map(|value| if let Value::Pointer(view) = value { Some(view) } else { None })
            .collect();
        let launch = |cuda: &Scope| {
            let packed = values.iter().map(|value| value.in_scope(cuda)).collect::<vkcuda::Result<Vec<_>>>()?;
            let packed: Vec<_> = packed.iter().map(|value| value as &dyn Argument).collect();
            let grid = Grid::new(blocks, threads).with_shared_bytes(shared_bytes);
            // SAFETY: the kernel is the caller's own, who answers for it as for any C that Python calls.
            unsafe { cuda.launch(function, grid, &packed[..]) }
        };
        py.detach(|| context.turn(&tensors, &streams, launch))
    }
}
