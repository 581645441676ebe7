//! Finds in one run the threads that play the part of some in another. Ids differ from run to run, so a
//! thread is known by its program, its name, and its place among the threads that share both.

use std::collections::{BTreeMap, BTreeSet};

use crate::profile::{Profile, RunId, ThreadId};

/// The threads of one run, by kind, each kind in the order of their ids.
pub struct Cast<'a>(BTreeMap<Kind<'a>, Vec<ThreadId>>);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Kind<'a> {
    program: &'a str,
    /// None if it only inherited its program's.
    name: Option<&'a str>,
    is_main: bool,
}

/// What a choice of threads means in any run.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role<'a> {
    Program(&'a str),
    /// However many there are, as of a pool.
    All(Kind<'a>),
    One {
        kind: Kind<'a>,
        nth: usize,
        of: usize,
    },
}

impl<'a> Cast<'a> {
    /// By `RunId`.
    pub fn of_each_run(profile: &'a Profile) -> Vec<Cast<'a>> {
        let mut casts: Vec<Cast> = profile.runs.iter().map(|_| Cast(BTreeMap::new())).collect();
        let mut threads: Vec<ThreadId> = (0..profile.threads.len() as u32).map(ThreadId).collect();
        threads.sort_by_key(|&id| (profile[profile[id].process].pid, profile[id].tid));
        for id in threads {
            let (thread, process) = (&profile[id], &profile[profile[id].process]);
            let name = (thread.name != process.name).then_some(thread.name.as_str());
            let kind = Kind { program: &process.name, name, is_main: thread.tid == process.pid };
            let RunId(run) = process.run;
            casts[run as usize].0.entry(kind).or_default().push(id);
        }
        casts
    }

    /// The roles of those of its threads that are chosen.
    pub fn roles(&self, chosen: &BTreeSet<ThreadId>) -> BTreeSet<Role<'a>> {
        let is_whole = |program: &&str| {
            self.of_program(program).count() > 1 && self.of_program(program).all(|id| chosen.contains(&id))
        };
        let whole: BTreeSet<&str> = self.programs().into_iter().filter(is_whole).collect();
        let mut roles: BTreeSet<Role> = whole.iter().copied().map(Role::Program).collect();
        for (&kind, threads) in self.0.iter().filter(|(kind, _)| !whole.contains(kind.program)) {
            let of = threads.len();
            let places: Vec<usize> = (0..of).filter(|&nth| chosen.contains(&threads[nth])).collect();
            if places.len() == of {
                roles.insert(Role::All(kind));
            } else {
                roles.extend(places.into_iter().map(|nth| Role::One { kind, nth, of }));
            }
        }
        roles
    }

    /// Its threads for a role that one of `origin` has. The error completes a sentence about the run.
    pub fn find(&self, role: Role<'a>, origin: &Cast<'a>) -> Result<Vec<ThreadId>, String> {
        let of_kind = |kind: Kind<'a>| {
            let found = self.0.get(&Kind { program: self.name_for(kind.program, origin), ..kind });
            found.ok_or_else(|| format!("has no thread like {}", kind.describe()))
        };
        match role {
            Role::Program(program) => {
                let found: Vec<ThreadId> = self.of_program(self.name_for(program, origin)).collect();
                if found.is_empty() { Err(format!("has no process named {program}")) } else { Ok(found) }
            }
            Role::All(kind) => of_kind(kind).cloned(),
            Role::One { kind, nth, of } => match of_kind(kind)? {
                threads if threads.len() == of => Ok(vec![threads[nth]]),
                threads => Err(format!(
                    "has {} instead of {of} threads like {}, so only all of them can be compared",
                    threads.len(),
                    kind.describe()
                )),
            },
        }
    }

    /// If each run has just one program that the other lacks, it was renamed.
    fn name_for(&self, program: &'a str, origin: &Cast<'a>) -> &'a str {
        let (here, there) = (self.programs(), origin.programs());
        match (&Vec::from_iter(&there - &here)[..], &Vec::from_iter(&here - &there)[..]) {
            (&[old], &[new]) if old == program => new,
            _ => program,
        }
    }

    fn programs(&self) -> BTreeSet<&'a str> {
        self.0.keys().map(|kind| kind.program).collect()
    }

    fn of_program(&self, program: &str) -> impl Iterator<Item = ThreadId> {
        self.0.iter().filter(move |(kind, _)| kind.program == program).flat_map(|(_, ids)| ids).copied()
    }
}

impl Kind<'_> {
    fn describe(self) -> String {
        match self.name {
            Some(name) => format!("{name} of {}", self.program),
            None if self.is_main => format!("the main one of {}", self.program),
            None => format!("the unnamed ones of {}", self.program),
        }
    }
}
