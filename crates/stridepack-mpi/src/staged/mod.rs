//! The conversion of each kind of call, through a staging buffer where it needs one.

mod allgatherv;
mod blocks;
pub mod collective;
pub mod file;
mod file_view;
pub mod message;
pub mod packing;
pub mod requests;
