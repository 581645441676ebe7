//! Where a module's FDEs start, sorted for lookups that rarely wait for memory.

use crate::address::ElfAddr;

/// About so many entries share a bucket, which is then a cache line or two.
const BUCKET_SIZE: u64 = 4;

/// Each entry has a `T` beside its start.
pub struct Starts<T> {
    entries: Vec<(ElfAddr, T)>,
    /// For each `1 << bucket_bits` bytes from the first entry on, how many start below them.
    /// A binary search of all entries would wait for memory at most of its steps.
    buckets: Vec<u32>,
    bucket_bits: u32,
}

impl<T> Starts<T> {
    /// None without entries. Those of one start stay in their order.
    pub fn new(mut entries: Vec<(ElfAddr, T)>) -> Option<Starts<T>> {
        entries.sort_by_key(|entry| entry.0);
        let lowest = entries.first()?.0.0;
        let extent = entries.last()?.0.0 - lowest;
        let bucket_bits = (extent / entries.len() as u64).saturating_mul(BUCKET_SIZE).max(1).ilog2();
        let mut buckets = vec![0; (extent >> bucket_bits) as usize + 2];
        entries.iter().for_each(|entry| buckets[((entry.0.0 - lowest) >> bucket_bits) as usize + 1] += 1);
        (1..buckets.len()).for_each(|bucket| buckets[bucket] += buckets[bucket - 1]);
        Some(Starts { entries, buckets, bucket_bits })
    }

    pub fn all(&self) -> &[(ElfAddr, T)] {
        &self.entries
    }

    /// The entries that start at or below `address`.
    #[inline]
    pub fn up_to(&self, address: ElfAddr) -> &[(ElfAddr, T)] {
        let Some(offset) = address.0.checked_sub(self.entries[0].0.0) else { return &[] };
        let bucket = (offset >> self.bucket_bits).min(self.buckets.len() as u64 - 2) as usize;
        let [first, end] = [bucket, bucket + 1].map(|bucket| self.buckets[bucket] as usize);
        &self.entries[..first + self.entries[first..end].partition_point(|entry| entry.0 <= address)]
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), ..Config::default() })]

        #[test]
        fn buckets_find_what_a_scan_finds(
            addresses in prop::collection::vec(prop_oneof![0..64u64, 0..4096u64, any::<u64>()], 1..40),
        ) {
            let starts = Starts::new(addresses.iter().map(|&start| (ElfAddr(start), ())).collect()).unwrap();
            let near = addresses.iter().flat_map(|start| (-1..=1).map(|step| start.wrapping_add_signed(step)));
            for address in near.chain([0, u64::MAX]) {
                let below = addresses.iter().filter(|&&start| start <= address).count();
                prop_assert_eq!(starts.up_to(ElfAddr(address)), &starts.all()[..below]);
            }
        }
    }
}
