//! Calling a vendor's C libraries, which are loaded at run time.

#[cfg(test)]
pub(super) mod abi_check;
pub(super) mod descriptor;
pub(super) mod library;
pub(super) mod rtc;
