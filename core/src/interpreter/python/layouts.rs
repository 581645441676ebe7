//! Where each version of CPython keeps what we read, on 64-bit machines. A new version needs a row here.

/// The byte offsets of fields, by the struct that has them.
#[derive(Clone, Copy)]
pub struct Layout {
    /// `_PyRuntimeState`: `interpreters.head`.
    pub first_interpreter: u64,
    /// `PyInterpreterState`: `next` and `threads.head`.
    pub next_interpreter: u64,
    pub first_thread: u64,
    /// `PyThreadState`: `next`, `native_thread_id` or before 3.11 `thread_id`, and what leads to its frame.
    pub next_thread: u64,
    pub thread_id: u64,
    pub current_frame: u64,
    /// A frame: its caller, its code, its instruction, and `owner` or in 3.11 `is_entry`.
    pub previous: u64,
    pub code: u64,
    pub instruction: u64,
    pub owner: u64,
    /// `PyCodeObject`.
    pub file: u64,
    pub name: u64,
    pub line_table: u64,
    pub first_line: u64,
    pub bytecode: u64,
    /// A free-threaded build has bytecode for each thread: the frame's `tlbc_index` and the code's `co_tlbc`.
    pub copy_index: u64,
    pub copies: u64,
    /// `ob_type`, and `tp_name` of that.
    pub object_type: u64,
    pub type_name: u64,
    /// `PyBytesObject`.
    pub bytes_size: u64,
    pub bytes_data: u64,
    /// `PyASCIIObject`: `state`, `length`, and its size.
    pub text_state: u64,
    pub text_length: u64,
    pub ascii_data: u64,
}

/// What `_PyRuntime` starts with from 3.13, before its version and whether it is free-threaded.
pub const COOKIE: &[u8; 8] = b"xdebugpy";

/// From 3.13, `_PyRuntime` lists the offsets, and the row says where in that list each one is.
pub fn row(minor: u8) -> Option<Layout> {
    let rows = [V3_9, V3_10, V3_11, V3_12, V3_13, V3_14, V3_15];
    rows.get(usize::from(minor).checked_sub(9)?).copied()
}

/// The list has no such entry.
const ABSENT: u64 = 0;

const V3_9: Layout = Layout {
    first_interpreter: 32,
    next_interpreter: 0,
    first_thread: 8,
    next_thread: 8,
    thread_id: 176,
    current_frame: 24,
    previous: 24,
    code: 32,
    instruction: 104,
    owner: ABSENT,
    file: 104,
    name: 112,
    line_table: 120,
    first_line: 40,
    bytecode: ABSENT,
    copy_index: ABSENT,
    copies: ABSENT,
    object_type: 8,
    type_name: 24,
    bytes_size: 16,
    bytes_data: 32,
    text_state: 32,
    text_length: 16,
    ascii_data: 48,
};

const V3_10: Layout = Layout { instruction: 96, ..V3_9 };

const V3_11: Layout = Layout {
    first_interpreter: 40,
    first_thread: 16,
    thread_id: 160,
    current_frame: 56,
    previous: 48,
    instruction: 56,
    owner: 68,
    file: 112,
    name: 128,
    line_table: 136,
    first_line: 72,
    bytecode: 184,
    ..V3_10
};

const V3_12: Layout = Layout {
    first_thread: 72,
    thread_id: 144,
    previous: 8,
    code: 0,
    owner: 70,
    first_line: 68,
    bytecode: 192,
    ascii_data: 40,
    ..V3_11
};

const V3_13: Layout = Layout {
    first_interpreter: 40,
    next_interpreter: 64,
    first_thread: 72,
    next_thread: 168,
    thread_id: 200,
    current_frame: 184,
    previous: 232,
    code: 240,
    instruction: 248,
    owner: 264,
    file: 280,
    name: 296,
    line_table: 304,
    first_line: 312,
    bytecode: 344,
    copy_index: ABSENT,
    copies: ABSENT,
    object_type: 360,
    type_name: 376,
    bytes_size: 520,
    bytes_data: 528,
    text_state: 544,
    text_length: 552,
    ascii_data: 560,
};

const V3_14: Layout = Layout {
    next_thread: 192,
    thread_id: 224,
    current_frame: 208,
    previous: 256,
    code: 264,
    instruction: 272,
    owner: 288,
    file: 320,
    name: 336,
    line_table: 344,
    first_line: 352,
    bytecode: 384,
    copy_index: 304,
    copies: 392,
    object_type: 408,
    type_name: 424,
    bytes_size: 600,
    bytes_data: 608,
    text_state: 624,
    text_length: 632,
    ascii_data: 640,
    ..V3_13
};

const V3_15: Layout = Layout {
    thread_id: 248,
    previous: 320,
    code: 328,
    instruction: 336,
    owner: 352,
    file: 384,
    name: 400,
    line_table: 408,
    first_line: 416,
    bytecode: 448,
    copy_index: 368,
    copies: 456,
    object_type: 472,
    type_name: 488,
    bytes_size: 696,
    bytes_data: 704,
    text_state: 720,
    text_length: 728,
    ascii_data: 736,
    ..V3_14
};

impl Layout {
    /// Takes a row from 3.13 on, and reads each offset from the list. None if one is too large to be one.
    pub fn looked_up(mut self, read: impl Fn(u64) -> Option<u64>) -> Option<Layout> {
        for field in [
            &mut self.first_interpreter,
            &mut self.next_interpreter,
            &mut self.first_thread,
            &mut self.next_thread,
            &mut self.thread_id,
            &mut self.current_frame,
            &mut self.previous,
            &mut self.code,
            &mut self.instruction,
            &mut self.owner,
            &mut self.file,
            &mut self.name,
            &mut self.line_table,
            &mut self.first_line,
            &mut self.bytecode,
            &mut self.copy_index,
            &mut self.copies,
            &mut self.object_type,
            &mut self.type_name,
            &mut self.bytes_size,
            &mut self.bytes_data,
            &mut self.text_state,
            &mut self.text_length,
            &mut self.ascii_data,
        ] {
            if *field != ABSENT {
                *field = read(*field).filter(|&offset| offset < 1 << 20)?;
            }
        }
        Some(self)
    }

    pub fn has_bytecode_for_each_thread(&self) -> bool {
        self.copies != ABSENT
    }
}
