//! A gimli reader that fetches a section's pages as they are touched.
//!
//! With it gimli sees whole sections, of any size even in WASM, while only the parts in use are read.

use std::borrow::Cow;
use std::cell::{Cell, OnceCell};
use std::fmt;

use gimli::{Error, LittleEndian, Reader, ReaderOffsetId, Result};

use crate::binary::{Elf, ElfError, MAX_NAME, SectionHeader};
use crate::source::{Source, read_range};

const PAGE: u64 = 16 << 10;

#[derive(Default)]
pub struct Section {
    size: u64,
    /// None for a decompressed section, which is one page that stays.
    source: Option<Source>,
    pages: Vec<OnceCell<Vec<u8>>>,
    resident: Cell<u64>,
}

impl Section {
    pub fn load(elf: &Elf, header: &SectionHeader) -> std::result::Result<Section, ElfError> {
        if header.is_compressed() {
            let bytes = elf.bytes_of(header)?;
            return Ok(Section { size: bytes.len() as u64, pages: vec![bytes.into()], ..Default::default() });
        }
        let source = elf.source_of(header)?;
        let pages = vec![OnceCell::new(); source.size().div_ceil(PAGE) as usize];
        Ok(Section { size: source.size(), source: Some(source), pages, resident: Cell::new(0) })
    }

    /// A section of any length, none of which can be read.
    pub fn unread() -> Section {
        Section { size: u64::MAX, ..Default::default() }
    }

    pub fn bytes(&self) -> Bytes<'_> {
        Bytes { section: self, window: &[], window_end: 0, end: self.size }
    }

    /// The bytes that `release` would free.
    pub fn resident(&self) -> u64 {
        self.resident.get()
    }

    pub fn release(&mut self) {
        if self.resident.take() > 0 {
            self.pages.fill(OnceCell::new());
        }
    }

    /// The bytes from `position` to the end of its page.
    fn page_from(&self, position: u64) -> Option<&[u8]> {
        let Some(source) = &self.source else { return self.pages.first()?.get()?.get(position as usize..) };
        let start = position - position % PAGE;
        let page = self.pages.get((position / PAGE) as usize)?.get_or_init(|| {
            self.resident.update(|resident| resident + PAGE);
            read_range(&**source, start, PAGE.min(self.size - start)).unwrap_or_default()
        });
        page.get((position - start) as usize..).filter(|rest| !rest.is_empty())
    }
}

#[derive(Clone, Copy)]
pub struct Bytes<'a> {
    section: &'a Section,
    /// The next bytes, as far as they are at hand. They stop at `window_end`, which is at most `end`.
    window: &'a [u8],
    window_end: u64,
    end: u64,
}

impl<'a> Bytes<'a> {
    /// The text of a name, cut at the limit.
    pub fn text(mut self) -> Option<String> {
        self.truncate(self.len().min(MAX_NAME as u64)).ok()?;
        self.to_string_lossy().ok().map(Cow::into_owned)
    }

    #[inline]
    fn position(&self) -> u64 {
        self.window_end - self.window.len() as u64
    }

    #[inline]
    fn require(&self, length: u64) -> Result<()> {
        if length <= self.len() { Ok(()) } else { Err(Error::UnexpectedEof(self.offset_id())) }
    }

    /// Makes the window hold at least one byte.
    fn fill(&mut self) -> Result<&'a [u8]> {
        if self.window.is_empty() {
            self.require(1)?;
            let page = self.section.page_from(self.window_end).ok_or(Error::Io)?;
            self.window = &page[..self.len().min(page.len() as u64) as usize];
            self.window_end += self.window.len() as u64;
        }
        Ok(self.window)
    }

    #[cold]
    fn read_across_pages(&mut self, mut buffer: &mut [u8]) -> Result<()> {
        while !buffer.is_empty() {
            let count = self.fill()?.len().min(buffer.len());
            let (now, later) = buffer.split_at_mut(count);
            now.copy_from_slice(&self.window[..count]);
            (buffer, self.window) = (later, &self.window[count..]);
        }
        Ok(())
    }
}

impl Reader for Bytes<'_> {
    type Endian = LittleEndian;
    type Offset = u64;

    fn endian(&self) -> LittleEndian {
        LittleEndian
    }

    #[inline]
    fn len(&self) -> u64 {
        self.end - self.position()
    }

    fn empty(&mut self) {
        (self.window, self.window_end) = (&[], self.end);
    }

    #[inline]
    fn truncate(&mut self, length: u64) -> Result<()> {
        self.require(length)?;
        self.end = self.position() + length;
        if self.end < self.window_end {
            (self.window, self.window_end) = (&self.window[..length as usize], self.end);
        }
        Ok(())
    }

    fn offset_from(&self, base: &Self) -> u64 {
        self.position().wrapping_sub(base.position())
    }

    fn offset_id(&self) -> ReaderOffsetId {
        ReaderOffsetId(self.position())
    }

    fn lookup_offset_id(&self, id: ReaderOffsetId) -> Option<u64> {
        id.0.checked_sub(self.position()).filter(|&offset| offset <= self.len())
    }

    fn find(&self, byte: u8) -> Result<u64> {
        let mut rest = *self;
        loop {
            match memchr::memchr(byte, rest.fill()?) {
                Some(index) => return Ok(rest.offset_from(self) + index as u64),
                None => rest.window = &[],
            }
        }
    }

    #[inline]
    fn skip(&mut self, length: u64) -> Result<()> {
        if length <= self.window.len() as u64 {
            self.window = &self.window[length as usize..];
        } else {
            self.require(length)?;
            (self.window_end, self.window) = (self.position() + length, &[]);
        }
        Ok(())
    }

    #[inline]
    fn split(&mut self, length: u64) -> Result<Self> {
        let mut head = *self;
        head.truncate(length)?;
        self.skip(length)?;
        Ok(head)
    }

    fn to_slice(&self) -> Result<Cow<'_, [u8]>> {
        let mut bytes = vec![0; usize::try_from(self.len()).map_err(|_| Error::UnsupportedOffset)?];
        self.clone().read_slice(&mut bytes)?;
        Ok(bytes.into())
    }

    fn to_string(&self) -> Result<Cow<'_, str>> {
        String::from_utf8(self.to_slice()?.into_owned()).map(Cow::Owned).map_err(|_| Error::BadUtf8)
    }

    fn to_string_lossy(&self) -> Result<Cow<'_, str>> {
        Ok(String::from_utf8_lossy(&self.to_slice()?).into_owned().into())
    }

    // Most of DWARF is single bytes, and numbers that fit in one.
    #[inline(always)]
    fn read_u8(&mut self) -> Result<u8> {
        let [byte, rest @ ..] = self.window else { return self.read_u8_array().map(|[byte]: [u8; 1]| byte) };
        self.window = rest;
        Ok(*byte)
    }

    #[inline(always)]
    fn read_uleb128(&mut self) -> Result<u64> {
        let [byte @ ..0x80, rest @ ..] = self.window else { return gimli::leb128::read::unsigned(self) };
        self.window = rest;
        Ok(u64::from(*byte))
    }

    #[inline(always)]
    fn read_uleb128_u16(&mut self) -> Result<u16> {
        let [byte @ ..0x80, rest @ ..] = self.window else { return gimli::leb128::read::u16(self) };
        self.window = rest;
        Ok(u16::from(*byte))
    }

    #[inline]
    fn read_slice(&mut self, buffer: &mut [u8]) -> Result<()> {
        let Some((head, rest)) = self.window.split_at_checked(buffer.len()) else {
            return self.read_across_pages(buffer);
        };
        buffer.copy_from_slice(head);
        self.window = rest;
        Ok(())
    }
}

impl fmt::Debug for Bytes<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:#x}..{:#x}", self.position(), self.end)
    }
}
