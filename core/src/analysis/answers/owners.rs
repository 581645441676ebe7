//! Where the idea of the user's code may be wrong, and the rules that would change it.

use std::cmp::Reverse;

use super::analysis::Analysis;
use crate::analysis::diagnosis::Audience;
use crate::analysis::query::{Func, FunctionRef, OwnRule, OwnScope, Query, ROOT, library_of_name, scopes_of};
use crate::events::{ModuleKind, is_library_name};
use crate::profile::{FunctionId, STAND_IN_MODULE};

/// A crate that is in so many of the samples is worth a question.
const NOTABLE_SHARE: f64 = 0.05;
const NAMED: usize = 3;

impl Analysis {
    /// With only the user's code shown, a sentence for each guess that hides much of the profile.
    pub fn doubts_about_own_code(&self, query: &Query) -> Vec<String> {
        if !query.own_code {
            return Vec::new();
        }
        let how = |name: &str| match self.audience {
            Audience::Terminal => format!("pass --own {name}"),
            Audience::Page => "say so in the menu of one of its functions".into(),
        };
        let (shown, count) = (self.main.weighed(query), self.catalog.len());
        let (total, foreign) =
            (shown.total(ROOT).weight, shown.functions(count)[Func::OTHER_CODE.index()].total);
        let whole = self.main.weighed(&Query { own_code: false, ..query.clone() });
        let tallies = whole.functions(count);
        let profile = self.profile();
        let mut others = Vec::from_iter(profile.functions.iter().zip(self.main.functions()));
        others.retain(|(function, id)| {
            let module = &profile[function.module].module;
            !self.catalog[**id].own
                && matches!(module.kind, ModuleKind::File | ModuleKind::Symbolic)
                && module.base_name() != STAND_IN_MODULE
        });
        others.retain(|(_, id)| tallies[id.index()].total.samples > 0);
        others.sort_by_key(|(_, id)| Reverse(tallies[id.index()].total.weight));

        let mut sentences = Vec::new();
        // The outermost functions are the heaviest, and a program's are among them.
        let modules =
            others.iter().map(|(_, id)| &self.catalog[**id]).filter(|it| !self.catalog[it.library].own);
        let mut modules = modules.map(|entry| entry.module.as_str());
        let is_mostly_foreign = foreign.weight > self.weight_with_code(query) / 2;
        if is_mostly_foreign && profile.has_interpreted_frames() {
            let how = how("'*/site-packages/NAME/*'");
            sentences.push(format!(
                "Most samples have no code of yours. If an installed package is yours, {how}."
            ));
        } else if is_mostly_foreign
            && let Some(module) =
                modules.clone().find(|name| !is_library_name(name)).or_else(|| modules.next())
        {
            sentences
                .push(format!("Most samples have no code of yours. If {module} is yours, {}.", how(module)));
        }
        let mut crates = Vec::new();
        for (function, &id) in others {
            let entry = &self.catalog[id];
            let is_guess = self.catalog[entry.library].own && !profile[function.module].has_lines;
            let is_notable = tallies[id.index()].total.weight as f64 >= NOTABLE_SHARE * total as f64;
            if is_guess && is_notable && crates.len() < NAMED {
                crates.extend(library_of_name(&entry.name).filter(|name| !crates.contains(name)));
            }
        }
        if let Some(first) = crates.first() {
            sentences.push(format!(
                "Without line tables, names decide which code is yours. These count as libraries: {}. If one is \
                 yours, {}.",
                crates.join(", "),
                how(first)
            ));
        }
        sentences
    }

    /// What the query's samples weigh, without the time of which nothing tells whose code it was.
    pub fn weight_with_code(&self, query: &Query) -> u64 {
        let weighed = self.main.weighed(query);
        let tallies = self.catalog.all().zip(weighed.functions(self.catalog.len()));
        let stand_ins =
            tallies.filter(|(id, _)| *id == Func::NO_FRAMES || self.catalog[*id].module == STAND_IN_MODULE);
        stand_ins.fold(weighed.total(ROOT).weight, |rest, (_, tally)| rest.saturating_sub(tally.own.weight))
    }

    /// From the narrowest to the widest.
    pub fn ownership_choices(&self, reference: &FunctionRef) -> Vec<OwnRule> {
        let Some(&function) = self.catalog.resolve(reference).first() else { return Vec::new() };
        let entry = &self.catalog[function];
        let in_profile = [&self.main].into_iter().chain(&self.baseline).find_map(|side| {
            let index = side.functions().iter().position(|&other| other == function)?;
            Some(scopes_of(&side.profile, FunctionId(index as u32)))
        });
        // A collapsed library is no function of either profile.
        let scopes = in_profile.unwrap_or_else(|| vec![(OwnScope::Module, entry.module.clone())]);
        let rules =
            scopes.into_iter().map(|(scope, name)| OwnRule { own: !entry.own, scope: Some(scope), name });
        rules.filter(|_| !entry.module.is_empty()).collect()
    }
}
