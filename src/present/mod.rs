//! Shows images in a window.
