//! Two links, joined by a fake network.

mod network;
mod overflow;
mod repair;
mod sessions;
