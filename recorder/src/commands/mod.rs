//! One module for each command, and the options that the reading commands share.

pub mod diff;
pub mod doctor;
pub mod export;
pub mod info;
pub mod input;
pub mod manual;
pub mod merge;
pub mod record;
pub mod report;
pub mod share;
pub mod view;
