//! The values that the user can change while a demo runs.

use std::str::FromStr;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Value {
    Float { value: f32, low: f32, high: f32 },
    Integer { value: i64, low: i64, high: i64 },
    Colour([f32; 3]),
    CheckBox(bool),
}

impl Value {
    pub fn checked(self) -> Result<Self> {
        match self {
            Self::Float { value, low, high } => {
                ensure!((high - low).is_finite(), "its range must be finite");
                check_range(value, low, high)
            }
            Self::Integer { value, low, high } => check_range(value, low, high),
            Self::Colour(channels) => channels.into_iter().try_for_each(|channel| check_range(channel, 0.0, 1.0)),
            Self::CheckBox(_) => Ok(()),
        }
        .map(|()| self)
    }

    /// The same kind of value, from the command line.
    fn parsed(self, text: &str) -> Result<Self> {
        let text = text.trim();
        match self {
            Self::Float { low, high, .. } => {
                Self::Float { value: text.parse().ok().context("it takes a number")?, low, high }
            }
            Self::Integer { low, high, .. } => {
                Self::Integer { value: text.parse().ok().context("it takes a whole number")?, low, high }
            }
            Self::Colour(_) => {
                Self::Colour(parse_colour(text).context("it takes a colour, such as 1,0.5,0 or #ff8000")?)
            }
            Self::CheckBox(_) => Self::CheckBox(match &*text.to_lowercase() {
                "true" | "on" | "1" => true,
                "false" | "off" | "0" => false,
                _ => bail!("it takes true or false"),
            }),
        }
        .checked()
    }

    /// Writes it at the start of `member`, as the kernel has it.
    pub fn store(self, member: &mut [u8]) {
        let mut put = |bytes: &[u8]| member[..bytes.len()].copy_from_slice(bytes);
        match self {
            Self::Float { value, .. } => put(&value.to_ne_bytes()),
            Self::Integer { value, .. } => put(&(value as u32).to_ne_bytes()),
            Self::Colour(channels) => put(bytemuck::bytes_of(&channels)),
            Self::CheckBox(is_on) => put(&[is_on.into()]),
        }
    }
}

fn check_range<T: PartialOrd + std::fmt::Display>(value: T, low: T, high: T) -> Result<()> {
    ensure!(low < high, "its range, from {low} to {high}, is empty");
    ensure!(low <= value && value <= high, "{value} is outside its range of {low} to {high}");
    Ok(())
}

fn parse_colour(text: &str) -> Option<[f32; 3]> {
    let digits = text.strip_prefix('#').unwrap_or(text);
    if digits.len() == 6 && digits.bytes().all(|digit| digit.is_ascii_hexdigit()) {
        let [_, channels @ ..] = u32::from_str_radix(digits, 16).ok()?.to_be_bytes();
        return Some(channels.map(|channel| f32::from(channel) / 255.0));
    }
    text.split(',').map(|part| part.trim().parse().ok()).collect::<Option<Vec<f32>>>()?.try_into().ok()
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Parameter {
    pub name: String,
    pub default: Value,
    pub current: Value,
}

impl Parameter {
    pub fn new(name: String, default: Value) -> Result<Self> {
        Ok(Self { name, default: default.checked()?, current: default })
    }

    /// Takes the value of an earlier parameter that was declared in the same way.
    pub fn inherit(&mut self, earlier: &[Self]) {
        if let Some(same) = earlier.iter().find(|it| it.name == self.name && it.default == self.default) {
            self.current = same.current;
        }
    }
}

/// One `--set`.
#[derive(Clone)]
pub struct Setting {
    name: String,
    value: String,
}

impl FromStr for Setting {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (name, value) = text.split_once('=').ok_or("a setting is NAME=VALUE")?;
        Ok(Self { name: name.trim().into(), value: value.into() })
    }
}

impl Setting {
    pub fn apply<'a>(&self, parameters: impl Iterator<Item = &'a mut Parameter>) -> Result<()> {
        let (Self { name, value }, mut others) = (self, Vec::new());
        for parameter in parameters {
            if parameter.name == *name {
                parameter.current = parameter.default.parsed(value).with_context(|| format!("cannot set {name}"))?;
                return Ok(());
            }
            others.push(&*parameter.name);
        }
        let others = if others.is_empty() { "none".into() } else { others.join(", ") };
        Err(anyhow!("cannot set {name}: the demo has no such parameter; it has {others}"))
    }
}
