//! Dropped files and those of `recorder view`, read by ranges.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use js_sys::Uint8Array;
use unspool_core::source::{ReadAt, ReadError};
use wasm_bindgen::{JsCast, JsValue};
use web_sys::{Blob, File, FileReaderSync, XmlHttpRequest, XmlHttpRequestResponseType};

/// A read costs a millisecond however small it is, and a megabyte only a few. So a stray read takes
/// a small block, and one that continues another takes a large one.
const SMALL_BLOCK: u64 = 64 << 10;
const LARGE_BLOCK: u64 = 1 << 20;
const CACHED_BLOCKS: usize = 48;
/// The browser holds a copy of each read until it collects garbage.
const LARGEST_READ: usize = 16 << 20;

pub struct BrowserFile {
    id: u32,
    path: String,
    size: u64,
    origin: Origin,
    has_failed: AtomicBool,
}

enum Origin {
    Blob {
        blob: Mutex<Blob>,
        /// Seconds since 1970, where known.
        modified: Option<u64>,
    },
    /// The server says whether a source file is newer than its binary.
    Url { url: String, is_newer: bool },
}

#[derive(Default)]
struct CachedBlock {
    file: u32,
    start: u64,
    bytes: Vec<u8>,
}

thread_local! {
    /// For all files, the most recently used first.
    static CACHE: RefCell<VecDeque<CachedBlock>> = RefCell::default();
    static FAILURES: RefCell<Vec<String>> = RefCell::default();
}

/// A sentence for each file that has turned out unreadable since the last call. The core takes such a
/// binary for a missing one, so nothing else would tell the user.
pub fn take_failures() -> Vec<String> {
    FAILURES.take()
}

impl BrowserFile {
    pub fn from_blob(path: String, blob: Blob) -> Arc<BrowserFile> {
        let modified = blob.dyn_ref::<File>().map(|file| (file.last_modified() / 1000.0) as u64);
        BrowserFile::new(path, blob.size() as u64, Origin::Blob { blob: blob.into(), modified })
    }

    pub fn from_url(path: String, url: String, size: u64, is_newer: bool) -> Arc<BrowserFile> {
        BrowserFile::new(path, size, Origin::Url { url, is_newer })
    }

    /// Reads from a copy from now on, since the browser refuses a file once it has changed on disk.
    pub fn use_copy(&self, copy: Blob) {
        if let Origin::Blob { blob, .. } = &self.origin {
            *blob.lock().unwrap_or_else(PoisonError::into_inner) = copy;
        }
    }

    /// `recorded` is in seconds since 1970.
    pub fn is_newer_than_build(&self, recorded: Option<u64>) -> bool {
        match self.origin {
            Origin::Blob { modified, .. } => {
                modified.zip(recorded).is_some_and(|(own, recorded)| own > recorded)
            }
            Origin::Url { is_newer, .. } => is_newer,
        }
    }

    fn new(path: String, size: u64, origin: Origin) -> Arc<BrowserFile> {
        static NEXT_ID: AtomicU32 = AtomicU32::new(0);
        let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
        Arc::new(BrowserFile { id, path, size, origin, has_failed: false.into() })
    }

    fn fetch(&self, start: u64, buffer: &mut [u8]) -> Result<(), ReadError> {
        let end = start + buffer.len() as u64;
        let (bytes, failure) = match &self.origin {
            Origin::Blob { blob, .. } => (
                (blob.lock().unwrap_or_else(PoisonError::into_inner))
                    .slice_with_f64_and_f64(start as f64, end as f64)
                    .and_then(|range| FileReaderSync::new()?.read_as_array_buffer(&range))
                    .map(JsValue::from),
                "the file has changed or moved since it was added; add it again",
            ),
            Origin::Url { url, .. } => {
                (request(url, start, end), "the file has changed, or `recorder view` has ended; run it again")
            }
        };
        let bytes = bytes.ok().map(|bytes| Uint8Array::new(&bytes));
        let Some(bytes) = bytes.filter(|bytes| bytes.length() as usize == buffer.len()) else {
            if !self.has_failed.swap(true, Ordering::Relaxed) {
                FAILURES.with_borrow_mut(|all| all.push(format!("{}: {failure}", self.path)));
            }
            return Err(ReadError(failure.into()));
        };
        bytes.copy_to(buffer);
        Ok(())
    }

    /// Fills as much of `buffer` as the block that holds `offset` can, and says how much that was.
    fn read_cached(
        &self,
        cache: &mut VecDeque<CachedBlock>,
        offset: u64,
        buffer: &mut [u8],
    ) -> Result<usize, ReadError> {
        let holding = |offset: u64| {
            let holds = |block: &CachedBlock| offset.wrapping_sub(block.start) < block.bytes.len() as u64;
            cache.iter().position(|block| block.file == self.id && holds(block))
        };
        let block = match holding(offset) {
            Some(index) => cache.remove(index).unwrap_or_default(),
            None => {
                let start = offset / SMALL_BLOCK * SMALL_BLOCK;
                let size = if holding(start.wrapping_sub(1)).is_some() { LARGE_BLOCK } else { SMALL_BLOCK };
                cache.truncate(CACHED_BLOCKS - 1);
                let mut bytes = vec![0; size.min(self.size - start) as usize];
                self.fetch(start, &mut bytes)?;
                CachedBlock { file: self.id, start, bytes }
            }
        };
        let rest = &block.bytes[(offset - block.start) as usize..];
        let length = rest.len().min(buffer.len());
        buffer[..length].copy_from_slice(&rest[..length]);
        cache.push_front(block);
        Ok(length)
    }
}

impl ReadAt for BrowserFile {
    fn name(&self) -> &str {
        &self.path
    }

    fn size(&self) -> u64 {
        self.size
    }

    fn read_at(&self, mut offset: u64, mut buffer: &mut [u8]) -> Result<(), ReadError> {
        if offset.checked_add(buffer.len() as u64).is_none_or(|end| end > self.size) {
            return Err(ReadError("the file ends too early".into()));
        }
        while !buffer.is_empty() {
            let length = if buffer.len() as u64 >= LARGE_BLOCK {
                let length = buffer.len().min(LARGEST_READ);
                self.fetch(offset, &mut buffer[..length]).map(|()| length)?
            } else {
                CACHE.with_borrow_mut(|cache| self.read_cached(cache, offset, buffer))?
            };
            (offset, buffer) = (offset + length as u64, &mut buffer[length..]);
        }
        Ok(())
    }
}

/// Synchronous, which a worker may be.
fn request(url: &str, start: u64, end: u64) -> Result<JsValue, JsValue> {
    let request = XmlHttpRequest::new()?;
    request.open_with_async("GET", url, false)?;
    request.set_response_type(XmlHttpRequestResponseType::Arraybuffer);
    request.set_request_header("Range", &format!("bytes={start}-{}", end - 1))?;
    request.send()?;
    if matches!(request.status()?, 200 | 206) { request.response() } else { Err(JsValue::NULL) }
}
