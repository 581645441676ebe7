//! The viewer's interface to the core, run in a worker.
