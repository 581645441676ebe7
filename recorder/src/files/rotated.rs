//! What lies in a folder that `--rotate` writes to, and how its files are named.

use std::io;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::Offset;

/// The recorder's own things lie in this hidden folder, so that all beside it is whole.
pub const STATE: &str = ".unspool";
/// In there, the file that is being written.
pub const DRAFT: &str = "draft";
/// In there too, the `owner` of the files that are written here.
pub const OWNER: &str = "owner";

/// It sorts as time does, and any file system takes it.
const TIME: &str = "%Y%m%dT%H%M%S%.3fZ";
const OWNER_DIGITS: usize = 8;

/// `20261230T140307.250Z-3fa9c1d2.spool`
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct FileName {
    /// Tells the files of one folder from those that were copied there.
    pub owner: u32,
    /// To the millisecond.
    pub began: Timestamp,
}

impl FileName {
    pub fn of(path: &Path) -> Option<FileName> {
        let (time, owner) = path.file_name()?.to_str()?.strip_suffix(".spool")?.split_once('-')?;
        let began = Offset::UTC.to_timestamp(DateTime::strptime(TIME, time).ok()?).ok()?;
        Some(FileName { owner: parse_owner(owner)?, began })
    }

    pub fn in_folder(self, folder: &Path) -> PathBuf {
        folder.join(format!("{}-{}.spool", time_in_name(self.began), owner_as_text(self.owner)))
    }
}

pub fn time_in_name(time: Timestamp) -> String {
    time.strftime(TIME).to_string()
}

pub fn owner_as_text(owner: u32) -> String {
    format!("{owner:0OWNER_DIGITS$x}")
}

fn parse_owner(text: &str) -> Option<u32> {
    u32::from_str_radix(text, 16).ok().filter(|&owner| owner_as_text(owner) == text)
}

/// None until a recorder has written there.
pub fn owner_of(folder: &Path) -> Option<u32> {
    parse_owner(std::fs::read_to_string(folder.join(STATE).join(OWNER)).ok()?.trim())
}

/// The whole files that recorders have written to this very folder, the oldest first.
pub fn own_files(folder: &Path, owner: u32) -> io::Result<Vec<PathBuf>> {
    let entries =
        folder.read_dir()?.flatten().filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_file()));
    let is_own = |path: &PathBuf| FileName::of(path).is_some_and(|name| name.owner == owner);
    let mut files = Vec::from_iter(entries.map(|entry| entry.path()).filter(is_own));
    files.sort();
    Ok(files)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_exact_form_is_a_rotated_files_name() {
        let name = FileName { owner: 0xc1d2, began: "2026-12-30T14:03:07.25Z".parse().unwrap() };
        let path = name.in_folder(Path::new("folder"));
        assert_eq!(path, Path::new("folder/20261230T140307.250Z-0000c1d2.spool"));
        assert_eq!(FileName::of(&path), Some(name));
        for other in [
            "20261230T140307.250Z-c1d2.spool",
            "app-20261230T140307.250Z.spool",
            "20261230T140307.250Z-0000c1d2.spool.old",
        ] {
            assert_eq!(FileName::of(Path::new(other)), None, "{other}");
        }
    }
}
