use super::*;
use crate::events::{CpuUsage, Schedule, StackEnd};
use crate::profile::{Loss, Profile, RunId, Switch, ThreadId, merge};

fn warnings(profile: Profile, measure: Option<&str>) -> Vec<String> {
    let query = Query { measure: measure.map(Into::into), ..Query::default() };
    Analysis::new(profile, None).warnings(&query).into_iter().map(|warning| warning.text).collect()
}

#[test]
fn cut_stacks_count_from_a_hundredth_and_stitched_ones_never() {
    assert_eq!(warnings(profile("main 99, a 1 copy-exhausted"), None), ["1.0% of stacks are cut short."]);
    assert_eq!(warnings(profile("main 100, a 1 copy-exhausted, main;b 50 stitched"), None), [""; 0]);
}

#[test]
fn cut_waits_count_by_their_length() {
    let text = format!("main 500, {} nap 800 waiting missing-register", "main;poll 1 waiting,".repeat(200));
    for measure in [None, Some("waiting"), Some("wall")] {
        assert_eq!(
            warnings(profile(&text), measure),
            ["Stacks are cut short for 80.0% of the waiting time."]
        );
    }
    assert_eq!(warnings(profile(&text), Some("cpu")), [""; 0]);
}

#[test]
fn a_crash_losses_and_missing_binaries_are_warned_of() {
    let mut profile = profile("main 50");
    profile.runs[0].totals.exit_status = Some(143);
    assert_eq!(warnings(profile.clone(), None), [""; 0]);
    profile.runs[0].totals.exit_status = Some(139);
    profile.losses.push(Loss { time: 0, samples: 7, run: Some(RunId(0)) });
    (profile.modules[0].binary, profile.modules[0].has_unwind_info) = (None, false);
    assert_eq!(
        warnings(profile, None),
        [
            "The program failed with exit status 139 (SIGSEGV), so part of its work may be missing.",
            "Missing 1 binary: app. Supply that very build: pass --binaries PATH.",
            "7 samples were lost."
        ]
    );
}

#[test]
fn a_part_of_a_run_says_what_the_whole_lacked() {
    let mut profile = profile("main 300, main 100 thread=2");
    profile.runs[0].run.metrics = profile.metrics[..1].to_vec();
    profile.runs[0].run.frequency = 1000;
    profile.runs[0].totals.cpu = Some(CpuUsage { user_ns: 900 * MS, system_ns: 0 });
    let part = narrow_noting_gaps(profile, &Query { threads: vec!["2.0".into()], ..Query::default() });
    let [warning] = &warnings(part, None)[..] else { panic!() };
    assert!(warning.starts_with("In the whole run, samples cover 400 ms of the 900 ms"), "{warning}");
}

#[test]
fn wall_time_says_which_waits_it_lacks() {
    let mut watched = profile("main 5, main;nap 5 waiting, - 10 waiting");
    watched.runs[0].run.off_cpu = true;
    let switch = |time, to| Switch { time: time * MS, thread: ThreadId(0), to };
    watched.switches = vec![switch(20, Schedule::Preempted), switch(50, Schedule::Running)];
    let both = merge([("old".into(), watched), ("plain".into(), profile("main 5"))]);
    let found = warnings(both, Some("wall"));
    let expected = [
        "not recorded in plain",
        "leaves out 30 ms that threads waited for a CPU",
        "10 ms of waits have no stack",
    ];
    assert!(
        found.len() == 3 && found.iter().zip(expected).all(|(text, part)| text.contains(part)),
        "{found:?}"
    );
}

#[test]
fn the_share_of_complete_stacks_goes_by_time_where_waits_count() {
    let analysis = analysis("main 200, nap 800 waiting copy-exhausted");
    let complete = |measure: &str| {
        let query = Query { measure: Some(measure.into()), ..Query::default() };
        analysis.health(&HealthRequest { query }).part(StackEnd::Root)
    };
    assert_eq!((complete("cpu"), complete("wall")), ((200, 200), (200 * MS, 1000 * MS)));
}
