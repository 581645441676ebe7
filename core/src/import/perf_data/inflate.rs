//! The compressed records of `perf record -z`: together they are one zstd frame that never ends.

use zrip::push::PushDecoder;

use super::records::Damaged;

/// So much is decoded at a time, so that a small input cannot fill memory.
const PIECE: usize = 128 << 10;

pub struct Inflater {
    decoder: PushDecoder,
    input: Vec<u8>,
    used: usize,
    piece: Vec<u8>,
}

impl Inflater {
    pub fn new() -> Inflater {
        Inflater { decoder: PushDecoder::new(), input: Vec::new(), used: 0, piece: vec![0; PIECE] }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.input.drain(..std::mem::take(&mut self.used));
        self.input.extend_from_slice(bytes);
    }

    /// Appends what comes next to `out`. False once all the input so far is decoded.
    pub fn inflate_some(&mut self, out: &mut Vec<u8>) -> Result<bool, Damaged> {
        let progress = self.decoder.decode(&self.input[self.used..], &mut self.piece).map_err(|_| Damaged)?;
        self.used += progress.consumed;
        out.extend_from_slice(&self.piece[..progress.produced]);
        Ok(progress.consumed > 0 || progress.produced > 0)
    }
}
