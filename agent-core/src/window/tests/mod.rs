mod bands;
mod harness;
mod operations;
mod timing;
