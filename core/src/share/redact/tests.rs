use super::*;
use crate::analysis::{Analysis, ChangesRequest, Column, Comparison, Query};
use crate::events::{FindingKind, ModuleId};
use crate::export::Format;
use crate::profile::{FileId, FunctionId, merge};
use crate::share::tests::{exported, folded, furnished};

fn redacted(profile: Profile) -> Profile {
    let mut profiles = [profile];
    redact(&mut profiles);
    let [profile] = profiles;
    profile
}

#[test]
fn no_field_keeps_text_that_is_not_the_name_of_a_function_a_program_or_a_file() {
    let mut profile = furnished();
    let RunInfo { label, run, findings, .. } = &mut profile.runs[0];
    *label = "ada/monday".into();
    run.command = vec!["/home/ada/app".into(), "--password=ada".into()];
    (run.host, run.kernel_release, run.sampler) = ("ada-laptop".into(), "6.1-ada".into(), "ada".into());
    run.metrics[0].event = "cpu-clock/name=ada/".into();
    profile.metrics = run.metrics.clone();
    assert_eq!(findings[0].programs, ["adas-daemon"]);
    let info = &mut profile.modules[0];
    (info.module.kind, info.module.path) = (ModuleKind::File, "/home/ada/app".into());
    (info.binary, info.debug_file) = (Some("/ada/app-for-ada".into()), Some("/ada/ada.debug".into()));
    info.wrong_builds.push("/ada/app".into());
    (profile.processes[0].name, profile.threads[0].name) = ("app: ada".into(), "client ada".into());
    profile.files[2].path = r"C:\ada\mod.rs".into();
    let signature = Some("parse((lambda at ada/a.cpp:1:2))".into());
    profile.functions[1].name = FunctionName::Known { name: "parse".into(), signature };
    profile.warnings = vec!["ada: The recording is cut short: so it is.".into(), "ada".into()];

    let profile = redacted(profile);
    assert!(!format!("{profile:?}").contains("ada"), "{profile:?}");
    let RunInfo { label, run, findings, .. } = &profile.runs[0];
    assert_eq!([label, &run.command[0], &run.metrics[0].event], ["monday", "app", "event 1"]);
    assert_eq!((findings[0].kind, findings[0].count), (FindingKind::LeftRunning, 1));
    assert_eq!([&profile.processes[0].name, &profile.threads[0].name], ["app", "thread 1"]);
    assert_eq!(
        Vec::from_iter(profile.files.iter().map(|it| &it.path))[..3],
        ["mod.rs", "2/mod.rs", "3/mod.rs"]
    );
    assert_eq!(profile[ModuleId(0)].module.path, "app");
    assert_eq!(profile[FunctionId(2)].own, Some(false));
    assert!(profile.warnings.len() == 2 && profile.warnings[0].contains("cut short"));
}

#[test]
fn a_binary_from_windows_loses_its_folders_too() {
    let mut profile = furnished();
    profile.modules[0].module.path = r"C:\Users\ada\app.exe".into();
    assert_eq!(redacted(profile)[ModuleId(0)].module.path, "app.exe");
}

#[test]
fn what_differed_still_differs() {
    let run = || folded("f (a/x.py:3) 1\nf (b/x.py:3) 2\nsh -c a 4\nsh -c b 8");
    let profile = redacted(merge([("east/run".into(), run()), ("west/run".into(), run())]));
    let of_run = |run| format!("{run};f (x.py:3) 1\n{run};f (x.py:3) #2 2\n{run};sh … 4\n{run};sh … #2 8\n");
    assert_eq!(exported(&profile, Format::Folded), of_run("run") + &of_run("run (2)"));
}

#[test]
fn two_builds_that_are_redacted_together_show_no_false_change() {
    let build = |root: &str, order: [(&str, u64); 2]| {
        let mut profile = folded(&format!("a {}\nb {}", order[0].1, order[1].1));
        for (id, (folder, _)) in order.into_iter().enumerate() {
            profile.files.push(SourceFile { path: format!("/{root}/{folder}/util.c"), md5: None });
            profile.functions[id].name = FunctionName::Known { name: "parse".into(), signature: None };
            profile.functions[id].file = Some(FileId(id as u32));
        }
        profile
    };
    let mut profiles = [build("new", [("x", 900), ("y", 100)]), build("old", [("y", 100), ("x", 900)])];
    redact(&mut profiles);
    let [after, before] = profiles;
    let (query, search, compare) = (Query::default(), Default::default(), Comparison::Absolute);
    let request = ChangesRequest { query, search, compare, sort: Column::Own, first: 0, count: 9 };
    let rows = Analysis::new(after, Some(before)).changes(&request).rows;
    let mut costs = Vec::from_iter(rows.iter().map(|row| (row.before.own, row.after.own)));
    costs.sort_unstable();
    assert_eq!(costs, [(100, 100), (900, 900)]);
}

#[test]
fn runs_that_go_by_their_host_lose_its_name_and_stay_apart() {
    let mut profile = furnished();
    let hosts_and_labels = [
        ("ada", "ada"),
        ("ada", "ada (2)"),
        ("web-1.example.com", "fleet/web-1"),
        ("db.example.com", "monday_DB.example"),
        ("vm", "jvm"),
    ];
    profile.runs = Vec::from_iter(hosts_and_labels.map(|(host, label)| {
        let mut info = profile.runs[0].clone();
        (info.run.host, info.label) = (host.into(), label.into());
        info
    }));
    let labels = Vec::from_iter(redacted(profile).runs.into_iter().map(|info| info.label));
    assert_eq!(labels, ["host 1", "host 1 (2)", "host 2", "host 3", "jvm"]);
}
