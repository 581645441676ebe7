//! Opens any supported file as a profile.
