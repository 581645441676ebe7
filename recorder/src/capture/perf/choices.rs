//! The event, the rate and the size of copies: what the user wants, as far as this machine allows.

use anyhow::{Result, anyhow, bail};

use super::Abilities;
use super::attributes::{CPU_CLOCK, TRIGGERS, Trigger};
use crate::capture::{MOST_STACK_BYTES, Options, permissions, procfs};

pub const DEFAULT_FREQUENCY: u32 = 999;
/// What one thread can copy in a second with time to spare.
const DRAIN_RATE: usize = 2 << 30;

pub fn choose_trigger(name: Option<&str>, abilities: Abilities, cpus: &[u32]) -> Result<Trigger> {
    let Some(name) = name else { return Ok(CPU_CLOCK) };
    let Some(trigger) = Trigger::named(name) else {
        bail!("there is no event {name}; choose from {}", TRIGGERS.map(|trigger| trigger.name).join(", "));
    };
    if trigger.fires_only_in_kernel() && !abilities.kernel {
        bail!("{name} happen in the kernel, which you may not sample; {}", permissions::KERNEL_REMEDY);
    }
    abilities.check(trigger, cpus).map_err(|errno| {
        anyhow!(
            "this machine cannot sample {name} (perf_event_open failed with {errno}); virtual machines \
             often have no hardware counters, and cpu-clock works everywhere"
        )
    })?;
    Ok(trigger)
}

pub fn choose_frequency(options: &Options) -> u32 {
    let wanted = options.frequency.unwrap_or(DEFAULT_FREQUENCY);
    let limit =
        procfs::sysctl("kernel.perf_event_max_sample_rate").and_then(|limit| u32::try_from(limit).ok());
    let frequency = wanted.min(limit.unwrap_or(wanted).max(1));
    if frequency < wanted {
        options.say(&format!("sampling at {frequency} Hz, which is kernel.perf_event_max_sample_rate"));
    }
    frequency
}

/// By default a ring holds eight samples or more, and one thread can drain `samples_a_second`.
pub fn copy_size(wanted: Option<u32>, ring_size: usize, samples_a_second: usize) -> u32 {
    let size = match wanted {
        Some(wanted) => (wanted as usize).min(ring_size / 4),
        None => (ring_size / 8).min((DRAIN_RATE / samples_a_second).max(8 << 10)),
    };
    size.min(MOST_STACK_BYTES as usize) as u32 & !7
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn copies_shrink_with_small_rings_and_high_rates() {
        assert_eq!(copy_size(None, 4 << 20, 2 * 999), MOST_STACK_BYTES);
        assert_eq!(copy_size(None, 128 << 10, 999), 16 << 10);
        assert_eq!(copy_size(None, 4 << 20, 128 * 999), 16792);
        assert_eq!(copy_size(Some(MOST_STACK_BYTES), 4 << 20, 128 * 999), MOST_STACK_BYTES);
        assert_eq!(copy_size(Some(MOST_STACK_BYTES), 64 << 10, 999), 16 << 10);
    }
}
