//! What /proc says about live processes. They can end at any moment, so every answer may be empty.
//!
//! A process is reached through one of its threads, because a main thread that has ended keeps its
//! folder but has no memory.

use std::ffi::OsStr;
use std::fs;
use std::io::{ErrorKind, IoSliceMut};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use nix::errno::Errno;
use nix::sys::uio::{RemoteIoVec, process_vm_readv};
use nix::unistd::{Pid, SysconfVar, sysconf};
use unspool_core::events::{CpuUsage, IoBytes, is_anonymous};

/// /proc counts CPU time in hundredths of a second on every architecture that we record.
pub const CLOCK_TICK: u64 = 10_000_000;
/// How many mappings may lie between moved code and the rest of its binary.
const REACH: usize = 4;

/// Executable memory, as the kernel describes it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Region {
    pub addresses: Range<u64>,
    pub offset: u64,
    /// Empty or a name in brackets for memory that has no file.
    pub path: PathBuf,
    pub file: FileKey,
    /// By `clock::now`. It is known if the kernel told of it, and then the process may have ended since.
    pub mapped_at: Option<u64>,
    /// Where /proc shows no file that could be opened: the nearest mappings of other files, below and above.
    pub beside: Vec<Region>,
}

/// How the kernel identifies a mapped file.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum FileKey {
    BuildId(Vec<u8>),
    Inode(u64),
}

/// A line of /proc/PID/maps.
pub struct Area<'a> {
    pub addresses: Range<u64>,
    pub permissions: &'a [u8],
    offset: u64,
    inode: u64,
    path: &'a [u8],
}

/// The fields of /proc/PID/stat.
pub struct Stat(Vec<u8>);

/// The lines of /proc/TID/status.
pub struct Status(String);

pub fn maps(tid: u32) -> Vec<u8> {
    fs::read(format!("/proc/{tid}/maps")).unwrap_or_default()
}

pub fn areas(maps: &[u8]) -> impl Iterator<Item = Area<'_>> {
    maps.split(|&byte| byte == b'\n').filter_map(|line| {
        let mut fields = line.splitn(6, |&byte| byte == b' ');
        let mut bounds = fields.next()?.split(|&byte| byte == b'-');
        Some(Area {
            addresses: number(bounds.next()?, 16)?..number(bounds.next()?, 16)?,
            permissions: fields.next()?,
            offset: number(fields.next()?, 16)?,
            inode: number(fields.nth(1)?, 10)?,
            path: fields.next().unwrap_or_default().trim_ascii_start(),
        })
    })
}

pub fn executable_regions(tid: u32) -> Vec<Region> {
    let maps = maps(tid);
    let areas: Vec<Area> = areas(&maps).collect();
    let region = |(index, area): (usize, &Area)| {
        let mut region = area.region();
        if region.is_anonymous() || region.is_deleted() {
            let is_other_file = |other: &&Area| other.inode != area.inode && !is_anonymous(other.path);
            let below = areas[..index].iter().rev().take(REACH).find(is_other_file);
            let above = areas[index + 1..].iter().take(REACH).find(is_other_file);
            region.beside = below.into_iter().chain(above).map(Area::region).collect();
        }
        region
    };
    areas.iter().enumerate().filter(|(_, area)| area.permissions.contains(&b'x')).map(region).collect()
}

/// All the mappings of the file that `region` is mapped from, of data too.
pub fn regions_of_file(tid: u32, region: &Region) -> Vec<Region> {
    let maps = maps(tid);
    let own = areas(&maps).find(|area| area.addresses.contains(&region.addresses.start));
    let Some(own) = own.filter(|own| own.path == region.path.as_os_str().as_bytes()) else {
        return Vec::new();
    };
    if matches!(region.file, FileKey::Inode(inode) if inode != own.inode) {
        return Vec::new();
    }
    areas(&maps)
        .filter(|area| (area.inode, area.path) == (own.inode, own.path))
        .map(|it| it.region())
        .collect()
}

/// The ways to the files of this path that a process holds open.
pub fn descriptors_of(tid: u32, path: &Path) -> impl Iterator<Item = PathBuf> {
    descriptors(tid).filter(move |link| fs::read_link(link).is_ok_and(|target| target == path))
}

/// The links to all the files that a process holds open.
pub fn descriptors(tid: u32) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(format!("/proc/{tid}/fd")).into_iter().flatten().flatten().map(|it| it.path())
}

/// All that a process, or one of its threads, has read and written.
pub fn io(pid: u32, tid: Option<u32>) -> Option<IoBytes> {
    let path = tid.map_or_else(|| format!("/proc/{pid}/io"), |tid| format!("/proc/{pid}/task/{tid}/io"));
    let text = fs::read_to_string(path).ok()?;
    let count = |label| text.lines().find_map(|line| line.strip_prefix(label))?.parse().ok();
    Some(IoBytes { read: count("rchar: ")?, written: count("wchar: ")? })
}

pub fn page_size() -> u64 {
    sysconf(SysconfVar::PAGE_SIZE).ok().flatten().map_or(4096, |size| size as u64)
}

/// An absolute path as a thread sees it, in whatever container.
pub fn seen_by(tid: u32, path: &Path) -> PathBuf {
    let mut full = std::ffi::OsString::from(format!("/proc/{tid}/root"));
    full.push(path);
    full.into()
}

/// The file that is mapped at exactly these addresses.
pub fn mapped_file(tid: u32, addresses: &Range<u64>) -> Option<PathBuf> {
    fs::read_link(mapping_link(tid, addresses)).ok()
}

pub fn mapping_link(tid: u32, addresses: &Range<u64>) -> PathBuf {
    format!("/proc/{tid}/map_files/{:x}-{:x}", addresses.start, addresses.end).into()
}

pub fn processes() -> Vec<u32> {
    ids_in("/proc")
}

pub fn threads(pid: u32) -> Vec<u32> {
    ids_in(&format!("/proc/{pid}/task"))
}

fn ids_in(folder: &str) -> Vec<u32> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}

/// A line of /proc/TID/status, without its label.
pub fn status(tid: u32, label: &str) -> Option<String> {
    Status::of(tid)?.field(label).map(str::to_owned)
}

/// The process that a thread belongs to.
pub fn process_of(tid: u32) -> Option<u32> {
    status(tid, "Tgid")?.parse().ok()
}

pub fn arguments(pid: u32) -> Vec<String> {
    let mut line = fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default();
    // Where a title has replaced the last zero, the kernel reads on into the environment.
    if line.contains(&b'=') && line.iter().filter(|&&byte| byte == 0).count() <= 1 {
        let length =
            Stat::of_process(pid).map_or(0, |stat| stat.field(49).saturating_sub(stat.field(48))) as usize;
        if line.iter().skip(length).any(|&byte| byte == b'=') {
            line.truncate(length);
        }
    }
    let line = String::from_utf8_lossy(&line);
    // One zero too many is an empty argument. More are what a title or a wiped argument has left.
    let line = if line.ends_with("\0\0\0") { line.trim_end_matches('\0') } else { &line };
    line.split_terminator('\0').map(str::to_owned).collect()
}

/// The id that a thread has in its own namespace, as in a container.
pub fn own_id(tid: u32) -> Option<u32> {
    status(tid, "NSpid")?.rsplit('\t').next()?.parse().ok()
}

/// Whether we may see its mappings, without which its samples mean nothing.
pub fn may_inspect(pid: u32) -> bool {
    !is_forbidden(pid, "maps")
}

pub fn hides_memory(tid: u32) -> bool {
    // The kernel checks the permission before it looks at the address. A seccomp filter can refuse too.
    let nowhere = [RemoteIoVec { base: 0, len: 1 }];
    let read = process_vm_readv(Pid::from_raw(tid as i32), &mut [IoSliceMut::new(&mut [0])], &nowhere);
    matches!(read, Err(Errno::EPERM | Errno::EACCES | Errno::ENOSYS))
}

fn is_forbidden(tid: u32, file: &str) -> bool {
    fs::File::open(format!("/proc/{tid}/{file}"))
        .is_err_and(|error| error.kind() == ErrorKind::PermissionDenied)
}

pub fn is_alive(pid: u32) -> bool {
    Stat::of_thread(pid).is_some_and(|stat| !stat.has_ended() || stat.field(20) > 1)
}

pub fn sysctl(name: &str) -> Option<i64> {
    fs::read_to_string(format!("/proc/sys/{}", name.replace('.', "/"))).ok()?.trim().parse().ok()
}

/// Reads another process's memory up to the first page that cannot be read, and returns how much.
pub fn read_memory(tid: u32, address: u64, buffer: &mut [u8]) -> usize {
    let remote = [RemoteIoVec { base: address as usize, len: buffer.len() }];
    process_vm_readv(Pid::from_raw(tid as i32), &mut [IoSliceMut::new(buffer)], &remote).unwrap_or(0)
}

/// The stack pointer and instruction pointer of a thread that is blocked. Asking does not wake it.
pub fn blocked_at(tid: u32) -> Option<(u64, u64)> {
    let [.., sp, pc] = blocked_registers(tid)[..] else { return None };
    (sp != 0).then_some((sp, pc))
}

/// Those two, after the six arguments of its system call if it is in one.
pub fn blocked_registers(tid: u32) -> Vec<u64> {
    let line = fs::read_to_string(format!("/proc/{tid}/syscall")).unwrap_or_default();
    line.trim_end().split(' ').filter_map(|field| number(field.strip_prefix("0x")?.as_bytes(), 16)).collect()
}

impl Area<'_> {
    fn region(&self) -> Region {
        Region {
            addresses: self.addresses.clone(),
            offset: self.offset,
            path: OsStr::from_bytes(self.path).into(),
            file: FileKey::Inode(self.inode),
            mapped_at: None,
            beside: Vec::new(),
        }
    }
}

impl Region {
    pub fn offset_at(&self, address: u64) -> u64 {
        self.offset.wrapping_add(address.wrapping_sub(self.addresses.start))
    }

    /// The path that its file has or had.
    pub fn file_path(&self) -> &Path {
        let path = self.path.as_os_str().as_bytes();
        Path::new(OsStr::from_bytes(path.strip_suffix(b" (deleted)").unwrap_or(path)))
    }

    pub fn is_deleted(&self) -> bool {
        self.file_path() != self.path
    }

    pub fn is_memfd(&self) -> bool {
        self.has_prefix("/memfd:")
    }

    /// Whether the kernel set it up, and not the program.
    pub fn is_special(&self) -> bool {
        ["[vdso]", "[vsyscall]", "[stack", "[uprobes]"].iter().any(|name| self.has_prefix(name))
    }

    pub fn is_anonymous(&self) -> bool {
        is_anonymous(self.path.as_os_str().as_bytes())
    }

    pub fn has_prefix(&self, prefix: &str) -> bool {
        self.path.as_os_str().as_bytes().starts_with(prefix.as_bytes())
    }
}

impl Status {
    pub fn of(tid: u32) -> Option<Status> {
        let text = fs::read(format!("/proc/{tid}/status")).ok()?;
        Some(Status(String::from_utf8_lossy(&text).into_owned()))
    }

    pub fn name(&self) -> String {
        // Of all characters, the kernel escapes only these two.
        let parts = self.field("Name").unwrap_or_default().split(r"\\");
        parts.map(|part| part.replace(r"\n", "\n")).collect::<Vec<_>>().join(r"\")
    }

    /// On a CPU, or waiting for one.
    pub fn is_runnable(&self) -> bool {
        self.field("State").is_some_and(|state| state.starts_with('R'))
    }

    pub fn has_ended(&self) -> bool {
        self.field("State").is_some_and(|state| state.starts_with(['Z', 'X']))
    }

    /// How often it has gone to sleep, and how often it was preempted.
    pub fn switches(&self) -> (u64, u64) {
        (self.number("voluntary_ctxt_switches", 10), self.number("nonvoluntary_ctxt_switches", 10))
    }

    /// In KiB, of the executable mappings that cannot be written.
    pub fn code_size(&self) -> u64 {
        self.number("VmExe", 10) + self.number("VmLib", 10)
    }

    /// A bit for each signal that waits for the process, the lowest for signal 1.
    pub fn pending_signals(&self) -> u64 {
        self.number("ShdPnd", 16)
    }

    /// Whether the process neither handles nor ignores a signal.
    pub fn has_default_action(&self, signal: u8) -> bool {
        (self.number("SigCgt", 16) | self.number("SigIgn", 16)) >> (signal - 1) & 1 == 0
    }

    /// Capabilities are numbered as in linux/capability.h.
    pub fn has_capability(&self, number: u32) -> bool {
        self.number("CapEff", 16) >> number & 1 == 1
    }

    fn number(&self, label: &str, radix: u32) -> u64 {
        let digits = self.field(label).and_then(|text| text.split_ascii_whitespace().next());
        digits.and_then(|digits| number(digits.as_bytes(), radix)).unwrap_or(0)
    }

    fn field(&self, label: &str) -> Option<&str> {
        self.0.lines().find_map(|line| line.strip_prefix(label)?.strip_prefix(":\t"))
    }
}

impl Stat {
    pub fn of_thread(tid: u32) -> Option<Stat> {
        fs::read(format!("/proc/{tid}/task/{tid}/stat")).ok().map(Stat)
    }

    pub fn of_process(pid: u32) -> Option<Stat> {
        fs::read(format!("/proc/{pid}/stat")).ok().map(Stat)
    }

    pub fn name(&self) -> String {
        let start = self.0.iter().position(|&byte| byte == b'(').map_or(0, |open| open + 1);
        String::from_utf8_lossy(self.0.get(start..self.name_end()).unwrap_or_default()).into_owned()
    }

    /// On a CPU, or waiting for one.
    pub fn is_runnable(&self) -> bool {
        self.text(3) == b"R"
    }

    pub fn has_ended(&self) -> bool {
        matches!(self.text(3), b"Z" | b"X")
    }

    pub fn is_in_foreground(&self) -> bool {
        self.text(5) == self.text(8)
    }

    pub fn parent(&self) -> u32 {
        self.field(4) as u32
    }

    /// The time used by the thread or process itself.
    pub fn own_cpu(&self) -> u64 {
        (self.field(14) + self.field(15)) * CLOCK_TICK
    }

    /// The time used by all the threads of the process.
    pub fn process_cpu(&self) -> CpuUsage {
        CpuUsage { user_ns: self.field(14) * CLOCK_TICK, system_ns: self.field(15) * CLOCK_TICK }
    }

    /// The time used by the children that it has waited for.
    pub fn children_cpu(&self) -> CpuUsage {
        CpuUsage { user_ns: self.field(16) * CLOCK_TICK, system_ns: self.field(17) * CLOCK_TICK }
    }

    /// Every child takes some page faults, which are counted here once it has been waited for.
    pub fn has_waited_for_child(&self) -> bool {
        self.field(11) > 0
    }

    pub fn resident_bytes(&self) -> u64 {
        self.field(24) * page_size()
    }

    /// When it started, in nanoseconds since boot.
    pub fn started(&self) -> u64 {
        self.field(22) * CLOCK_TICK
    }

    /// The stack pointer with which the program began. Its arguments and environment lie above.
    pub fn first_stack_pointer(&self) -> u64 {
        self.field(28)
    }

    /// Fields are numbered as in proc_pid_stat(5).
    fn field(&self, index: usize) -> u64 {
        number(self.text(index), 10).unwrap_or(0)
    }

    fn text(&self, index: usize) -> &[u8] {
        self.0[self.name_end()..].split(|&byte| byte == b' ').nth(index - 2).unwrap_or_default()
    }

    /// The name may itself hold spaces and parentheses.
    fn name_end(&self) -> usize {
        self.0.iter().rposition(|&byte| byte == b')').unwrap_or(0)
    }
}

fn number(text: &[u8], radix: u32) -> Option<u64> {
    u64::from_str_radix(str::from_utf8(text).ok()?, radix).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_shift_the_fields_after_it() {
        let stat = Stat(b"7 (a) R 9 (b) S 5 7 7 0 -1 0 0 0 0 0 3 4 10 20 20 0 1 0 99".to_vec());
        assert_eq!((stat.name().as_str(), stat.is_runnable(), stat.parent()), ("a) R 9 (b", false, 5));
        let used = stat.process_cpu() + stat.children_cpu();
        assert_eq!(used, CpuUsage { user_ns: 13 * CLOCK_TICK, system_ns: 24 * CLOCK_TICK });
    }

    #[test]
    fn paths_keep_their_spaces() {
        let maps = b"1000-3000 r-xp 00002000 fe:00 42     /my dir/app \n4000-5000 rwxp 00000000 00:00 0 \n";
        let found: Vec<_> =
            areas(maps).map(|area| (area.addresses, area.offset, area.inode, area.path)).collect();
        assert_eq!(found, [(0x1000..0x3000, 0x2000, 42, &b"/my dir/app "[..]), (0x4000..0x5000, 0, 0, b"")]);
    }
}
