//! The real micro:bit image in QEMU, behind the agent's bridge and Mosquitto.

mod budget;
mod cables;
mod replica;
mod roles;
mod setup;
mod sites;
mod tap;
