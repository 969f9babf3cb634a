//! Whole-system tests, in one program so that they are linked once.

mod accuracy;
mod chains;
mod clocks;
mod connections;
mod damage;
mod demo;
mod disks;
mod fleets;
mod floods;
mod gait;
mod home_assistant;
mod kills;
mod labels;
mod live;
mod outages;
mod parts;
mod peers;
mod recordings;
mod reloads;
mod repeats;
mod reproduction;
mod sensors;
mod site;
mod site_models;
mod tutorial;
mod windows;
