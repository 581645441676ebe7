//! Finds and reads files on this machine for the core.
