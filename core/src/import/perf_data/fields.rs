//! Reads the little-endian fields of a record, front to back.

#[derive(Clone, Copy)]
pub struct Fields<'a>(pub &'a [u8]);

impl<'a> Fields<'a> {
    pub fn bytes(&mut self, length: u64) -> Option<&'a [u8]> {
        self.0.split_off(..usize::try_from(length).ok()?)
    }

    pub fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.bytes(N as u64)?.try_into().ok()
    }

    pub fn u16(&mut self) -> Option<u16> {
        self.array().map(u16::from_le_bytes)
    }

    pub fn u32(&mut self) -> Option<u32> {
        self.array().map(u32::from_le_bytes)
    }

    pub fn u64(&mut self) -> Option<u64> {
        self.array().map(u64::from_le_bytes)
    }

    /// A field that is there only in some records, and zero in the others.
    pub fn u64_if(&mut self, is_present: bool) -> Option<u64> {
        if is_present { self.u64() } else { Some(0) }
    }

    /// The next `count` 64-bit words.
    pub fn words(&mut self, count: u64) -> Option<Fields<'a>> {
        self.bytes(count.checked_mul(8)?).map(Fields)
    }

    /// The rest, as 64-bit words.
    pub fn each_word(mut self) -> impl Iterator<Item = u64> {
        std::iter::from_fn(move || self.u64())
    }

    /// The rest, up to the first NUL.
    pub fn text(self) -> String {
        String::from_utf8_lossy(self.0.split(|&byte| byte == 0).next().unwrap_or_default()).into_owned()
    }

    /// A string with a NUL after it.
    pub fn ended_text(&mut self) -> Option<String> {
        let length = memchr::memchr(0, self.0)? + 1;
        Some(Fields(self.bytes(length as u64)?).text())
    }

    /// A string with its length before it.
    pub fn counted_text(&mut self) -> Option<String> {
        let length = self.u32()?;
        Some(Fields(self.bytes(length.into())?).text())
    }
}
