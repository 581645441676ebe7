//! Uses more than one core where there are threads, and one where there are none, as in WASM.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;
use std::thread;

/// Each worker holds a module's debug information, so more of them cost memory.
const MAX_WORKERS: usize = 4;
/// Decoding a block takes about twice as long as unwinding it.
const PRODUCERS: usize = 2;

fn workers() -> usize {
    thread::available_parallelism().map_or(1, |count| count.get().min(MAX_WORKERS))
}

/// Gives `consume` each item's result in order, while other threads work ahead.
pub(super) fn pipeline<Item: Sync, Made: Send, Error>(
    items: &[Item],
    produce: impl Fn(&Item) -> Made + Sync,
    mut consume: impl FnMut(&Item, Made) -> Result<(), Error>,
) -> Result<(), Error> {
    if workers() == 1 {
        return items.iter().try_for_each(|item| consume(item, produce(item)));
    }
    thread::scope(|scope| {
        let start = |first: usize| {
            let (produce, (sender, receiver)) = (&produce, mpsc::sync_channel(0));
            let mut turns = items.iter().skip(first).step_by(PRODUCERS);
            scope.spawn(move || turns.try_for_each(|item| sender.send(produce(item))));
            receiver
        };
        let receivers: [_; PRODUCERS] = std::array::from_fn(start);
        let results = receivers.iter().cycle().map_while(|receiver| receiver.recv().ok());
        items.iter().zip(results).try_for_each(|(item, made)| consume(item, made))
    })
}

/// Each item's result, in order. `progress` is told the share that is done.
pub(super) fn map<Item: Sync, Made: Send>(
    items: &[Item],
    produce: impl Fn(&Item) -> Made + Sync,
    progress: &mut dyn FnMut(f64),
) -> Vec<Made> {
    let next = AtomicUsize::new(0);
    let work = |progress: &mut dyn FnMut(f64)| {
        let indexes = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        let taken = indexes.map_while(|index| Some((index, items.get(index)?)));
        let made = taken.map(|(index, item)| {
            progress(index as f64 / items.len() as f64);
            (index, produce(item))
        });
        made.collect::<Vec<_>>()
    };
    let mut made = thread::scope(|scope| {
        let helpers: Vec<_> = (1..workers()).map(|_| scope.spawn(|| work(&mut |_| {}))).collect();
        let mut made = work(progress);
        for helper in helpers {
            made.extend(helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        made
    });
    made.sort_unstable_by_key(|(index, _)| *index);
    made.into_iter().map(|(_, made)| made).collect()
}
