// Collections, formatting and trait objects.
use std::collections::{BTreeMap, HashMap};
use std::fmt::Debug;

fn main() {
    let mut rows: Vec<u32> = (0..120u32).map(|i| i.wrapping_mul(2_654_435_761) % 97).collect();
    rows.sort();
    let ordered: BTreeMap<_, _> = rows.iter().map(|row| (format!("{row:x}"), f64::from(*row) / 3.0)).collect();
    let hashed: HashMap<_, _> = ordered.iter().take(30).collect();
    let things: [&dyn Debug; 2] = [&hashed, &rows];
    assert!(std::hint::black_box(format!("{things:?}")).len() > 500);
}
