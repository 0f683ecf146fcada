//! CUDA animates a material's texture, and post-processes the camera's picture.
mod capture;

use bevy::{prelude::*, render::view::Tonemapping};
use vkcuda_bevy::{CudaPlugin, CudaPostProcess, CudaTexture, Kernel};

// SAFETY: both kernels take the plugin's arguments and check their bounds.
const PLASMA: Kernel = unsafe { Kernel::new(include_str!("effects.cu"), "plasma") };
const INK: Kernel = unsafe { Kernel::new(include_str!("effects.cu"), "ink") };

fn main() -> AppExit {
    App::new().add_plugins((CudaPlugin, capture::DefaultPluginsWithFlags)).add_systems(Startup, setup).run()
}

type All<'a, A> = ResMut<'a, Assets<A>>;

fn setup(mut commands: Commands, images: All<Image>, mut meshes: All<Mesh>, mut materials: All<StandardMaterial>) {
    let plasma = CudaTexture::new(&images, UVec2::splat(256), PLASMA);
    let material = MeshMaterial3d(materials.add(plasma.image()));
    commands.spawn(plasma);
    let shapes = [meshes.add(Sphere::new(0.7)), meshes.add(Cuboid::default()), meshes.add(Torus::default())];
    for (mesh, x) in shapes.into_iter().zip([-1.7, 0.0, 1.8]) {
        commands.spawn((Mesh3d(mesh), material.clone(), Transform::from_xyz(x, 0.0, 0.0)));
    }
    commands.spawn((DirectionalLight::default(), Transform::from_xyz(1.5, 2.5, 4.0).looking_at(Vec3::ZERO, Vec3::Y)));
    let eye = Transform::from_xyz(1.4, 2.2, 4.0).looking_at(Vec3::X * 0.3, Vec3::Y);
    commands.spawn((Camera3d::default(), Tonemapping::AcesFitted, eye, CudaPostProcess(INK)));
}
