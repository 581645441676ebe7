//! Queries over a profile, shared by the terminal and the page.
