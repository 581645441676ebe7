//! One module for each command. They share `input` and `output`, and only `record` calls another.

mod always_on;
mod input;
mod output;

pub mod diff;
pub mod doctor;
pub mod export;
pub mod info;
pub mod manual;
pub mod merge;
pub mod push;
pub mod record;
pub mod report;
pub mod share;
pub mod stacks;
pub mod view;
