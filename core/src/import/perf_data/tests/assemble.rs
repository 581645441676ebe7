//! Writes perf.data files from the kernel's and perf's descriptions, sharing no code with the reader.

use std::io::Write;

/// IP, TID, TIME and PERIOD: what `perf record` always asks for.
pub const BASIC: u64 = 0x107;
pub const CALLCHAIN: u64 = 0x20;
pub const IN_KERNEL: u16 = 1;
pub const IN_USER: u16 = 2;
pub const KERNEL_CONTEXT: u64 = 0xffff_ffff_ffff_ff80;
pub const USER_CONTEXT: u64 = 0xffff_ffff_ffff_fe00;
/// Process 7, thread 8.
pub const THREAD: u64 = 8 << 32 | 7;

pub fn words(words: &[u64]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

pub fn record(kind: u32, misc: u16, body: &[u8]) -> Vec<u8> {
    [&kind.to_le_bytes()[..], &misc.to_le_bytes(), &(body.len() as u16 + 8).to_le_bytes(), body].concat()
}

pub fn padded(text: &str) -> Vec<u8> {
    text.bytes().chain(std::iter::repeat_n(0, 8 - text.len() % 8)).collect()
}

pub fn string(text: &str) -> Vec<u8> {
    [&(padded(text).len() as u32).to_le_bytes()[..], &padded(text)].concat()
}

/// A sample with the `BASIC` fields, and then `rest`.
pub fn sample(mode: u16, ip: u64, time: u64, rest: &[u64]) -> Vec<u8> {
    record(9, mode, &words(&[&[ip, THREAD, time, 1000], rest].concat()))
}

/// Any other record of the kernel's, with the trailer that goes with `BASIC`.
pub fn side_band(kind: u32, misc: u16, time: u64, body: &[u8]) -> Vec<u8> {
    record(kind, misc, &[body, &words(&[THREAD, time])].concat())
}

pub fn end_of_round() -> Vec<u8> {
    record(68, 0, &[])
}

/// A cpu-clock event with `sample_id_all`. Words 4, 9 and 10 are the read, branch and register masks.
pub fn attr(sample_type: u64) -> Vec<u64> {
    vec![128 << 32 | 1, 0, 1000, sample_type, 0, 1 << 18, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0]
}

#[derive(Default)]
pub struct PerfData {
    /// Event `n` has the id `100 + n`.
    pub attrs: Vec<Vec<u64>>,
    /// In the order of their numbers.
    pub features: Vec<(u64, Vec<u8>)>,
    pub records: Vec<Vec<u8>>,
}

impl PerfData {
    pub fn of(attr: Vec<u64>, records: impl Into<Vec<Vec<u8>>>) -> PerfData {
        PerfData { attrs: vec![attr], features: Vec::new(), records: records.into() }
    }

    pub fn file(&self) -> Vec<u8> {
        let ids = words(&(100..).take(self.attrs.len()).collect::<Vec<_>>());
        let entries =
            self.attrs.iter().zip(0..).flat_map(|(attr, n)| [words(attr), words(&[104 + 8 * n, 8])]);
        let (entries, data) = (entries.collect::<Vec<_>>().concat(), self.records.concat());
        let [entries_at, entries_size, data_size] =
            [104 + ids.len(), entries.len(), data.len()].map(|n| n as u64);
        let data_at = entries_at + entries_size;
        let mut bits = [0; 4];
        self.features.iter().for_each(|feature| bits[feature.0 as usize / 64] |= 1 << (feature.0 % 64));
        let entry_size = self.attrs[0].len() as u64 * 8 + 16;
        let header = words(&[104, entry_size, entries_at, entries_size, data_at, data_size, 0, 0]);
        let mut file = [b"PERFILE2".to_vec(), header, words(&bits), ids, entries, data].concat();
        let mut offset = (file.len() + 16 * self.features.len()) as u64;
        for (_, bytes) in &self.features {
            file.extend(words(&[offset, bytes.len() as u64]));
            offset += bytes.len() as u64;
        }
        file.extend(self.features.iter().flat_map(|feature| &feature.1));
        file
    }

    pub fn pipe(&self) -> Vec<u8> {
        let attrs = self
            .attrs
            .iter()
            .zip(100..)
            .map(|(attr, id)| record(64, 0, &words(&[&attr[..], &[id]].concat())));
        let features =
            self.features.iter().map(|(n, bytes)| record(80, 0, &[&words(&[*n]), &bytes[..]].concat()));
        let records = attrs.chain(features).chain(self.records.iter().cloned());
        [b"PERFILE2".to_vec(), words(&[16])].into_iter().chain(records).flatten().collect()
    }

    /// As `-z` writes it, with records of type 81 or 83 that split the inner ones anywhere.
    pub fn compressed(self, kind: u32) -> PerfData {
        let mut encoder = zstd::Encoder::new(Vec::new(), 1).unwrap();
        encoder.window_log(10).unwrap();
        let mut records = Vec::new();
        for round in self.records.split(|record| *record == end_of_round()) {
            encoder.write_all(&round.concat()).unwrap();
            encoder.flush().unwrap();
            for piece in std::mem::take(encoder.get_mut()).chunks(37) {
                let mut body = piece.to_vec();
                if kind == 83 {
                    body.splice(..0, words(&[piece.len() as u64]));
                    body.resize(body.len().next_multiple_of(8), 0);
                }
                records.push(record(kind, 0, &body));
            }
            records.push(end_of_round());
        }
        PerfData { records, ..self }
    }
}
