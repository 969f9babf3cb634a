mod bands;
mod operations;
mod rig;
mod timing;
