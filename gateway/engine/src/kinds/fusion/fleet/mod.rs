//! Fleets: one task for many *rooms*, which have the same sites and the same question.
//!
//! The task's settings are a template, in which `{each}` stands for a room's name. Devices and
//! recordings see it filled in. Each room's engine sees only the template, so that a model means
//! the same in every room.

mod engine;
mod inspect;
mod stored;
mod timers;

pub(super) use self::engine::Fleet;
