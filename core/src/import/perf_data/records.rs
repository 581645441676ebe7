//! The records of the data section in file order, with those of `perf record -z` decompressed.

use std::ops::Range;

use super::PerfError;
use super::fields::Fields;
use super::inflate::Inflater;
use crate::source::{Source, read_range};

/// Record types. The kernel writes those below `FIRST_OF_PERF`, and only simpleperf those from `KALLSYMS` on.
pub mod kind {
    pub const MMAP: u32 = 1;
    pub const LOST: u32 = 2;
    pub const COMM: u32 = 3;
    pub const EXIT: u32 = 4;
    pub const THROTTLE: u32 = 5;
    pub const FORK: u32 = 7;
    pub const SAMPLE: u32 = 9;
    pub const MMAP2: u32 = 10;
    pub const LOST_SAMPLES: u32 = 13;
    pub const SWITCH: u32 = 14;
    pub const SWITCH_CPU_WIDE: u32 = 15;
    pub const KSYMBOL: u32 = 17;
    pub const FIRST_OF_PERF: u32 = 64;
    pub const ATTR: u32 = 64;
    pub const TRACING_DATA: u32 = 66;
    pub const BUILD_ID: u32 = 67;
    pub const FINISHED_ROUND: u32 = 68;
    pub const AUXTRACE_INFO: u32 = 70;
    pub const AUXTRACE: u32 = 71;
    pub const EVENT_UPDATE: u32 = 78;
    pub const FEATURE: u32 = 80;
    pub const COMPRESSED: u32 = 81;
    pub const COMPRESSED2: u32 = 83;
    pub const KALLSYMS: u32 = 32769;
    pub const PIECE: u32 = 32772;
    pub const END_OF_PIECES: u32 = 32773;
    pub const EVENT_IDS: u32 = 32774;
}

const HEADER: usize = 8;
const MAX_TRACING_DATA: u64 = 64 << 20;
/// Browsers read files fastest in pieces of about this size.
pub const CHUNK: u64 = 1 << 20;

pub struct Record {
    pub kind: u32,
    pub misc: u16,
    pub body: Box<[u8]>,
}

impl Record {
    /// Takes the record at the front of `bytes`. None if it is not all there yet.
    pub fn split_off(bytes: &mut &[u8]) -> Result<Option<Record>, Damaged> {
        let mut fields = Fields(bytes);
        let (Some(kind), Some(misc), Some(size)) = (fields.u32(), fields.u16(), fields.u16()) else {
            return Ok(None);
        };
        let Some(body) = fields.bytes(u64::from(size).checked_sub(HEADER as u64).ok_or(Damaged)?) else {
            return Ok(None);
        };
        *bytes = fields.0;
        Ok(Some(Record { kind, misc, body: body.into() }))
    }
}

/// Bytes that cannot be a record. The format has no marker at which to pick up again.
pub struct Damaged;

/// Why the records ended before the section did.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stop {
    Cut,
    Damaged { offset: u64 },
}

pub struct Records {
    source: Source,
    /// The part of the file that is not in `outer` yet.
    unread: Range<u64>,
    outer: Buffer,
    inflater: Inflater,
    inner: Buffer,
    is_at_end: bool,
    pub stop: Option<Stop>,
}

impl Records {
    pub fn new(source: Source, section: Range<u64>) -> Records {
        Records {
            source,
            unread: section,
            outer: Buffer::default(),
            inflater: Inflater::new(),
            inner: Buffer::default(),
            is_at_end: false,
            stop: None,
        }
    }

    /// How far into the file the records so far reach.
    pub fn position(&self) -> u64 {
        self.unread.start - self.outer.rest().len() as u64
    }

    pub fn next(&mut self) -> Result<Option<Record>, PerfError> {
        loop {
            match self.next_inner() {
                Ok(Some(record)) => return Ok(Some(record)),
                Ok(None) if !self.is_at_end => {}
                Ok(None) => {
                    self.stop = self.stop.or((!self.inner.rest().is_empty()).then_some(Stop::Cut));
                    return Ok(None);
                }
                Err(Damaged) => {
                    self.end(Some(Stop::Damaged { offset: self.position() }));
                    return Ok(None);
                }
            }
            let Some(record) = self.next_outer()? else { continue };
            let mut fields = Fields(&record.body);
            match record.kind {
                kind::COMPRESSED => self.inflater.push(fields.0),
                kind::COMPRESSED2 => match fields.u64().and_then(|length| fields.bytes(length)) {
                    Some(bytes) => self.inflater.push(bytes),
                    None => self.end(Some(Stop::Damaged { offset: self.position() })),
                },
                kind::TRACING_DATA => return Ok(Some(self.tracing_data(record))),
                // The trace follows, and the record's size does not count it.
                kind::AUXTRACE => self.skip(fields.u64().unwrap_or(0)),
                _ => return Ok(Some(record)),
            }
        }
    }

    /// Gives the record its data as its body. simpleperf counts that in the record's size, and perf does not.
    fn tracing_data(&mut self, record: Record) -> Record {
        let mut fields = Fields(&record.body);
        let length = fields.u32().map_or(0, u64::from);
        // What perf leaves in the record is padding.
        if fields.0.len() > 4 {
            return Record { body: fields.0.into(), ..record };
        }
        let data = read_range(&*self.source, self.position(), length.min(MAX_TRACING_DATA));
        self.skip(length);
        Record { body: data.unwrap_or_default().into(), ..record }
    }

    fn next_inner(&mut self) -> Result<Option<Record>, Damaged> {
        loop {
            if let Some(record) = self.inner.take_record()? {
                return Ok(Some(record));
            }
            if !self.inflater.inflate_some(self.inner.for_appending())? {
                return Ok(None);
            }
        }
    }

    fn next_outer(&mut self) -> Result<Option<Record>, PerfError> {
        loop {
            match self.outer.take_record() {
                Ok(Some(record)) => return Ok(Some(record)),
                Ok(None) if self.unread.is_empty() => {
                    self.end((!self.outer.rest().is_empty()).then_some(Stop::Cut));
                    return Ok(None);
                }
                Ok(None) => self.read_chunk()?,
                Err(Damaged) => {
                    self.end(Some(Stop::Damaged { offset: self.position() }));
                    return Ok(None);
                }
            }
        }
    }

    fn read_chunk(&mut self) -> Result<(), PerfError> {
        // The record that the last chunk cut is read again, which spares moving and clearing.
        let start = self.position();
        let length = CHUNK.min(self.unread.end - start);
        self.outer.bytes.resize(length as usize, 0);
        self.outer.taken = 0;
        self.unread.start = start + length;
        Ok(self.source.read_at(start, &mut self.outer.bytes)?)
    }

    fn skip(&mut self, length: u64) {
        match usize::try_from(length).ok().filter(|&length| length <= self.outer.rest().len()) {
            Some(length) => self.outer.taken += length,
            None => {
                self.unread.start = self.position().saturating_add(length).min(self.unread.end);
                self.outer.taken = self.outer.bytes.len();
            }
        }
    }

    fn end(&mut self, stop: Option<Stop>) {
        self.is_at_end = true;
        self.stop = self.stop.or(stop);
    }
}

#[derive(Default)]
struct Buffer {
    bytes: Vec<u8>,
    taken: usize,
}

impl Buffer {
    fn rest(&self) -> &[u8] {
        &self.bytes[self.taken..]
    }

    fn take_record(&mut self) -> Result<Option<Record>, Damaged> {
        let mut rest = self.rest();
        let record = Record::split_off(&mut rest)?;
        self.taken = self.bytes.len() - rest.len();
        Ok(record)
    }

    fn for_appending(&mut self) -> &mut Vec<u8> {
        self.bytes.drain(..std::mem::take(&mut self.taken));
        &mut self.bytes
    }
}
