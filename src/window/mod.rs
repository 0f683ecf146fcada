//! A window and its frame loop.
