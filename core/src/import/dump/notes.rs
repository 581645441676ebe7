//! The notes of a Linux core: its threads, its signal and its mapped files. `fs/binfmt_elf.c` writes them.

use std::ops::Range;

use object::elf::{self, NoteHeader64, NoteType};
use object::{LittleEndian as LE, pod};

use super::contents::Contents;
use super::{DumpError, DumpedThread, MOST_THREADS, text_of};
use crate::events::{Arch, Crash, Registers, Signal, Word};

/// The kernel's limit for the list of files is 16 MiB.
const LARGEST_NOTE: u64 = 32 << 20;
const MOST_NOTES: usize = 16 * MOST_THREADS;
const LONGEST_OWNER: u64 = 32;

#[derive(Default)]
pub struct Notes {
    /// The one that got the signal comes first.
    pub threads: Vec<DumpedThread>,
    pub crash: Option<Crash>,
    pub pid: Option<u32>,
    /// That of the main thread.
    pub name: String,
    /// Their first 80 bytes.
    pub arguments: Vec<String>,
    pub files: Option<Vec<MappedFile>>,
    auxiliary: Vec<[u8; 16]>,
}

pub struct MappedFile {
    pub addresses: Range<u64>,
    pub offset: u64,
    pub path: String,
}

impl Notes {
    /// Adds those at `offsets`, as far as the file has them.
    pub fn read(
        &mut self,
        contents: &mut Contents,
        offsets: Range<u64>,
        arch: Arch,
    ) -> Result<(), DumpError> {
        let mut at = offsets.start;
        for _ in 0..MOST_NOTES {
            let header = contents.exactly(at, size_of::<NoteHeader64<LE>>()).filter(|_| at < offsets.end);
            let Some(Ok((header, _))) = header.as_deref().map(pod::from_bytes::<NoteHeader64<LE>>) else {
                break;
            };
            let [owner_size, size] = [header.n_namesz, header.n_descsz].map(|size| u64::from(size.get(LE)));
            let owner_at = at + size_of_val(header) as u64;
            let body_at = owner_at + owner_size.next_multiple_of(4);
            let Some(owner) = contents.exactly(owner_at, owner_size.min(LONGEST_OWNER) as usize) else {
                break;
            };
            let body = || contents.exactly(body_at, size.min(LARGEST_NOTE) as usize);
            match text_of(&owner).as_str() {
                "CORE" => _ = self.add(header.n_type.get(LE), body, arch),
                "VMCOREINFO" | "QEMU" => return Err(DumpError::OfKernel),
                system @ ("FreeBSD" | "NetBSD-CORE" | "OpenBSD") => {
                    return Err(DumpError::Foreign(format!(
                        "a core from {}",
                        system.trim_end_matches("-CORE")
                    )));
                }
                _ => {}
            }
            if self.threads.len() > MOST_THREADS {
                return Err(DumpError::TooManyThreads);
            }
            at = body_at + size.next_multiple_of(4);
        }
        Ok(())
    }

    /// A value that the kernel handed the program at its start, by its `AT_` number.
    pub fn auxiliary(&self, key: u64) -> Option<u64> {
        let entry = self.auxiliary.iter().find(|entry| word(&entry[..], 0) == Some(key))?;
        word(entry, 8)
    }

    fn add(&mut self, kind: NoteType, body: impl FnOnce() -> Option<Vec<u8>>, arch: Arch) -> Option<()> {
        match kind {
            elf::NT_PRSTATUS => self.add_thread(&body()?, arch)?,
            // gcore writes one for each thread, after its status.
            elf::NT_SIGINFO if self.threads.len() == 1 => {
                let told = Crash::of_siginfo(body()?.first_chunk()?);
                let crash = self.crash.as_mut().filter(|crash| crash.signal == told.signal)?;
                *crash = told;
            }
            elf::NT_PRPSINFO => {
                let body = body()?;
                (self.pid, self.name) = (Some(word(&body, 24)? as u32), text_of(body.get(40..56)?));
                self.arguments = text_of(body.get(56..136)?).split_whitespace().map(str::to_owned).collect();
            }
            elf::NT_AUXV => self.auxiliary = body()?.as_chunks().0.iter().copied().take(256).collect(),
            elf::NT_FILE => self.files = mapped_files(&body()?),
            _ => {}
        }
        Some(())
    }

    /// From a `struct elf_prstatus`.
    fn add_thread(&mut self, status: &[u8], arch: Arch) -> Option<()> {
        let (signal, tid) = (Signal(*status.get(12)?), word(status, 32)? as u32);
        let saved = |index: usize| word(status, 112 + 8 * index);
        let mut registers = Registers::default();
        for number in 0..=arch.pc() {
            let index = match arch {
                Arch::X86_64 => [10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0, 16][number],
                Arch::Aarch64 => number,
            };
            registers.set(number, Some(Word(saved(index)?)));
        }
        let is_32_bit = arch == Arch::X86_64 && saved(17) == Some(Registers::CODE_SEGMENT_32);
        // gcore names the signal with which it stopped the process.
        let has_crashed = self.threads.is_empty() && signal.dumps_core();
        if has_crashed {
            self.crash = Some(Crash::of_signal(signal));
        }
        let registers = (!is_32_bit).then_some(registers);
        self.threads.push(DumpedThread { tid, own_tid: tid, name: String::new(), has_crashed, registers });
        Some(())
    }
}

/// A count and a page size, then a start, an end and an offset in pages for each, and then their paths.
fn mapped_files(note: &[u8]) -> Option<Vec<MappedFile>> {
    let (count, page) = (usize::try_from(word(note, 0)?).ok()?, word(note, 8)?);
    let (places, paths) = note[16..].split_at_checked(count.checked_mul(24)?)?;
    let file = |(place, path): (&[u8], &[u8])| {
        let (addresses, offset) = (word(place, 0)?..word(place, 8)?, word(place, 16)?.checked_mul(page)?);
        Some(MappedFile { addresses, offset, path: text_of(path) })
    };
    places.chunks(24).zip(paths.split(|&byte| byte == 0)).map(file).collect()
}

fn word(bytes: &[u8], offset: usize) -> Option<u64> {
    Some(u64::from_le_bytes(*bytes.get(offset..)?.first_chunk()?))
}
