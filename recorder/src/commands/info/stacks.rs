//! How the stacks ended and how their frames were found, with remedies.

use std::io;

use unspool_core::events::{FoundBy, StackEnd};
use unspool_core::views::{Health, grouped};

use crate::commands::report::text::{Text, counted, percent};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    /// Only what affects a hundredth of the samples, or else the worst.
    Brief,
    Full,
}

pub fn print(text: &mut Text, health: &Health, detail: Detail) -> io::Result<()> {
    if health.ends.is_empty() {
        return Ok(());
    }
    text.heading("Stacks", "")?;
    let Health { samples, complete, .. } = *health;
    let steps: Vec<_> =
        health.methods.iter().map(|m| format!("{} {}", grouped(m.steps), m.method.name())).collect();
    if samples > 0 {
        let share = percent(complete, samples);
        text.paragraph(
            2,
            &format!(
                "{share} are complete ({} of {}). Frames found by: {}.",
                grouped(complete),
                grouped(samples),
                steps.join(", ")
            ),
        )?;
    }
    let matters =
        |rank: usize, count: u64| detail == Detail::Full || rank == 0 || count >= samples.div_ceil(100);
    let places = if detail == Detail::Full { 3 } else { 1 };

    let is_listed = |end| {
        end != StackEnd::Root && (end != StackEnd::NoUserStack || detail == Detail::Full || samples == 0)
    };
    let endings = health.ends.iter().filter(|ending| is_listed(ending.end));
    for (_, ending) in endings.enumerate().filter(|(rank, ending)| matters(*rank, ending.samples)) {
        let (name, count) = (ending.end.name(), counted(ending.samples, "sample"));
        if ending.end == StackEnd::NoUserStack {
            text.paragraph(2, &format!("{name}: {count} more. {}", ending.meaning))?;
            continue;
        }
        let worst = ending
            .places
            .iter()
            .take(places)
            .map(|place| format!("{} ({})", place.label, grouped(place.samples)));
        text.paragraph(
            2,
            &format!(
                "{name}: {} ({count}), ending at {}.",
                percent(ending.samples, samples),
                worst.collect::<Vec<_>>().join(", ")
            ),
        )?;
        text.paragraph(4, &format!("{} {}", ending.meaning, ending.remedy))?;
    }

    for method in [FoundBy::Guess, FoundBy::FramePointer] {
        let fallbacks: Vec<_> =
            health.fallbacks.iter().filter(|fallback| fallback.method == method).take(places).collect();
        if let Some(first) =
            fallbacks.first().filter(|first| matters(usize::from(method != FoundBy::Guess), first.samples))
        {
            let worst: Vec<_> = fallbacks
                .iter()
                .map(|place| format!("{} ({})", place.label, counted(place.samples, "sample")))
                .collect();
            text.paragraph(2, &format!("{}: mostly to leave {}.", method.name(), worst.join(", ")))?;
            text.paragraph(4, first.remedy)?;
        }
    }
    Ok(())
}
