//! Finds the threads that `--host`, `--run`, `--cgroup`, `--process` and `--thread` mean.

use anyhow::{Result, bail};
use unspool_core::analysis;
use unspool_core::profile::{Profile, RunId, Thread, ThreadId};

use super::Input;

/// What a thread is known as at one level: a name, and a number if it has one.
type Known<'a> = (&'a str, Option<u32>);
type Identify = for<'a> fn(&'a Profile, &'a Thread) -> Known<'a>;

const LISTED: usize = 8;
const HOST: &str = "host";
const CGROUP: &str = "cgroup";

/// None if all of them. The levels narrow one another, and the values for one level add up.
pub fn choose(input: &Input, profile: &Profile) -> Result<Option<Vec<ThreadId>>> {
    let levels: [(&str, &[String], Identify); 5] = [
        (HOST, &input.host, |profile, thread| (&profile[profile[thread.process].run].run.host, None)),
        ("run", &input.run, |profile, thread| (&profile[profile[thread.process].run].label, None)),
        (CGROUP, &input.cgroup, |profile, thread| {
            (profile[thread.process].cgroup.as_deref().unwrap_or_default(), None)
        }),
        ("process", &input.process, |profile, thread| {
            (&profile[thread.process].name, Some(profile[thread.process].pid))
        }),
        ("thread", &input.thread, |_, thread| (&thread.name, Some(thread.tid))),
    ];
    let mut chosen = None;
    for (level, patterns, identify) in levels.into_iter().filter(|(_, patterns, _)| !patterns.is_empty()) {
        let candidates: Vec<ThreadId> = chosen.unwrap_or_else(|| busiest_first(profile));
        let known: Vec<_> = candidates.iter().map(|&id| identify(profile, &profile[id])).collect();
        let mut kept = vec![false; known.len()];
        for pattern in patterns {
            let found = match level {
                HOST if known.iter().all(|(host, _)| host.is_empty()) => {
                    bail!("it names no host; choose among its runs with --run")
                }
                HOST => Vec::from_iter((0..known.len()).filter(|&index| is_host(pattern, known[index].0))),
                CGROUP => find_cgroup(pattern, &known)?,
                _ => find(pattern, &known),
            };
            if found.is_empty() {
                bail!("no {level} matches `{pattern}`; {}", alternatives(&known));
            }
            found.into_iter().for_each(|index| kept[index] = true);
        }
        chosen = Some(candidates.into_iter().zip(kept).filter_map(|(id, kept)| kept.then_some(id)).collect());
    }
    Ok(chosen)
}

/// The indexes of the runs that `--host` and `--run` leave.
pub fn choose_runs(input: &Input, profile: &Profile) -> Vec<usize> {
    let known: Vec<Known> = profile.runs.iter().map(|info| (info.label.as_str(), None)).collect();
    let mut runs: Vec<usize> = match input.run[..] {
        [] => (0..known.len()).collect(),
        _ => input.run.iter().flat_map(|pattern| find(pattern, &known)).collect(),
    };
    runs.retain(|&run| {
        input.host.is_empty() || input.host.iter().any(|it| is_host(it, &profile.runs[run].run.host))
    });
    runs
}

pub fn keys_of_run(profile: &Profile, run: RunId) -> Vec<String> {
    let (keys, threads) = (analysis::ThreadKeys::new(profile), (0..).map(ThreadId).zip(&profile.threads));
    threads.filter(|(_, thread)| profile[thread.process].run == run).map(|(id, _)| keys.of(id)).collect()
}

fn find(pattern: &str, known: &[Known]) -> Vec<usize> {
    let indexes = |test: &dyn Fn(&Known) -> bool| -> Vec<usize> {
        (0..known.len()).filter(|&index| test(&known[index])).collect()
    };
    let numbers: Result<Vec<u32>, _> = pattern.split(',').map(str::parse).collect();
    if let Ok(numbers) = numbers {
        return indexes(&|&(name, id)| name == pattern || id.is_some_and(|id| numbers.contains(&id)));
    }
    // The kernel keeps only the first 15 bytes of a name.
    let cut = pattern.get(..15).map(|cut| indexes(&|&(name, _)| name == cut || name == pattern));
    cut.filter(|found| !found.is_empty())
        .unwrap_or_else(|| analysis::matching(pattern, known.iter().map(|&(name, _)| name)))
}

/// `web1` is not `web10`.
fn is_host(wanted: &str, host: &str) -> bool {
    host.strip_prefix(wanted).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

/// A whole name in a path is meant, if there is one: `web` is not `web-old` too. A container's id may be cut short.
fn find_cgroup(pattern: &str, known: &[Known]) -> Result<Vec<usize>> {
    if known.iter().all(|(path, _)| path.is_empty()) {
        bail!("it does not know the cgroups of its processes; record with -a");
    }
    let name = pattern.trim_end_matches('/');
    let tests: [&dyn Fn(&str) -> bool; 3] = [
        &|path| {
            if pattern.starts_with('/') {
                path.starts_with(&format!("{name}/"))
            } else {
                path.contains(&format!("/{name}/"))
            }
        },
        &|path| path.contains(&format!("/{name}.service/")) || path.contains(&format!("/{name}@")),
        &|path| !pattern.starts_with('/') && path.contains(name),
    ];
    let passing = |test: &dyn Fn(&str) -> bool| {
        Vec::from_iter((0..known.len()).filter(|&index| test(&format!("{}/", known[index].0))))
    };
    Ok(tests.into_iter().map(passing).find(|found| !found.is_empty()).unwrap_or_default())
}

fn alternatives(known: &[Known]) -> String {
    let mut distinct = Vec::new();
    for entry in known.iter().filter(|(name, id)| !name.is_empty() || id.is_some()) {
        if distinct.len() <= LISTED && !distinct.contains(entry) {
            distinct.push(*entry);
        }
    }
    let describe = |(name, id): &Known| id.map_or(name.to_string(), |id| format!("{name} ({id})"));
    let listed = distinct.iter().take(LISTED).map(describe).collect::<Vec<_>>().join(", ");
    match distinct.len() {
        0 => "it has none to choose from".into(),
        1..=LISTED => format!("it has {listed}"),
        _ => format!("the busiest are {listed}"),
    }
}

fn busiest_first(profile: &Profile) -> Vec<ThreadId> {
    let mut samples = vec![0_u64; profile.threads.len()];
    profile.samples.iter().for_each(|sample| samples[sample.thread.0 as usize] += 1);
    let mut threads: Vec<ThreadId> = (0..samples.len() as u32).map(ThreadId).collect();
    threads.sort_by_key(|id| std::cmp::Reverse(samples[id.0 as usize]));
    threads
}
