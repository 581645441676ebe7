//! The two kinds of line that `perf script` prints. Which fields they have depends on its version and options.

use crate::import::builder::fixed_point;

/// `NAME [PID/]TID [[CPU]] [SECONDS:] [PERIOD] [EVENT:] REST`, with at least the time or the event.
pub struct Header<'a> {
    pub name: &'a str,
    pub pid: Option<u32>,
    pub tid: u32,
    pub nanoseconds: Option<u64>,
    pub period: Option<u64>,
    pub event: Option<&'a str>,
    /// A tracepoint's fields, or the only frame of a sample that has no callers.
    pub rest: &'a str,
}

/// `ADDRESS [SYMBOL[+OFFSET]] [(FILE)]`
pub struct FrameLine<'a> {
    pub address: u64,
    pub symbol: &'a str,
    pub file: Option<&'a str>,
}

/// The kernel keeps 15 bytes of a name. simpleperf prints all of it.
const LONGEST_NAME: usize = 256;

impl Header<'_> {
    /// A name can hold spaces and numbers, so it ends at the first space after which all else fits.
    pub fn parse(line: &str) -> Option<Header<'_>> {
        let line = line.trim();
        let mut spaces =
            line.match_indices([' ', '\t']).map(|(at, _)| at).take_while(|&at| at < LONGEST_NAME);
        spaces.find_map(|at| Header::after_name(line[..at].trim_end(), &line[at..]))
    }

    fn after_name<'a>(name: &'a str, mut rest: &'a str) -> Option<Header<'a>> {
        // A thread that has ended has the id -1.
        let id = |text: &str| text.parse::<i32>().ok().map(|id| id.max(0) as u32);
        let (pid, tid) = take(&mut rest, |word| match word.split_once('/') {
            Some((pid, tid)) => Some((Some(id(pid)?), id(tid)?)),
            None => Some((None, id(word)?)),
        })?;
        take(&mut rest, |word| id(word.strip_prefix('[')?.strip_suffix(']')?));
        let nanoseconds = take(&mut rest, |word| {
            let seconds = word.strip_suffix(':').filter(|seconds| seconds.contains('.'))?;
            u64::try_from(fixed_point(seconds, 9)?).ok().filter(|&time| time < 1 << 62)
        });
        let mut after_period = rest;
        let period = take(&mut after_period, |word| word.parse().ok());
        let event = take(&mut after_period, |word| {
            word.strip_suffix(':').filter(|it| it.starts_with(char::is_alphabetic))
        });
        // Without an event, a number before a symbol is an address.
        let period = period.filter(|_| event.is_some() || after_period.is_empty());
        let rest = if period.is_some() || event.is_some() { after_period } else { rest }.trim_start();
        (nanoseconds.is_some() || event.is_some()).then_some(Header {
            name,
            pid,
            tid,
            nanoseconds,
            period,
            event,
            rest,
        })
    }
}

impl FrameLine<'_> {
    pub fn parse(line: &str) -> Option<FrameLine<'_>> {
        let mut rest = line.trim_end();
        let address = take(&mut rest, |word| u64::from_str_radix(word, 16).ok())?;
        let (symbol, file) = split_file(rest).map_or((rest, None), |(symbol, file)| (symbol, Some(file)));
        let is_offset = |(_, offset): &(_, &str)| offset.bytes().all(|byte| byte.is_ascii_hexdigit());
        let symbol = symbol.trim();
        Some(FrameLine {
            address,
            symbol: symbol.rsplit_once("+0x").filter(is_offset).map_or(symbol, |it| it.0),
            file,
        })
    }
}

/// The file and line that `-F +srcline` prints below a frame.
pub fn source_line(line: &str) -> Option<(&str, u32)> {
    let (file, number) = line.strip_prefix("  ")?.trim_end_matches(" (inlined)").rsplit_once(':')?;
    Some((if file == "??" { "" } else { file }, number.parse().ok()?))
}

/// Both can hold brackets, as in `f(int) (/app (deleted))`.
fn split_file(text: &str) -> Option<(&str, &str)> {
    let (inside, mut depth) = (text.strip_suffix(')')?, 1);
    let start = inside.rfind(|c| {
        depth += i64::from(c == ')') - i64::from(c == '(');
        depth == 0
    })?;
    Some((inside[..start].strip_suffix(' ')?, &inside[start + 1..]))
}

/// Moves past the next word if `read` makes something of it.
fn take<'a, T>(rest: &mut &'a str, read: impl FnOnce(&'a str) -> Option<T>) -> Option<T> {
    let text = rest.trim_start();
    let (word, after) = text.split_at(text.find([' ', '\t']).unwrap_or(text.len()));
    read(word).inspect(|_| *rest = after)
}
