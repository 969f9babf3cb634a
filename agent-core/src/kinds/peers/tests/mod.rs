//! The parts by themselves. Whole sites are tested through the gateway's replay.

mod board;
mod published;
mod ring;
mod voting;
