//! Whole-system tests, in one program so that they are linked once.

mod accuracy;
mod clocks;
mod connections;
mod damage;
mod demo;
mod disks;
mod floods;
mod kills;
mod live;
mod outages;
mod peers;
mod recordings;
mod reloads;
mod repeats;
mod reproduction;
mod site;
