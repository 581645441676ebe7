//! The lines of a text file. A byte order mark selects UTF-16, and all else is UTF-8.

use std::borrow::Cow;
use std::io::{BufRead, BufReader, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;

use super::ImportError;
use super::sequential::stream;
use crate::source::{ReadAt, ReadError};

const MAX_LINE: u64 = 64 << 20;

/// What a reader makes of a line.
#[derive(PartialEq, Eq)]
pub enum Line {
    Understood,
    Skipped,
}

/// Offers each line with its number, and returns a sentence for each kind of trouble.
pub fn each_line(
    source: &dyn ReadAt,
    mut take: impl FnMut(&str, u64) -> Result<Line, ImportError>,
) -> Result<Vec<String>, ImportError> {
    let (mut reader, mut bytes) = (BufReader::new(as_utf8(stream(source))), Vec::new());
    let (mut number, mut first_invalid, mut first_skipped, mut skipped) = (0, None, None, 0);
    loop {
        bytes.clear();
        let length = reader.by_ref().take(MAX_LINE).read_until(b'\n', &mut bytes);
        match length.map_err(|error| ReadError(error.to_string()))? as u64 {
            0 => break,
            MAX_LINE => return Err(ImportError::TooLong(number + 1)),
            _ => {}
        }
        let text = escaped(&bytes);
        if let Cow::Owned(_) = text {
            first_invalid.get_or_insert(number + 1);
        }
        for line in text.trim_end_matches(['\r', '\n']).split('\r') {
            number += 1;
            if take(line, number)? == Line::Skipped {
                first_skipped.get_or_insert(number);
                skipped += 1;
            }
        }
    }
    let invalid = first_invalid.map(|line| {
        format!(
            "Line {line} is not UTF-8, so some bytes are shown as \\xNN. `iconv -t UTF-8` converts the file."
        )
    });
    let skipped = first_skipped.map(|line| match skipped {
        1 => format!("Line {line} is no part of a stack, and was skipped."),
        _ => format!("{skipped} lines are no part of a stack, and were skipped. The first is line {line}."),
    });
    Ok(invalid.into_iter().chain(skipped).collect())
}

/// The first bytes of a file, decoded as `each_line` would.
pub fn head_as_text(head: &[u8]) -> String {
    let mut bytes = Vec::new();
    // Reading from memory cannot fail.
    let _ = as_utf8(head).read_to_end(&mut bytes);
    escaped(&bytes).into_owned()
}

fn as_utf8(bytes: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes)
}

/// Names that differ only in invalid bytes stay apart. The kernel can cut a thread's name inside a letter.
pub fn escaped(bytes: &[u8]) -> Cow<'_, str> {
    let spelled = |chunk: std::str::Utf8Chunk| format!("{}{}", chunk.valid(), chunk.invalid().escape_ascii());
    str::from_utf8(bytes).map_or_else(|_| bytes.utf8_chunks().map(spelled).collect(), Cow::Borrowed)
}
