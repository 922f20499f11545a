//! Cuts a composition into the parts that can be rewritten, and the steps that must stay steps.

use corbel_compose::FieldPath;

use crate::{
    Composition,
    composition::Mode,
    environment::Environment,
    functions::{BuiltIn, environment_configs, patch_and_transform},
    patch::Patch,
    reader::{self, Dialect},
    template::Template,
};

/// `spec.environment`, `spec.resources`, or one step.
#[derive(Default)]
pub(super) struct Stage {
    /// What the places of its templates and patches start from.
    pub(super) origin: FieldPath,
    pub(super) configs: Option<Environment>,
    /// The patches between the composite and the environment.
    pub(super) patches: Vec<Patch>,
    pub(super) templates: Vec<Template>,
    /// Whether it is a step, rather than a field of the Composition.
    pub(super) is_step: bool,
}

/// The stages in order, and the positions of the steps that stay: all from the first that cannot be rewritten, and
/// those that load the environment for them.
pub(super) fn stages(composition: &Composition) -> (Vec<Stage>, Vec<usize>) {
    let mut stages = Vec::new();
    if let Some(own) = &composition.environment {
        let patches = if composition.is_pipeline() { Vec::new() } else { own.patches.clone() };
        stages.push(Stage { configs: Some(own.configs.clone()), patches, ..Stage::default() });
    }
    let steps = match &composition.mode {
        Mode::Pipeline(steps) => steps,
        Mode::Resources(templates) => {
            stages.push(Stage { templates: templates.clone(), ..Stage::default() });
            return (stages, Vec::new());
        }
    };
    let mut loaders = Vec::new();
    for (position, step) in steps.iter().enumerate() {
        let origin = FieldPath::spec().key("pipeline").index(position).key("input");
        let stage = Stage { origin, is_step: true, ..Stage::default() };
        match BuiltIn::recognise(&step.function, &step.input) {
            Some(BuiltIn::AutoReady) if !crate::functions::auto_ready::has_rules(&step.input) => {}
            Some(BuiltIn::EnvironmentConfigs) => {
                let configs = reader::read(&step.input, Dialect::Function, environment_configs::read).0;
                stages.push(Stage { configs: Some(configs), ..stage });
                loaders.push(position);
            }
            Some(BuiltIn::PatchAndTransform) => {
                let input = reader::read(&step.input, Dialect::Function, patch_and_transform::read).0;
                stages.push(Stage { patches: input.environment_patches, templates: input.templates, ..stage });
            }
            _ => {
                let is_idle = stages.iter().all(|stage| stage.templates.is_empty() && stage.patches.is_empty());
                stages.retain(|stage| !is_idle || !stage.is_step);
                return (stages, loaders.into_iter().chain(position..steps.len()).collect());
            }
        }
    }
    (stages, Vec::new())
}
