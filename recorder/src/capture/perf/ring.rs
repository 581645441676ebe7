//! A ring buffer shared with the kernel, whose records are read where they lie.

#![expect(unsafe_code, reason = "the ring is memory that the kernel writes")]

use std::ffi::c_void;
use std::fs::File;
use std::io;
use std::num::NonZeroUsize;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::FileExt;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use nix::errno::Errno;
use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::sys::mman::{MapFlags, ProtFlags, mmap, munmap};
use nix::unistd::{SysconfVar, sysconf};
use perf_event_open_sys::bindings::perf_event_mmap_page;

use super::attributes;
use super::event::{PerfEvent, Subject};

/// The ring belongs to an idle event of our own, so it outlives the threads that write to it.
pub struct Ring {
    mapped: Arc<Mapped>,
}

/// Lets another thread look at the records before they are drained.
#[derive(Clone)]
pub struct RingView {
    mapped: Arc<Mapped>,
    /// Where its next record starts.
    position: u64,
}

/// A page of control fields, then `size` bytes of records.
struct Mapped {
    owner: File,
    base: NonNull<c_void>,
    page: usize,
    size: usize,
    /// So many unread bytes wake those who wait on it.
    wake_up: usize,
}

// SAFETY: the mapping belongs to no thread, and all that we write in it is an atomic.
unsafe impl Send for Mapped {}
// SAFETY: as above.
unsafe impl Sync for Mapped {}

/// A record's bytes, in two pieces where it wraps around. Reading past the end gives zeroes.
#[derive(Clone, Copy)]
pub struct Bytes<'a>(pub [&'a [u8]; 2]);

impl Ring {
    /// `size` is a power of two. The ring becomes readable each time a quarter of it has filled.
    pub fn new(cpu: u32, size: usize) -> nix::Result<Ring> {
        Ring::waking_after(cpu, size, size / 4)
    }

    /// The same, but readable after `bytes`, and at the latest when half full.
    pub fn waking_after(cpu: u32, size: usize, bytes: usize) -> nix::Result<Ring> {
        let size = size.max(page_size()?);
        let wake_up = bytes.min(size / 2);
        let attributes = attributes::ring_owner(wake_up as u32);
        let owner = PerfEvent::open(attributes, Subject::Ourselves, Some(cpu))?;
        Ring::map(OwnedFd::from(owner).into(), size, wake_up)
    }

    /// One that `write` fills in the kernel's place.
    pub fn in_memory(size: usize) -> io::Result<Ring> {
        let owner = File::from(memfd_create(c"ring", MFdFlags::MFD_CLOEXEC)?);
        owner.set_len((page_size()? + size) as u64)?;
        Ok(Ring::map(owner, size, size / 4)?)
    }

    /// Adds a record to a ring `in_memory`.
    pub fn write(&mut self, record: &[u8]) -> io::Result<()> {
        if record.len() > self.room() {
            return Err(io::Error::other("a ring is full"));
        }
        let (Mapped { owner, page, size, .. }, (head, _)) = (&*self.mapped, self.mapped.positions());
        let offset = head.load(Ordering::Relaxed) as usize % size;
        let (first, wrapped) = record.split_at(record.len().min(size - offset));
        owner.write_all_at(first, (page + offset) as u64)?;
        owner.write_all_at(wrapped, *page as u64)?;
        head.fetch_add(record.len() as u64, Ordering::Release);
        Ok(())
    }

    fn map(owner: File, size: usize, wake_up: usize) -> nix::Result<Ring> {
        let page = page_size()?;
        let length = NonZeroUsize::new(page + size).ok_or(Errno::EINVAL)?;
        let access = ProtFlags::PROT_READ | ProtFlags::PROT_WRITE;
        // SAFETY: the kernel chooses the address, so no other memory is affected.
        let base = unsafe { mmap(None, length, access, MapFlags::MAP_SHARED, &owner, 0) }?;
        Ok(Ring { mapped: Arc::new(Mapped { owner, base, page, size, wake_up }) })
    }

    pub fn size(&self) -> usize {
        self.mapped.size
    }

    /// How many more bytes the kernel can write.
    pub fn room(&self) -> usize {
        self.mapped.room()
    }

    /// It starts at the records that are yet to be written.
    pub fn view(&self) -> RingView {
        RingView { mapped: self.mapped.clone(), position: self.mapped.positions().0.load(Ordering::Acquire) }
    }

    /// Offers each unread record to `consume`, and stops before the first that it declines.
    pub fn drain(&mut self, mut consume: impl FnMut(Bytes) -> bool) {
        for record in self.unread().take_while(|&record| consume(record)) {
            self.mapped.positions().1.fetch_add(record.size() as u64, Ordering::Release);
        }
    }

    /// The records that have not been drained. They stay in the ring.
    pub fn unread(&self) -> impl Iterator<Item = Bytes<'_>> {
        let ((head, tail), size) = (self.mapped.positions(), self.size());
        let start = tail.load(Ordering::Relaxed);
        let length = (head.load(Ordering::Acquire).wrapping_sub(start) as usize).min(size);
        let offset = start as usize % size;
        let before_wrap = length.min(size - offset);
        // SAFETY: both pieces lie in the mapping, and the kernel leaves each record alone until the tail
        // passes it. Only `drain` moves the tail, past records that nobody can hold any more.
        let mut rest = Bytes(unsafe {
            let data = self.mapped.base.as_ptr().cast::<u8>().add(self.mapped.page);
            [
                std::slice::from_raw_parts(data.add(offset), before_wrap),
                std::slice::from_raw_parts(data, length - before_wrap),
            ]
        });
        std::iter::from_fn(move || {
            let size = (rest.clone().word() >> 48) as usize;
            (size > 0).then(|| rest.take(size))
        })
    }
}

fn page_size() -> nix::Result<usize> {
    Ok(sysconf(SysconfVar::PAGE_SIZE)?.ok_or(Errno::EINVAL)? as usize)
}

impl RingView {
    /// Whether so much of the ring has filled as wakes those who wait on it.
    pub fn is_filling(&self) -> bool {
        self.mapped.room() <= self.mapped.size - self.mapped.wake_up
    }

    /// Copies the start of the next record that has not been drained. Returns how much, and its last two words.
    pub fn peek(&mut self, buffer: &mut [u8]) -> Option<(usize, [u64; 2])> {
        let (mapped, (head, tail)) = (&self.mapped, self.mapped.positions());
        loop {
            let start = self.position.max(tail.load(Ordering::Acquire));
            if start >= head.load(Ordering::Acquire) {
                return None;
            }
            let size = (mapped.word(start) >> 48).max(8);
            let length = buffer.len().min(size as usize);
            for (word, position) in buffer[..length].as_chunks_mut().0.iter_mut().zip((start..).step_by(8)) {
                *word = mapped.word(position).to_ne_bytes();
            }
            let last_words = [16, 8].map(|back| mapped.word((start + size).wrapping_sub(back)));
            // Once a record is drained, the kernel may write over it.
            std::sync::atomic::fence(Ordering::Acquire);
            if tail.load(Ordering::Acquire) <= start {
                self.position = start + size;
                return Some((length, last_words));
            }
        }
    }
}

impl Mapped {
    fn room(&self) -> usize {
        let (head, tail) = self.positions();
        let unread = head.load(Ordering::Acquire).wrapping_sub(tail.load(Ordering::Relaxed));
        self.size.saturating_sub(unread as usize)
    }

    fn word(&self, position: u64) -> u64 {
        let offset = self.page + (position as usize & (self.size - 1) & !7);
        // SAFETY: the word is aligned and lies in the mapping, and an atomic may be written meanwhile.
        unsafe { AtomicU64::from_ptr(self.base.as_ptr().byte_add(offset).cast()) }.load(Ordering::Relaxed)
    }

    /// How many bytes the kernel has written, and how many we have read.
    fn positions(&self) -> (&AtomicU64, &AtomicU64) {
        let control = self.base.as_ptr().cast::<perf_event_mmap_page>();
        // SAFETY: both fields are aligned, live as long as the mapping, and are only accessed atomically.
        unsafe {
            (
                AtomicU64::from_ptr(&raw mut (*control).data_head),
                AtomicU64::from_ptr(&raw mut (*control).data_tail),
            )
        }
    }
}

impl AsFd for Ring {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.mapped.owner.as_fd()
    }
}

impl AsFd for RingView {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.mapped.owner.as_fd()
    }
}

impl Drop for Mapped {
    fn drop(&mut self) {
        // SAFETY: this is the whole mapping, and nothing borrows from it any more.
        let _ = unsafe { munmap(self.base, self.page + self.size) };
    }
}

impl<'a> Bytes<'a> {
    pub fn size(&self) -> usize {
        self.0[0].len() + self.0[1].len()
    }

    pub fn take(&mut self, count: usize) -> Bytes<'a> {
        let [first, second] = self.0;
        let (first_taken, first_left) = first.split_at(count.min(first.len()));
        let (second_taken, second_left) = second.split_at((count - first_taken.len()).min(second.len()));
        self.0 = if first_left.is_empty() { [second_left, &[]] } else { [first_left, second_left] };
        Bytes([first_taken, second_taken])
    }

    /// Words are aligned, so none straddles the wrap.
    pub fn word(&mut self) -> u64 {
        self.take(8).0[0].first_chunk().map_or(0, |word| u64::from_ne_bytes(*word))
    }

    pub fn pair(&mut self) -> (u32, u32) {
        let word = self.word();
        (word as u32, (word >> 32) as u32)
    }

    /// The text up to the first zero byte.
    pub fn text(self) -> Vec<u8> {
        let mut text = self.0.concat();
        text.truncate(text.iter().position(|&byte| byte == 0).unwrap_or(text.len()));
        text
    }
}
