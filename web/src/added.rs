//! The files that the user has handed over, sorted by what they hold.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use serde::Serialize;
use unspool_core::analysis::sources::{Candidate, FoundSource, LARGEST_SOURCE, choose, path_tails};
use unspool_core::binary::{ElfError, Pool};
use unspool_core::import::perf_data;
use unspool_core::load::{self, FileKind};
use unspool_core::profile::{Profile, SourceFile};
use unspool_core::source::{ReadAt, Source, read_range};
use unspool_core::spool::Slice;

use crate::files::BrowserFile;

#[derive(Default)]
pub struct AddedFiles {
    /// By the id that `add` gave.
    pub entries: Vec<Entry>,
    pub binaries: Pool,
}

pub struct Entry {
    pub file: Arc<BrowserFile>,
    pub is_text: bool,
    /// The file itself if it is a binary, or the members of an archive.
    pub binaries: Vec<Source>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct AddedFile {
    /// Counts up from zero in the order of adding.
    id: usize,
    #[serde(flatten)]
    content: Content,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(tag = "kind", rename_all = "lowercase")]
enum Content {
    /// What `open` takes.
    Profile {
        form: ProfileForm,
        /// It is a part of a long run, as `--rotate` and `--keep` write.
        #[serde(rename = "isSlice")]
        is_slice: bool,
    },
    Binary,
    /// A perf map, a jitdump or kallsyms.
    Symbols,
    Text,
    /// Of a kind that is of no use here. Each `problem` is the cause and the remedy.
    Unusable {
        problem: String,
    },
    Damaged {
        problem: String,
    },
    Unreadable {
        problem: String,
    },
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "lowercase")]
enum ProfileForm {
    Raw,
    Shared,
    /// Or any other form that has only names.
    Folded,
    /// It passes for folded stacks, but may as well be other text.
    Doubtful,
}

const TAR_HEADER: u64 = 512;

impl AddedFiles {
    pub fn add(&mut self, file: Arc<BrowserFile>, is_source: bool) -> AddedFile {
        let mut entry = Entry { file, is_text: is_source, binaries: Vec::new() };
        let content = if is_source { Content::Text } else { self.sort(&mut entry) };
        self.entries.push(entry);
        AddedFile { id: self.entries.len() - 1, content }
    }

    pub fn file(&self, id: usize) -> Option<Source> {
        Some(self.entries.get(id)?.file.clone())
    }

    /// The text whose path has the longest tail in common with the compiled file's.
    pub fn text_of(&self, wanted: &SourceFile, profile: &Profile) -> Option<FoundSource> {
        // A dropped binary may be a copy, so the recording's time stands for the build's.
        let recorded =
            profile.runs.iter().map(|info| info.run.started_unix_seconds).max().filter(|&time| time > 0);
        let texts = || self.entries.iter().rev().filter(|entry| entry.is_text).map(|entry| &entry.file);
        let candidates = path_tails(&wanted.path)
            .flat_map(|tail| texts().filter(move |file| Path::new(file.name()).ends_with(&tail)));
        // A file that fits a long tail fits the shorter ones too, and one that is added again replaces itself.
        let mut seen = BTreeSet::new();
        let candidates = candidates.filter(|file| file.size() <= LARGEST_SOURCE && seen.insert(file.name()));
        let candidates = candidates.filter_map(|file| {
            let bytes = read_range(&**file, 0, file.size()).ok()?;
            Some(Candidate { place: (), bytes, is_newer_than_build: file.is_newer_than_build(recorded) })
        });
        choose(wanted, candidates).map(|((), found)| found)
    }

    fn sort(&mut self, entry: &mut Entry) -> Content {
        let source: Source = entry.file.clone();
        let kind = match load::sniff(&source) {
            Ok(kind) => kind,
            Err(error) => return Content::Unreadable { problem: error.to_string() },
        };
        let unusable = |problem: &str| Content::Unusable { problem: problem.into() };
        let profile = |form| Content::Profile { form, is_slice: false };
        match kind {
            FileKind::Elf => match self.binaries.add(source.clone()) {
                Ok(()) => {
                    entry.binaries.push(source);
                    Content::Binary
                }
                Err(error @ ElfError::BigEndian) => unusable(&error.to_string()),
                Err(error) => Content::Damaged { problem: error.to_string() },
            },
            // The pool knows perf maps, jitdumps and kallsyms by their names.
            FileKind::Text | FileKind::Folded | FileKind::Unknown
                if self.binaries.add(source.clone()).is_ok() =>
            {
                Content::Symbols
            }
            FileKind::Text => {
                entry.is_text = true;
                Content::Text
            }
            FileKind::Archive => match self.unpack(&source) {
                Ok(members) if members.is_empty() => unusable(kind.refusal()),
                Ok(members) => {
                    entry.binaries = members;
                    Content::Binary
                }
                Err(problem) => unusable(&problem),
            },
            FileKind::Folded if load::is_doubtful(&source) => {
                entry.is_text = true;
                profile(ProfileForm::Doubtful)
            }
            _ if kind.has_only_names() => profile(ProfileForm::Folded),
            FileKind::Shared => profile(ProfileForm::Shared),
            FileKind::Html => unusable("this is a web page with no profile inside"),
            _ if kind.is_profile() => {
                Content::Profile { form: ProfileForm::Raw, is_slice: Slice::begins(&source) }
            }
            _ => unusable(kind.refusal()),
        }
    }

    /// Takes the binaries of a `perf archive`. Other archives are for the user to unpack.
    fn unpack(&mut self, archive: &Source) -> Result<Vec<Source>, String> {
        let head = read_range(&**archive, 0, archive.size().min(TAR_HEADER)).unwrap_or_default();
        let members = if perf_data::is_archive(&head) { perf_data::unpack(archive) } else { Ok(Vec::new()) };
        let mut members = members.map_err(|error| error.to_string())?;
        members.retain(|member| self.binaries.add(member.clone()).is_ok());
        Ok(members)
    }
}
