//! Lowers the rate while the threads behind fall short of it, so that no stretch of time is lost whole.
//!
//! The kernel cannot change the rate of events that threads have inherited. So of each group of samples in a row,
//! one is kept and weighs for all. Chance picks it, or it could fall in step with a periodic program.

use crate::capture::clock::MILLISECOND;

/// The rate halves as the bytes that wait pass this, and again with each further step.
const FIRST_HALVING: usize = 32 << 20;
const STEP: usize = 12 << 20;
/// So much may come in one drain without meaning that anything waits.
const ONE_DRAIN: usize = 48 << 20;
/// It doubles again once no more than this has waited for a while.
const CALM_BYTES: usize = 8 << 20;
const CALM_TIME: u64 = 250 * MILLISECOND;
const MOST_HALVINGS: u32 = 8;

pub struct Thinning {
    halvings: u32,
    /// What the batch still held as this drain began.
    left_over: usize,
    /// How many steps the waiting bytes had passed when last seen.
    steps: u32,
    calm_since: u64,
    group: Group,
    random: fastrand::Rng,
    passed_over: u64,
}

#[derive(Default)]
struct Group {
    size: u64,
    chosen: u64,
    seen: u64,
}

impl Thinning {
    pub fn new(seed: u64) -> Thinning {
        let random = fastrand::Rng::with_seed(seed);
        Thinning {
            halvings: 0,
            left_over: 0,
            steps: 0,
            calm_since: 0,
            group: Group::default(),
            random,
            passed_over: 0,
        }
    }

    pub fn begin_drain(&mut self, batch_bytes: usize) {
        self.left_over = batch_bytes;
    }

    /// For how many samples the one of this `time` is to stand. None if it is passed over.
    pub fn next(&mut self, time: u64, batch_bytes: usize) -> Option<u64> {
        if self.group.seen == self.group.size {
            self.adapt(time, self.left_over.max(batch_bytes.saturating_sub(ONE_DRAIN)));
            let size = 1 << self.halvings;
            self.group = Group { size, chosen: self.random.u64(1..=size), seen: 0 };
        }
        self.group.seen += 1;
        let is_chosen = self.group.seen == self.group.chosen;
        self.passed_over += u64::from(!is_chosen);
        is_chosen.then_some(self.group.size)
    }

    pub fn passed_over(&self) -> u64 {
        self.passed_over
    }

    fn adapt(&mut self, time: u64, waiting_bytes: usize) {
        let steps = waiting_bytes.checked_sub(FIRST_HALVING).map_or(0, |beyond| 1 + beyond / STEP) as u32;
        let new_steps = steps.saturating_sub(std::mem::replace(&mut self.steps, steps));
        self.halvings = (self.halvings + new_steps).min(MOST_HALVINGS);
        if waiting_bytes > CALM_BYTES {
            self.calm_since = self.calm_since.max(time);
        } else if time > self.calm_since + CALM_TIME {
            (self.halvings, self.calm_since) = (self.halvings.saturating_sub(1), time);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::capture::clock::SECOND;

    const COPY: usize = 64 << 10;

    /// The weights of the samples that come at `rate` for some seconds, to a thread that takes 20,000 a second.
    fn weights(thinning: &mut Thinning, seconds: std::ops::Range<u64>, rate: u64) -> Vec<u64> {
        let (mut waiting, mut busy_until, mut next_drain) = (0, 0, 0);
        let weigh = |time| {
            if time >= next_drain {
                if time >= busy_until {
                    busy_until = time + std::mem::take(&mut waiting) * SECOND / 20_000;
                }
                thinning.begin_drain(waiting as usize * COPY);
                next_drain = time + 5 * MILLISECOND;
            }
            assert!(waiting as usize * COPY < 128 << 20, "a batch is full");
            let weight = thinning.next(time, waiting as usize * COPY);
            waiting += u64::from(weight.is_some());
            weight.unwrap_or(0)
        };
        (seconds.start * rate..seconds.end * rate).map(|number| number * SECOND / rate).map(weigh).collect()
    }

    #[test]
    fn one_large_drain_is_no_overload() {
        let mut thinning = Thinning::new(1);
        assert!((0..1000).all(|number| thinning.next(number as u64, number * COPY) == Some(1)));
    }

    #[test]
    fn an_overload_thins_every_moment_and_every_phase_alike_until_it_ends() {
        let mut thinning = Thinning::new(1);
        assert!(weights(&mut thinning, 0..1, 15_000).iter().all(|&weight| weight == 1));
        assert_eq!(thinning.passed_over(), 0);

        let busy = weights(&mut thinning, 1..6, 128_000);
        let passed_over = busy.iter().filter(|&&weight| weight == 0).count();
        assert_eq!(thinning.passed_over(), passed_over as u64);
        assert!(busy.len() - passed_over > 5 * 10_000, "{passed_over} were passed over");
        for moment in busy.chunks(1280) {
            assert!(moment.iter().sum::<u64>().abs_diff(1280) <= 256);
        }
        let of_one_phase: u64 = busy.iter().step_by(8).sum();
        assert!(of_one_phase.abs_diff(80_000) < 4000, "{of_one_phase}");

        assert!(weights(&mut thinning, 6..9, 15_000)[30_000..].iter().all(|&weight| weight == 1));
    }
}
