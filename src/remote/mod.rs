//! Shares images and buffers with another process, which needs only CUDA.
//!
#![doc = include_str!("../../docs/across-processes.md")]

mod channel;
mod description;
mod export;
mod importer;
mod link;
mod mapped;
mod socket;
#[cfg(test)]
mod tests;
mod turn;
mod wire;

pub use self::{
    description::{Description, ResourceDesc},
    export::Export,
    importer::Importer,
    link::Link,
    turn::Turn,
};
use crate::error::{Error, Result};

/// The resources of one hand-over, from their indices among `count`.
fn mask(indices: impl Iterator<Item = Option<usize>>, count: usize) -> Result<channel::Mask> {
    let mut mask = 0;
    for index in indices {
        let unknown = || Error::invalid(format!("a resource is not among the {count} of this export"));
        let index = index.filter(|&index| index < count).ok_or_else(unknown)?;
        if mask >> index & 1 == 1 {
            return Err(Error::invalid(format!("resource {index} of the export is named twice")));
        }
        mask |= 1 << index;
    }
    if mask == 0 { Err(Error::invalid("a hand-over needs at least one resource")) } else { Ok(mask) }
}
