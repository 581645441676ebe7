//! Writes through a bad pointer in a thread, or with an argument recurses until the runtime aborts.

use std::hint::black_box;

#[inline(never)]
fn store(addresses: &[usize]) {
    addresses.iter().for_each(|&address| unsafe { (address as *mut u64).write_volatile(1) });
}

#[inline(never)]
fn descend(depth: u64) -> u64 {
    let room = black_box([depth; 512]);
    if black_box(true) { descend(depth + 1) + black_box(room)[0] } else { 0 }
}

fn main() {
    if std::env::args().len() > 1 {
        black_box(descend(0));
    }
    let work = || {
        std::thread::sleep(std::time::Duration::from_millis(200));
        store(black_box(&[8]));
    };
    std::thread::spawn(work).join().unwrap();
}
