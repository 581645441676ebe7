//! The memory of a process that stands still: a live one, or what a dump holds of it.

pub trait Memory {
    /// Reads from `address` up to the first byte that is not there, and returns how many bytes.
    fn read(&mut self, address: u64, buffer: &mut [u8]) -> usize;

    /// A sentence, if some reads have failed although the memory was there.
    fn lapse(&self) -> Option<&'static str> {
        None
    }

    /// None unless all of `buffer` could be filled.
    fn fill(&mut self, address: u64, buffer: &mut [u8]) -> Option<()> {
        (self.read(address, buffer) == buffer.len()).then_some(())
    }

    fn byte(&mut self, address: u64) -> Option<u8> {
        let mut bytes = [0];
        self.fill(address, &mut bytes).map(|()| bytes[0])
    }

    fn int(&mut self, address: u64) -> Option<i32> {
        let mut bytes = [0; 4];
        self.fill(address, &mut bytes).map(|()| i32::from_le_bytes(bytes))
    }

    fn word(&mut self, address: u64) -> Option<u64> {
        let mut bytes = [0; 8];
        self.fill(address, &mut bytes).map(|()| u64::from_le_bytes(bytes))
    }

    /// As many of `length` bytes as there are.
    fn bytes(&mut self, address: u64, length: usize) -> Vec<u8> {
        let mut bytes = vec![0; length];
        let read = self.read(address, &mut bytes);
        bytes.truncate(read);
        bytes
    }
}
