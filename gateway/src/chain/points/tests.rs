//! Operating points.
