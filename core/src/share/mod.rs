//! Resolved profiles as files that open without any binary.
