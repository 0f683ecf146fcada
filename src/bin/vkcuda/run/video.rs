//! Records frames through `ffmpeg`.

use std::{
    fs::File,
    io::{self, ErrorKind, Read, Seek, Write},
    process::{Child, Command, Stdio},
};

use anyhow::{Context, Result, anyhow, bail};

use super::destination::Destination;

/// Players want even sides, and take a video for BT.709.
const TO_YUV: &str = "-vf pad=ceil(iw/2)*2:ceil(ih/2)*2,scale=out_color_matrix=bt709:flags=accurate_rnd,format=yuv420p \
    -colorspace bt709 -color_primaries bt709 -color_trc iec61966-2-1 -color_range tv";

#[derive(Clone, Copy, PartialEq)]
pub enum Container {
    Mp4,
    WebM,
    Gif,
}

impl Container {
    fn arguments(self) -> [&'static str; 2] {
        match self {
            Self::Mp4 => [TO_YUV, "-c:v libx264 -crf 17 -movflags +faststart -f mp4"],
            Self::WebM => [TO_YUV, "-c:v libvpx-vp9 -crf 24 -b:v 0 -row-mt 1 -cpu-used 4 -f webm"],
            // One palette for all frames would keep them all in memory.
            Self::Gif => ["-vf split[a][b];[a]palettegen=stats_mode=single[p];[b][p]paletteuse=new=1", "-f gif"],
        }
    }
}

/// Fails where there is no `ffmpeg`, before any long work.
pub fn check() -> Result<()> {
    spawn(Command::new("ffmpeg").arg("-version").stdin(Stdio::null()).stdout(Stdio::null()))?.wait()?;
    Ok(())
}

fn spawn(command: &mut Command) -> Result<Child> {
    command.spawn().map_err(|error| match error.kind() {
        ErrorKind::NotFound => anyhow!(
            "a video needs the program ffmpeg\nremedy: install it (Debian and Ubuntu: ffmpeg), or save frame-%04d.png"
        ),
        _ => anyhow!(error).context("cannot start ffmpeg"),
    })
}

/// The video grows in a file that has no name, so a recording that does not finish leaves nothing behind.
pub struct Recording {
    ffmpeg: Child,
    video: File,
    log: File,
}

impl Recording {
    pub fn start(container: Container, [width, height]: [u32; 2], fps: f64) -> Result<Self> {
        let [video, log] = [(); 2].map(|()| tempfile::tempfile().context("cannot make a temporary file"));
        let (video, log, mut command) = (video?, log?, Command::new("ffmpeg"));
        let input = format!("-v error -y -f rawvideo -pix_fmt rgb0 -s {width}x{height} -framerate {fps} -i pipe:0");
        command.args([&*input].into_iter().chain(container.arguments()).flat_map(str::split_whitespace));
        // By this name it can seek in its output.
        command.arg("file:/proc/self/fd/1").stdin(Stdio::piped()).stdout(video.try_clone()?).stderr(log.try_clone()?);
        Ok(Self { ffmpeg: spawn(&mut command)?, video, log })
    }

    /// Takes tight rows of RGBA bytes.
    pub fn add(&mut self, pixels: &[u8]) -> Result<()> {
        let written = self.ffmpeg.stdin.as_mut().map_or(Ok(()), |input| input.write_all(pixels));
        written.or_else(|error| self.wait().and(Err(error).context("ffmpeg takes no more frames")))
    }

    /// Ends the input, and waits for the rest to be encoded.
    pub fn wait(&mut self) -> Result<()> {
        let (status, mut log) = (self.ffmpeg.wait()?, Vec::new());
        if !status.success() {
            self.log.rewind().and_then(|()| self.log.read_to_end(&mut log))?;
            bail!("ffmpeg ended with {status}:\n{}", String::from_utf8_lossy(&log).trim_end());
        }
        Ok(())
    }

    /// Follows a [`Recording::wait`] that has succeeded.
    pub fn save(mut self, destination: &Destination) -> Result<()> {
        self.video.rewind()?;
        destination.write(|writer| Ok(io::copy(&mut self.video, writer).map(drop)?))
    }
}

impl Drop for Recording {
    fn drop(&mut self) {
        let _ = self.ffmpeg.kill().and_then(|()| self.ffmpeg.wait());
    }
}
