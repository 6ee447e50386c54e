//! The library, held to real compilers. A test that lacks a tool says so; with `CI` set, it fails instead.

mod advice;
mod against_compilers;
mod attributes;
mod bad_input;
mod byte_order;
mod callers;
mod compatibility;
mod containers;
mod contracts;
mod conversion;
mod differences;
mod emitted;
mod expanding;
mod languages;
mod mutations;
mod pairing;
mod patterns;
mod pointers;
mod probing;
mod random_classes;
mod random_structs;
mod showing;
mod small_stack;
mod unproved;
mod workshop;
