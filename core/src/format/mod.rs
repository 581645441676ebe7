//! The `.spool` file.
