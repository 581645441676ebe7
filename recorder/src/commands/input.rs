//! The options of every command that reads a recording.
