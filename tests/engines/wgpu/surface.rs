//! A device that vkcuda has opened still presents through wgpu's own surface.

use vkcuda::{Backend, Gpu};
use wgpu::{CurrentSurfaceTexture, TextureFormat, TextureUsages as Usages};

use super::{Validated, api, texture_desc, wgpu};
use crate::{
    isolation::{Server, isolated},
    stir::{Stir, stirred},
    x11::own_window,
};

/// Only on lavapipe: NVIDIA's driver cannot create a swapchain in most containers.
#[test]
fn a_kernels_pixels_reach_the_screen() {
    isolated(Server::X11, || {
        let (validated, (window, observer)) = (Validated::new(), own_window([64, 48])?);
        let adapter = api::find_adapter(&validated.instance, &Gpu::builder().backend(Backend::Cpu))?;
        let (mut interop, surface) = (validated.open(Backend::Cpu)?, validated.instance.create_surface(window)?);
        let (stir, mut stream, format) =
            (Stir::new(interop.gpu())?, interop.gpu().stream()?, TextureFormat::Bgra8Unorm);

        for size @ [width, height] in [[64, 48], [101, 37]] {
            observer.resize(size)?;
            let config = surface.get_default_config(&adapter, width, height).unwrap();
            surface.configure(
                interop.device(),
                &wgpu::SurfaceConfiguration { format, usage: config.usage | Usages::COPY_DST, ..config },
            );
            let shared = interop.create_texture(&texture_desc(format, [width, height, 1]))?;
            let mut words = vec![0; (width * height) as usize];
            for _ in 0..5 {
                let CurrentSurfaceTexture::Success(frame) = surface.get_current_texture() else { panic!("no frame") };
                interop.lend(&[&shared], || stream.scope(|cuda| stir.image(cuda, &shared)))?;
                let (mut encoder, from) =
                    (interop.device().create_command_encoder(&Default::default()), shared.texture());
                encoder.copy_texture_to_texture(from.as_image_copy(), frame.texture.as_image_copy(), from.size());
                interop.queue().submit([encoder.finish()]);
                interop.queue().present(frame);
                words = stirred(&words);
            }
            let rgba = words.iter().map(|word| word.to_le_bytes()).flat_map(|[b, g, r, _]| [r, g, b, 255]);
            observer.await_pixels(size, &Vec::from_iter(rgba), size);
        }
        Ok(())
    });
}
