//! How much memory a shared file may unpack to. It keeps a tiny forged file from filling a reader's.

use crate::spool::{Block, Compress, MAX_PAYLOAD};

/// A file may unpack to this much, and this many times its size.
const ALLOWANCE: u64 = 512 << 20;
const MAX_EXPANSION: u64 = 200;
/// About the most memory that a byte of payload turns into, beside the rows themselves.
const COST_OF_BYTE: u64 = 8;
/// The kind of block that readers skip.
const PADDING: u16 = 42;

pub fn for_size(file_size: u64) -> u64 {
    ALLOWANCE.saturating_add(file_size.saturating_mul(MAX_EXPANSION))
}

pub fn cost_of_rows<Row>(count: u64) -> u64 {
    count.saturating_mul(size_of::<Row>() as u64)
}

pub fn cost_of_payload(payload: &[u8]) -> u64 {
    payload.len() as u64 * COST_OF_BYTE
}

/// Millions of like samples compress better than any reader allows, so their file is made large enough.
pub fn pad(file: &mut Vec<u8>, cost: u64, compress: Compress) {
    let mut noise = fastrand::Rng::with_seed(0);
    while let lacking @ 1.. = cost.saturating_sub(for_size(file.len() as u64)).div_ceil(MAX_EXPANSION) {
        let mut payload = vec![0; lacking.min(MAX_PAYLOAD as u64 / 2) as usize];
        noise.fill(&mut payload);
        file.extend(Block { kind: PADDING, payload }.encode(compress));
    }
}
