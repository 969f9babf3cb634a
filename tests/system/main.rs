//! Whole-system tests, in one program so that they are linked once.

mod demo;
mod live;
mod reproduction;
mod site;
