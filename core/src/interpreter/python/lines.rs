//! The three formats of a code object's table of lines.

/// How many lines below its function's first the instruction at byte `offset` is, if it has a line.
pub fn distance(table: &[u8], offset: i64, minor: u8) -> Option<i64> {
    match minor {
        // The function has not begun.
        _ if offset < 0 => Some(0),
        9 => Some(by_starts(table, offset)),
        10 => by_lengths(table, offset),
        _ => by_locations(table, offset),
    }
}

/// Each pair has the bytes up to the next line, and how many lines on that is.
fn by_starts(table: &[u8], offset: i64) -> i64 {
    let (mut start, mut line) = (0, 0);
    for &[bytes, lines] in table.as_chunks().0 {
        start += i64::from(bytes);
        if start > offset {
            break;
        }
        line += i64::from(lines as i8);
    }
    line
}

/// Each pair has the length of some code, and how many lines on that is.
fn by_lengths(table: &[u8], offset: i64) -> Option<i64> {
    let (mut end, mut line) = (0, 0);
    for &[bytes, lines] in table.as_chunks().0 {
        let lines = Some(lines as i8).filter(|&lines| lines != i8::MIN);
        end += i64::from(bytes);
        line += i64::from(lines.unwrap_or(0));
        if offset < end {
            return lines.map(|_| line);
        }
    }
    None
}

/// Each entry starts with the only byte whose top bit is set, which has its form and its count of two-byte units.
fn by_locations(table: &[u8], offset: i64) -> Option<i64> {
    const NO_LINE: u8 = 15;
    let (mut end, mut line) = (0, 0);
    for entry in table.chunk_by(|_, next| next & 0x80 == 0) {
        let form = entry[0] >> 3 & 0xf;
        end += 2 * i64::from((entry[0] & 7) + 1);
        line += match form {
            10..=12 => i64::from(form - 10),
            13 | 14 => signed(&entry[1..]),
            _ => 0,
        };
        if offset < end {
            return (form != NO_LINE).then_some(line);
        }
    }
    None
}

/// Six bits to a byte, lowest first, with the next bit set if more follow. The lowest of all is the sign.
fn signed(bytes: &[u8]) -> i64 {
    let length = bytes.iter().position(|byte| byte & 0x40 == 0).map_or(0, |last| last + 1);
    let value =
        bytes[..length.min(6)].iter().rev().fold(0, |value, byte| value << 6 | i64::from(byte & 0x3f));
    if value & 1 == 1 { -(value >> 1) } else { value >> 1 }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_format_goes_forwards_and_backwards() {
        let lines = |table: &[u8], minor| [-2, 0, 2, 4, 6, 8].map(|offset| distance(table, offset, minor));
        assert_eq!(lines(&[0, 1, 4, 127, 0, 3, 2, 0xfe], 9), [0, 1, 1, 131, 129, 129].map(Some));
        let with_a_gap = [Some(0), Some(1), Some(1), None, Some(-99), None];
        assert_eq!(lines(&[4, 1, 2, 0x80, 2, 0x9c], 10), with_a_gap);
        // One line on for two units, no line, and then a hundred lines back.
        assert_eq!(lines(&[0xd9, 4, 9, 0xf8, 0xe8, 0x49, 3], 11), with_a_gap);
    }
}
