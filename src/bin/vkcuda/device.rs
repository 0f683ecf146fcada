//! The options that choose a device, which `run` and `check` share.

use clap::builder::{PossibleValuesParser, TypedValueParser};
use vkcuda::{Backend, Gpu, GpuBuilder};

#[derive(clap::Args, Debug)]
pub struct DeviceChoice {
    /// What runs the kernels; auto takes a GPU, or else the CPU
    #[arg(long, default_value = "auto", ignore_case = true, value_parser = backend_parser())]
    backend: BackendChoice,

    /// The back end's device, as `vkcuda info` numbers it
    #[arg(long = "device", value_name = "N")]
    pub index: Option<usize>,
}

/// `None` is `auto`.
#[derive(Clone, Copy, Debug)]
struct BackendChoice(Option<Backend>);

fn backend_parser() -> impl TypedValueParser<Value = BackendChoice> {
    let names = Backend::ALL.iter().map(|backend| &*backend.to_string().leak());
    PossibleValuesParser::new(["auto"].into_iter().chain(names)).map(|name| BackendChoice(name.parse().ok()))
}

impl DeviceChoice {
    pub fn builder(&self) -> GpuBuilder {
        let mut builder = Gpu::builder().cpu_fallback(true);
        if let Some(backend) = self.backend.0 {
            builder = builder.backend(backend);
        }
        if let Some(index) = self.index {
            builder = builder.device_index(index);
        }
        builder
    }
}
