//! The options that choose a device and its route to a window, which `run` and `check` share.

use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use vkcuda::{Backend, Gpu, GpuBuilder, PresentOptions, Route};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(clap::Args, Debug)]
pub struct DeviceChoice {
    /// What runs the kernels; auto takes a GPU, or else the CPU
    #[arg(long, default_value = "auto", ignore_case = true, value_parser = backend_parser())]
    backend: BackendChoice,

    /// The back end's device, as `vkcuda info` numbers it
    #[arg(long = "device", value_name = "N")]
    pub index: Option<usize>,

    /// Give up when the device has finished nothing for this long [default: 30]
    #[arg(long, value_name = "SECONDS", value_parser = parse_seconds)]
    timeout: Option<Duration>,

    /// Present by this route or fail [default: $VKCUDA_ROUTE, or the fastest that works]
    #[arg(long, value_name = "direct|copy|relay")]
    route: Option<Route>,
}

/// `None` is `auto`.
#[derive(Clone, Copy, Debug)]
struct BackendChoice(Option<Backend>);

fn backend_parser() -> impl TypedValueParser<Value = BackendChoice> {
    let names = Backend::ALL.iter().map(|backend| &*backend.to_string().leak());
    PossibleValuesParser::new(["auto"].into_iter().chain(names)).map(|name| BackendChoice(name.parse().ok()))
}

fn parse_seconds(text: &str) -> Result<Duration, &'static str> {
    let timeout = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    timeout.filter(|timeout| !timeout.is_zero()).ok_or("a timeout is a number of seconds above 0")
}

impl DeviceChoice {
    pub fn present_options(&self) -> PresentOptions {
        self.route.into_iter().fold(PresentOptions::new(), PresentOptions::with_route)
    }

    pub fn timeout(&self) -> Duration {
        self.timeout.unwrap_or(DEFAULT_TIMEOUT)
    }

    pub fn builder(&self) -> GpuBuilder {
        let mut builder = Gpu::builder().cpu_fallback(true);
        if let Some(backend) = self.backend.0 {
            builder = builder.backend(backend);
        }
        if let Some(index) = self.index {
            builder = builder.device_index(index);
        }
        builder.timeout(self.timeout())
    }
}
