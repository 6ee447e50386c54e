//! The library, held to real compilers. A test that lacks a tool says so; with `CI` set, it fails instead.

mod against_compilers;
mod bad_input;
mod containers;
mod contracts;
mod conversion;
mod differences;
mod emitted;
mod languages;
mod random_structs;
mod showing;
mod small_stack;
mod use_fully;
mod workshop;
