//! Drives the `vkcuda` program as a user does.
