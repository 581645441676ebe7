//! Turns addresses into function names, inline frames and lines.
