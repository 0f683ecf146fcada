//! A tensor as a picture: its axes, range and colours.

use std::sync::Arc;

use pyo3::prelude::*;
use vkcuda::bytemuck;

use crate::{
    convert::{Colours, Conversion, Element},
    error::{Error, Result},
    tensor::{Dtype, Tensor, View},
};

/// Every Vulkan device that CUDA runs on allows this much.
const LONGEST_SIDE: i64 = 16_384;

/// Its conversion reaches only elements of its view.
#[pyclass(frozen, module = "vkcuda._native")]
pub struct Picture {
    pub view: Arc<View>,
    pub streams: Vec<usize>,
    pub element: Element,
    pub conversion: Conversion,
    pub colours: Option<Box<Colours>>,
}

#[pymethods]
impl Picture {
    #[new]
    fn new(tensor: &Tensor, layout: Option<&str>, range: Option<[f64; 2]>, colours: Option<&[u8]>) -> Result<Self> {
        let view = &tensor.view;
        let (element, white) = element(view.dtype)?;
        let [rows, columns, channels] = axes(view, layout)?;
        if rows.0.max(columns.0) > LONGEST_SIDE {
            let message = format!("a picture of {}x{} is over the limit of {LONGEST_SIDE} a side", columns.0, rows.0);
            return Err(Error::invalid(message, "show a part of it, or every second pixel"));
        }
        let [low, high] = range.unwrap_or([0.0, white]);
        if !(high - low).is_normal() {
            let message = format!("the range from {low} to {high} is empty or not finite");
            return Err(Error::invalid(message, "pass range=(black, white), with two different numbers"));
        }
        if colours.is_some() && channels.0 != 1 {
            let message = format!("a colour map is for one channel, and the picture has {}", channels.0);
            return Err(Error::invalid(message, "leave out colormap=, or show one channel"));
        }
        let colours = (colours.map(|bytes| bytemuck::try_pod_read_unaligned(bytes).map(Box::new)).transpose())
            .map_err(|_| Error::invalid("the colour map does not have 256 colours", "pass 1,024 bytes"))?;
        let conversion = Conversion {
            strides: [rows.1, columns.1, channels.1],
            low,
            scale: 1.0 / (high - low),
            alpha_scale: 1.0 / white,
            size: [columns.0 as u32, rows.0 as u32],
            channels: channels.0 as u64,
        };
        Ok(Self { view: view.clone(), streams: tensor.streams.clone(), element, conversion, colours })
    }

    #[getter]
    fn size(&self) -> (u32, u32) {
        self.conversion.size.into()
    }
}

/// How elements are read, and the value that is white by default.
fn element(dtype: Dtype) -> Result<(Element, f64)> {
    match &*dtype.name() {
        "uint8" => Ok((Element::Byte, 255.0)),
        "bool" => Ok((Element::Byte, 1.0)),
        "float16" => Ok((Element::Half, 1.0)),
        "bfloat16" => Ok((Element::BrainFloat, 1.0)),
        "float32" => Ok((Element::Float, 1.0)),
        "float64" => Ok((Element::Double, 1.0)),
        other => Err(Error::invalid(
            format!("a picture cannot be of {other}"),
            "convert it to uint8, or to float32 and pass range=(black, white)",
        )),
    }
}

/// The length and stride of the rows, the columns and the channels.
fn axes(view: &View, layout: Option<&str>) -> Result<[(i64, i64); 3]> {
    let all: Vec<_> = view.shape.iter().copied().zip(view.strides.iter().copied()).collect();
    let refusal = |why: &str, remedy| {
        let shape = view.shape.iter().map(i64::to_string).collect::<Vec<_>>().join(", ");
        Err(Error::invalid(format!("a tensor of shape ({shape}) {why}"), remedy))
    };
    let is_channels = |axis: (i64, i64)| matches!(axis.0, 1 | 3 | 4);
    let picture = match &all[..] {
        [(1, _), rest @ ..] if rest.len() == 3 || rest.len() == 2 && layout == Some("HW") => rest,
        [_, _, _, _] => return refusal("is a batch of several pictures", "show one of them, such as tensor[0]"),
        all => all,
    };
    match (picture, layout) {
        (_, Some(other)) if !["HW", "HWC", "CHW"].contains(&other) => {
            Err(Error::invalid(format!("there is no layout {other:?}"), "pass \"HW\", \"HWC\" or \"CHW\""))
        }
        (&[rows, columns], None | Some("HW")) => Ok([rows, columns, (1, 0)]),
        // One pixel of one channel reads the same both ways.
        (&[first, middle, last], None)
            if is_channels(first) && is_channels(last) && first.0 * middle.0 * last.0 > 1 =>
        {
            refusal("could have its channels first or last", "pass layout=\"CHW\" or layout=\"HWC\"")
        }
        (&[rows, columns, channels], None | Some("HWC")) if is_channels(channels) => Ok([rows, columns, channels]),
        (&[channels, rows, columns], None | Some("CHW")) if is_channels(channels) => Ok([rows, columns, channels]),
        (_, Some(layout)) => refusal(&format!("is not {layout} with 1, 3 or 4 channels"), "check layout="),
        (_, None) => refusal("is not a picture", "pass HW, or HWC or CHW with 1, 3 or 4 channels"),
    }
}
