//! Reads perf.data files as events.
