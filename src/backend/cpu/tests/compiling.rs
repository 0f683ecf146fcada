use super::*;
use crate::error::ErrorKind;

#[test]
fn an_error_has_the_users_file_name_and_line() {
    let rig = Rig::new();
    for name in ["plain.cu", "we\"ird\\ $(x) é\n#error.cu"] {
        let error = rig.refusal(Source::new(name, "\u{feff}#include <vkcuda.cuh>\r\n\r\nint x = nonsense;\r\n"));
        assert_says(&error, ErrorKind::Compile, &[&format!("{name}:3:"), "nonsense"]);
    }
    assert_says(&rig.refusal("\n#include <absent.h>"), ErrorKind::Compile, &["kernel.cu:2:", "absent.h"]);
}

#[test]
fn what_it_cannot_do_is_refused_by_name() {
    let rig = Rig::new();
    let compressed = rig.device.check_image(&ImageDesc::new_2d(Format::Bc7Srgb, 4, 4)).unwrap_err();
    assert_says(&compressed, ErrorKind::Unsupported, &["Bc7Srgb"]);
    let source = TextureSource::Linear { address: 512, texels: 1 };
    let anisotropic = rig.device.texture(source, Format::R8Unorm, &Sampler::LINEAR.with_anisotropy(2)).err().unwrap();
    assert_says(&anisotropic, ErrorKind::Unsupported, &["anisotropic"]);
}
