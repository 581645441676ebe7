//! The native libraries in an Android package, which is a zip file.

use std::io::{self, Read};

use flate2::bufread::DeflateDecoder;

use super::fields::Fields;
use crate::binary::named_slice;
use crate::events::{IN_ARCHIVE, base_name, is_library_name};
use crate::import::sequential::stream;
use crate::source::{InMemory, Source, read_range};

const END_RECORD: u64 = 22;
const LOCAL_HEADER: u64 = 30;
const STORED: u16 = 0;
const DEFLATED: u16 = 8;

pub fn is_zip(head: &[u8]) -> bool {
    head.starts_with(b"PK\x03\x04")
}

/// A stored library is read in place. The compressed ones may take `room` bytes in all.
pub fn libraries(zip: &Source, mut room: u64) -> io::Result<Vec<Source>> {
    let damaged = || io::Error::other("it is cut short, damaged or in the zip64 format");
    let directory = directory(zip).ok_or_else(damaged)?;
    let (mut fields, mut libraries) = (Fields(&directory), Vec::new());
    while !fields.0.is_empty() {
        let member = Member::parse(&mut fields).ok_or_else(damaged)?;
        if !is_library_name(base_name(&member.name)) {
            continue;
        }
        let name = format!("{}{IN_ARCHIVE}{}", zip.name(), member.name);
        let stored = member.stored(zip, &name).ok_or_else(damaged)?;
        libraries.push(match member.method {
            STORED => stored,
            DEFLATED => {
                room = room.checked_sub(member.size).ok_or(io::ErrorKind::FileTooLarge)?;
                let mut bytes = Vec::new();
                let unpacked =
                    DeflateDecoder::new(stream(&*stored)).take(member.size).read_to_end(&mut bytes);
                unpacked.map_err(|_| damaged())?;
                InMemory::source(name, bytes)
            }
            method => return Err(io::Error::other(format!("its compression method {method} is unknown"))),
        });
    }
    Ok(libraries)
}

/// The list of members. The record that points at it is last, but for a comment of up to 64 KB.
fn directory(zip: &Source) -> Option<Vec<u8>> {
    let length = zip.size().min(END_RECORD + u64::from(u16::MAX));
    let tail = read_range(&**zip, zip.size() - length, length).ok()?;
    let mut end = Fields(tail.get(memchr::memmem::rfind(&tail, b"PK\x05\x06")? + 12..)?);
    let (size, offset) = (end.u32()?, end.u32()?);
    read_range(&**zip, offset.into(), size.into()).ok()
}

struct Member {
    name: String,
    method: u16,
    stored_size: u64,
    size: u64,
    header_offset: u64,
}

impl Member {
    fn parse(fields: &mut Fields<'_>) -> Option<Member> {
        fields.bytes(10).filter(|start| start.starts_with(b"PK\x01\x02"))?;
        let (method, _time_and_checksum) = (fields.u16()?, fields.u64()?);
        let (stored_size, size) = (fields.u32()?.into(), fields.u32()?.into());
        let [name, extra, comment] = [fields.u16()?, fields.u16()?, fields.u16()?].map(u64::from);
        let (_disk_and_attributes, header_offset) = (fields.u64()?, fields.u32()?.into());
        let name = Fields(fields.bytes(name)?).text();
        fields.bytes(extra + comment)?;
        Some(Member { name, method, stored_size, size, header_offset })
    }

    /// The member's own header has its own lengths, since its padding aligns the bytes.
    fn stored(&self, zip: &Source, name: &str) -> Option<Source> {
        let header = read_range(&**zip, self.header_offset, LOCAL_HEADER).ok().filter(|it| is_zip(it))?;
        let mut lengths = Fields(&header[26..]);
        let start = self.header_offset + LOCAL_HEADER + u64::from(lengths.u16()?) + u64::from(lengths.u16()?);
        named_slice(zip, name, start, self.stored_size)
    }
}
