//! The flags `--frames N` and `--output FILE.png`. A game needs none of this.

use std::{path::PathBuf, time::Duration};

use bevy::{
    app::ScheduleRunnerPlugin,
    camera::RenderTarget,
    diagnostic::FrameCount,
    prelude::*,
    render::{
        RenderPlugin,
        render_resource::TextureFormat,
        view::screenshot::{Screenshot, ScreenshotCaptured},
    },
    time::TimeUpdateStrategy,
    window::ExitCondition,
    winit::WinitPlugin,
};

/// `DefaultPlugins`. With `--output` they open no window, step time by 1/60 s a frame, and save the last frame.
pub struct DefaultPluginsWithFlags;

impl Plugin for DefaultPluginsWithFlags {
    fn build(&self, app: &mut App) {
        let mut flags = pico_args::Arguments::from_env();
        let frames: Option<u32> = flags.opt_value_from_str("--frames").expect("--frames takes a number");
        let Some(output) = flags.opt_value_from_str::<_, PathBuf>("--output").expect("--output takes a path") else {
            let stop = move |count: Res<FrameCount>, mut exit: MessageWriter<AppExit>| {
                exit.write_batch(frames.filter(|&frames| count.0 + 1 >= frames).map(|_| AppExit::Success));
            };
            app.add_plugins(DefaultPlugins).add_systems(Update, stop);
            return;
        };
        let plugins = DefaultPlugins
            .set(WindowPlugin { primary_window: None, exit_condition: ExitCondition::DontExit, ..default() })
            .set(RenderPlugin { synchronous_pipeline_compilation: true, ..default() })
            .disable::<WinitPlugin>();
        app.add_plugins((plugins, ScheduleRunnerPlugin::default()));
        let picture = Image::new_target_texture(640, 360, TextureFormat::Rgba8UnormSrgb, None);
        let picture = app.world_mut().resource_mut::<Assets<Image>>().add(picture);

        let target = RenderTarget::from(picture.clone());
        let aim = move |camera: Single<Entity, With<Camera>>, mut commands: Commands| {
            commands.entity(*camera).insert(target.clone());
        };
        let shoot = move |count: Res<FrameCount>, mut commands: Commands| {
            if count.0 + 1 == frames.unwrap_or(120).max(1) {
                let output = output.clone();
                let save = move |shot: On<ScreenshotCaptured>, mut exit: MessageWriter<AppExit>| -> Result {
                    shot.image.clone().try_into_dynamic()?.to_rgba8().save(&output)?;
                    exit.write(AppExit::Success);
                    Ok(())
                };
                commands.spawn(Screenshot::image(picture.clone())).observe(save);
            }
        };
        app.insert_resource(TimeUpdateStrategy::ManualDuration(Duration::from_secs(1) / 60));
        app.add_systems(PostStartup, aim).add_systems(Update, shoot);
    }
}
