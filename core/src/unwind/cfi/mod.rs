//! DWARF call frame information: compiling an FDE, and evaluating it in full.

mod compile;
mod evaluate;
mod reads;

pub use compile::{Compiler, Rule, RuleKind, Slots, row_at};
pub use evaluate::{Evaluator, Row};
pub use reads::RuleReads;

/// The most `DW_CFA_remember_state`s that may be open at once.
const MAX_REMEMBERED: usize = 14;
