//! How the stacks ended and how their frames were found, with remedies.

use std::io;

use unspool_core::analysis::{Health, distorts, grouped};
use unspool_core::events::{FoundBy, StackEnd};

use crate::terminal::phrases::{counted, percent};
use crate::terminal::text::Text;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    /// Remedies only for what affects a hundredth of the samples.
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
    let share = |end| {
        let (part, all) = health.part(end);
        percent(part, all) + if health.times.is_empty() { "" } else { " by time" }
    };
    if samples > 0 {
        let mut line = format!(
            "{} are complete ({} of {}).",
            share(StackEnd::Root),
            grouped(complete),
            grouped(samples)
        );
        if !steps.is_empty() {
            line += &format!(" Frames found by: {}.", steps.join(", "));
        }
        text.paragraph(2, &line)?;
    }
    let places = if detail == Detail::Full { 3 } else { 1 };
    let matters = |count: u64| detail == Detail::Full || distorts(count, samples);
    let mut rare = Vec::new();

    for ending in health.ends.iter().filter(|ending| ending.end != StackEnd::Root) {
        let (name, count) = (ending.end.name(), counted(ending.samples, "sample"));
        let worst = listed(ending.places.iter().take(places).map(|place| (&place.label, place.samples)));
        let (part, all) = health.part(ending.end);
        if ending.end == StackEnd::NoUserStack {
            if matters(ending.samples) {
                text.paragraph(2, &format!("{name}: {count}, counted apart. {}", ending.meaning))?;
            }
        } else if matters(ending.samples) || distorts(part, all) {
            text.paragraph(2, &format!("{name}: {} ({count}), ending at {worst}.", share(ending.end)))?;
            text.paragraph(4, &format!("{} {}", ending.meaning, ending.remedy))?;
        } else {
            rare.push(format!("{name} at {worst}"));
        }
    }

    for method in [FoundBy::Guess, FoundBy::FramePointer] {
        let fallbacks = health.fallbacks.iter().filter(|fallback| fallback.method == method);
        let Some(first) = fallbacks.clone().next() else { continue };
        let worst = listed(fallbacks.take(places).map(|place| (&place.label, place.samples)));
        if matters(first.samples) {
            text.paragraph(2, &format!("{}: used most for the caller of {worst}.", method.name()))?;
            text.paragraph(4, first.remedy)?;
        } else {
            rare.push(format!("{} at {worst}", method.name()));
        }
    }
    if !rare.is_empty() {
        text.paragraph(2, &format!("Under 1% each: {}. `recorder info` has the remedies.", rare.join("; ")))?;
    }
    Ok(())
}

fn listed<'a>(places: impl Iterator<Item = (&'a String, u64)>) -> String {
    places.map(|(label, samples)| format!("{label} ({})", grouped(samples))).collect::<Vec<_>>().join(", ")
}
