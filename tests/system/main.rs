//! Whole-system tests, in one program so that they are linked once.

mod accuracy;
mod demo;
mod live;
mod reproduction;
mod site;
