//! Reads ELF files by ranges, and finds the files that belong to a module.
