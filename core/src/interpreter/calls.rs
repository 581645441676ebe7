//! What each interpreter gives: a thread's calls, by name.

use std::sync::Arc;

use crate::events::{InterpretedCall, InterpretedStacks, SampleKey};
use crate::table::Table;

const BYTES_OF_A_ROW: usize = 20;

/// Innermost first.
pub type Calls = Arc<[Call]>;

pub struct Call {
    pub function: Arc<Function>,
    /// Zero if unknown.
    pub line: u32,
    /// Whether native code made the call.
    pub is_entry: bool,
}

#[derive(Debug, Default, PartialEq, Eq, Hash)]
pub struct Function {
    pub name: String,
    pub file: String,
    /// Its first line, if the name lacks the classes and functions around it.
    pub unqualified_at: Option<u32>,
}

/// Gathers the calls of many samples, with each function and each chain of callers once.
#[derive(Default)]
pub struct CallTable {
    files: Table<(String, Option<[u8; 16]>)>,
    functions: Table<(String, Option<u32>)>,
    calls: Table<InterpretedCall>,
    samples: Vec<(SampleKey, u32)>,
    text_bytes: usize,
}

impl CallTable {
    /// `file` is empty if there is none.
    pub fn function_id(&mut self, name: String, file: &str, md5: Option<[u8; 16]>) -> u32 {
        self.text_bytes += name.len() + file.len() + 2 * BYTES_OF_A_ROW;
        let file = (!file.is_empty()).then(|| self.files.id((file.to_owned(), md5)));
        self.functions.id((name, file))
    }

    /// `function_id` says what each function is called here.
    pub fn add(
        &mut self,
        sample: SampleKey,
        calls: &Calls,
        mut function_id: impl FnMut(&mut CallTable, &Arc<Function>) -> u32,
    ) {
        let mut caller = None;
        for call in calls.iter().rev() {
            let function = function_id(self, &call.function);
            let call = InterpretedCall { caller, function, line: call.line, is_entry: call.is_entry };
            caller = Some(self.calls.id(call));
        }
        self.samples.extend(caller.map(|innermost| (sample, innermost)));
    }

    /// The most bytes that it takes in a file.
    pub fn size(&self) -> usize {
        self.text_bytes + BYTES_OF_A_ROW * (self.calls.rows.len() + self.samples.len())
    }

    /// None if no sample had calls.
    pub fn finish(self) -> Option<InterpretedStacks> {
        let CallTable { files, functions, calls, samples, .. } = self;
        let (files, functions, calls) = (files.into_rows(), functions.into_rows(), calls.into_rows());
        (!samples.is_empty()).then_some(InterpretedStacks { files, functions, calls, samples })
    }
}
