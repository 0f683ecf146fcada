//! A compiled demo: its passes, its parameters, and the state that they work on.

mod declarations;
mod keyboard;
mod parameter;
mod pass;
mod storage;

use std::path::Path;

use anyhow::Result;
use vkcuda::{Composite, Gpu, Module, Sampler, Scope, Source, Stream, Surface, Variable};

use self::{declarations::Declarations, pass::Pass, storage::fill};
pub use self::{
    keyboard::Keyboard,
    parameter::{Parameter, Setting, Value},
    pass::FrameArgument,
    storage::Store,
};
use super::{compiler::CompilerOptions, input::Inputs, sources};
use crate::console;

const BUILT_IN: &str = include_str!("../../../../../shaders/examples/demo.cu");
/// The variable that `VKCUDA_DEMO` defines.
const STRUCT: &str = "vkcudaDemo";

/// The file's text, or the built-in demo's.
pub fn read_source(path: Option<&Path>, options: &CompilerOptions) -> Result<Source> {
    let Some(path) = path else { return Ok(options.apply(Source::new("demo.cu", BUILT_IN)).with_fast_math(true)) };
    let behind_link = sources::folder_behind_link(path);
    Ok(options.apply(behind_link.into_iter().fold(Source::from_file(path)?, Source::with_include_dir)))
}

/// Which of a demo's kernels to launch.
#[derive(Clone, Copy, PartialEq)]
pub enum Stage {
    Start,
    Frame,
    /// Only `render`, to show a state again without advancing it.
    Picture,
}

/// What a demo's kernels are given in one scope.
pub struct Given<'a> {
    pub target: Surface<'a>,
    pub frame: FrameArgument,
    pub stores: &'a [Store],
    pub inputs: &'a Inputs,
    pub keyboard: Keyboard,
}

/// A demo's struct as an argument. Making one allocates, and its bytes seldom change.
#[derive(Default)]
pub struct StructArgument {
    composite: Composite<'static>,
    bytes: Vec<u8>,
}

pub struct Demo {
    declared: Declarations,
    starts: Vec<Pass>,
    passes: Vec<Pass>,
    /// The struct that kernels take. Everything reaches them in it, because a queue's scope cannot write variables.
    bytes: Vec<u8>,
    /// Each with its first value.
    variables: Vec<(Variable<u8>, Vec<u8>)>,
    pub warnings: String,
}

impl Demo {
    pub fn compile(gpu: &Gpu, source: Source, in_queue: bool) -> Result<Self> {
        let mut module = gpu.compile(source.clone())?;
        let mut variables = read_variables(gpu, &module)?;
        let bytes = variables.iter().find(|(it, _)| it.name() == STRUCT).map_or(Vec::new(), |(_, bytes)| bytes.clone());
        let declared = Declarations::read(&bytes)?;
        let names = declared.starts.iter().chain(&declared.passes).map(|(place, _)| &place.name);
        let instances: Vec<_> = names.filter(|name| name.contains('<')).collect();
        if !instances.is_empty() {
            module = gpu.compile(instances.into_iter().fold(source, Source::with_kernel))?;
            variables = read_variables(gpu, &module)?;
        }
        if !module.warnings().is_empty() {
            console::note(module.warnings());
        }

        let [starts, passes] = [&declared.starts, &declared.passes]
            .map(|list| list.iter().map(|it| Pass::declared(&module, it, bytes.len())).collect::<Result<Vec<_>>>());
        let (starts, mut passes) = (starts?, passes?);
        if !passes.iter().any(Pass::is_render) {
            passes.push(Pass::render(&module, bytes.len())?);
        }
        if in_queue {
            starts.iter().chain(&passes).try_for_each(|pass| pass.function().supports_in_queue())?;
        }
        let warnings = module.warnings().into();
        let demo = Self { declared, starts, passes, bytes, variables, warnings };
        // What is too large even in the smallest window is refused at once.
        demo.check_size([1, 1]).map(|()| demo)
    }

    /// Refuses what would be past a limit in a window of this size.
    pub fn check_size(&self, window: [u32; 2]) -> Result<()> {
        self.declared.check_storage(window)?;
        self.starts.iter().chain(&self.passes).try_for_each(|pass| pass.check_size(window))
    }

    pub fn parameters(&mut self) -> impl ExactSizeIterator<Item = &mut Parameter> {
        self.declared.parameters.iter_mut().map(|(_, parameter)| parameter)
    }

    pub fn has_start_passes(&self) -> bool {
        !self.starts.is_empty()
    }

    pub fn reads_keyboard(&self) -> bool {
        !self.declared.keyboards.is_empty()
    }

    /// Gives `__device__` variables their first values. One that has not changed may be `const`, and is left alone.
    pub fn reset_variables(&self, stream: &mut Stream) -> Result<()> {
        for (variable, first) in &self.variables {
            if stream.read_variable(variable)? != *first {
                stream.scope(|cuda| cuda.write_variable(variable, first))?;
            }
        }
        Ok(())
    }

    /// Drops the stores that the demo does not declare, and gives whether all that it does declare are left.
    pub fn keep_own(&self, stores: &mut Vec<Store>, window: [u32; 2]) -> bool {
        stores.retain(|store| self.declared.storage.iter().any(|wanted| store.is(wanted, window)));
        stores.len() == self.declared.storage.len()
    }

    /// Makes what `kept` lacks. Start passes get a new store in place of each kept one too, so that they cannot change it.
    pub fn new_stores(&self, gpu: &Gpu, kept: &[Store], window: [u32; 2]) -> Result<Vec<Store>> {
        let is_needed = |wanted: &&_| self.has_start_passes() || !kept.iter().any(|store| store.is(wanted, window));
        self.declared.storage.iter().filter(is_needed).map(|wanted| Store::new(gpu, wanted, window)).collect()
    }

    /// Adds to `kept` those of `new` that it lacks.
    pub fn merge(&self, kept: &mut Vec<Store>, mut new: Vec<Store>, window: [u32; 2]) {
        for wanted in &self.declared.storage {
            if !kept.iter().any(|store| store.is(wanted, window)) {
                kept.extend(new.extract_if(.., |store| store.is(wanted, window)));
            }
        }
    }

    pub fn launch(
        &mut self,
        cuda: &Scope,
        stage: Stage,
        given: &Given<'_>,
        argument: &mut StructArgument,
    ) -> vkcuda::Result<()> {
        self.fill_struct(cuda, given)?;
        if argument.bytes != self.bytes {
            *argument = StructArgument { composite: self.bytes.iter().copied().collect(), bytes: self.bytes.clone() };
        }
        let passes = if stage == Stage::Start { &self.starts } else { &self.passes };
        (passes.iter().filter(|pass| stage != Stage::Picture || pass.is_render()))
            .try_for_each(|pass| pass.launch(cuda, given.target, &given.frame, &argument.composite))
    }

    fn fill_struct(&mut self, cuda: &Scope, given: &Given<'_>) -> vkcuda::Result<()> {
        let Self { declared, bytes, .. } = self;
        for (place, parameter) in &declared.parameters {
            parameter.current.store(&mut bytes[place.offset..]);
        }
        for wanted in &declared.storage {
            let store = given.stores.iter().find(|store| store.is(wanted, given.frame.size));
            store.map_or(Ok(()), |store| store.bind(cuda, &mut bytes[wanted.0.offset..]))?;
        }
        for (place, number) in &declared.inputs {
            let (image, is_given) = (given.inputs.get(*number), given.inputs.has(*number));
            let (texture, [width, height]) = (cuda.image(image)?.texture(&Sampler::LINEAR)?, image.size());
            fill(
                &mut bytes[place.offset..],
                &[texture.raw()],
                &[width, height, image.desc().levels(), is_given.into()],
            );
        }
        for place in &declared.keyboards {
            fill(&mut bytes[place.offset..], &given.keyboard.words(), &[]);
        }
        Ok(())
    }
}

fn read_variables(gpu: &Gpu, module: &Module) -> Result<Vec<(Variable<u8>, Vec<u8>)>> {
    // The optimiser may have removed one that nothing uses.
    let variables: Vec<_> = module.variable_names().iter().filter_map(|name| module.variable(name).ok()).collect();
    if variables.is_empty() {
        return Ok(Vec::new());
    }
    let mut stream = gpu.stream()?;
    variables.into_iter().map(|variable| Ok(stream.read_variable(&variable).map(|bytes| (variable, bytes))?)).collect()
}
