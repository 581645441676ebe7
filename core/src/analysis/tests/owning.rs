//! Which code is the user's.

use super::*;
use crate::profile::{FunctionName, Profile};

/// One stack through the names, in a module at `path` that has no line tables.
fn module_at(path: &str, names: &[&str]) -> Profile {
    let placeholders = Vec::from_iter((0..names.len()).map(|index| format!("f{index}")));
    let mut profile = profile(&format!("{} 1", placeholders.join(";")));
    for (function, &name) in profile.functions.iter_mut().zip(names) {
        let (bare, has_parameters) = name.strip_suffix("()").map_or((name, false), |bare| (bare, true));
        function.name =
            FunctionName::Known { name: bare.into(), signature: has_parameters.then(|| name.into()) };
    }
    profile.modules[0].module.path = path.into();
    profile
}

/// Rules are written as `+pattern` and `-pattern`.
fn own(mut profile: Profile, rules: &[&str]) -> Vec<String> {
    let rule = |text: &&str| OwnRule { own: text.starts_with('+'), scope: None, name: text[1..].into() };
    settle_ownership(&mut profile, &Vec::from_iter(rules.iter().map(rule)));
    let names = profile.functions.into_iter().filter(|function| function.own == Some(true)).map(|it| it.name);
    names
        .filter_map(|name| if let FunctionName::Known { name, .. } = name { Some(name) } else { None })
        .collect()
}

const RUST: [&str; 9] = [
    "main",
    "std::rt::lang_start_internal",
    "sync_tool::main",
    "sync_tool_core::run",
    "sync_wrapper::call",
    "<sync_tool::Job as serde::Serialize>::serialize",
    "<u32 as sync_tool::Digest>::digest",
    "<[T]>::sort",
    "ZSTD_compress",
];

#[test]
fn in_rust_the_crate_that_holds_main_is_the_users() {
    let expected = [RUST[2], RUST[3], RUST[5], RUST[6]];
    assert_eq!(own(module_at("/work/renamed", &RUST), &[]), expected);
}

#[test]
fn without_main_its_closure_the_file_name_or_the_start_up_code_shows_the_crate() {
    let worker = ["std::sys::thread_start", "rayon::work", "my_app::step"];
    for path in ["/work/my-app", "/work/libmy_app.so", "/work/deps/my_app-0123456789abcdef"] {
        assert_eq!(own(module_at(path, &worker), &[]), ["my_app::step"]);
    }
    let generic = ["rayon::work::<my_app::main::{closure#0}>", "my_app::step"];
    assert_eq!(own(module_at("/work/x", &generic), &[]), ["my_app::step"]);
    let start = ["std::rt::lang_start::{{closure}}", "std::sys::backtrace::__rust_begin_short_backtrace"];
    assert_eq!(own(module_at("/work/x", &[start[0], start[1], "tool::run", "dep::f"]), &[]), ["tool::run"]);
    assert_eq!(own(module_at("/work/x", &worker), &[]), worker[1..]);
}

#[test]
fn a_namespace_of_the_users_may_be_named_like_a_library() {
    let names = ["main", "core::Engine::step()", "sync::run()", "std::sort<int*>()", "boost::asio::run()"];
    assert_eq!(own(module_at("/work/game", &names), &[]), ["main", "core::Engine::step", "sync::run"]);
}

#[test]
fn in_go_the_main_package_and_the_programs_module_are_the_users() {
    let names =
        ["runtime.main", "main.work", "net/http.Get", "example.com/shop/cart.Sum", "example.com/yaml.Load"];
    assert_eq!(own(module_at("/work/shop", &names), &[]), [names[1], names[3]]);
}

#[test]
fn installed_modules_are_not_the_users() {
    for path in [
        "/home/ada/.pyenv/versions/3.12.1/lib/libpython3.12.so.1.0",
        "/home/ada/.pyenv/versions/3.12.1/bin/python3.12",
        "/home/ada/.nvm/versions/node/v22.1.0/bin/node",
        "/home/ada/miniconda3/envs/work/bin/python3.11",
        "/nix/store/0123456789abcdfghijklmnpqrsvwxyz-zlib-1.3/lib/libz.so.1.3",
        "/opt/intel/lib/libmkl_core.so.2",
        "/opt/jdk-21/lib/server/libjvm.so",
        "/usr/lib/postgresql/16/bin/postgres",
    ] {
        assert_eq!(own(module_at(path, &["f"]), &[]), [""; 0], "{path}");
    }
    for path in
        ["/work/build/bin/app", "/work/build/lib/libmine.so", "/work/app-1.2/src/app", "/usr/local/bin/app"]
    {
        assert_eq!(own(module_at(path, &["f"]), &[]), ["f"], "{path}");
    }
    let mut started_here = module_at("/work/app-1.2/bin/app", &["f"]);
    started_here.runs[0].run.command = vec!["./bin/app".into()];
    assert_eq!(own(started_here, &[]), ["f"]);
}

#[test]
fn rules_name_crates_modules_functions_or_folders_and_the_last_decides() {
    let rust = || module_at("/usr/bin/sync_tool", &RUST);
    assert_eq!(own(rust(), &["+sync_tool"]), [RUST[2], RUST[5], RUST[6]]);
    assert_eq!(own(rust(), &["+sync_*", "-sync_tool", "+ZSTD_*"]), [RUST[3], RUST[4], RUST[8]]);
    let server = || module_at("/usr/lib/db/16/bin/libdb.so.5", &["serve", "std::sort<int*>()", "parse"]);
    for rule in ["+libdb", "+libdb.so.5", "+/usr/lib/db/", "+db/16"] {
        assert_eq!(own(server(), &[rule]), ["serve", "parse"], "{rule}");
    }
    assert_eq!(own(server(), &["+libd", "+b/16"]), [""; 0]);
    assert_eq!(own(profile("main:1;helper 1"), &["-src"]), ["helper"]);
}

#[test]
fn a_verdict_outlives_the_evidence_for_it() {
    let mut profile = module_at("/work/renamed", &RUST);
    settle_ownership(&mut profile, &[]);
    let without_main = crate::profile::compact(&narrow(profile, &query("focus sync_tool_core::run")));
    assert_eq!(own(without_main, &[]).len(), 3);
}

#[test]
fn a_baseline_without_lines_does_not_make_a_function_the_users() {
    let rule = OwnRule { own: false, scope: Some(OwnScope::Path), name: "/src".into() };
    let analysis = Analysis::new(profile("main;zip:1 1"), Some(profile("main;zip 1"))).under(&[rule]);
    assert_eq!(stacks(&analysis, query("own")), "main 1");
}

#[test]
fn a_guess_that_hides_much_is_named_with_its_remedy() {
    let doubts = |profile| Analysis::new(profile, None).doubts_about_own_code(&query("own")).concat();
    assert!(doubts(module_at("/usr/lib/db/bin/server", &["serve"])).ends_with("pass --own server."));
    assert!(doubts(module_at("/work/app", &["app::main", "engine::run"])).ends_with("pass --own engine."));
    assert_eq!(doubts(module_at("/work/app", &["app::main", "core::ptr::drop_in_place"])), "");
}

#[test]
fn imported_names_alone_do_not_hide_the_users_code() {
    let imported = |names: &[&str]| {
        let mut profile = module_at("[folded]", names);
        profile.modules[0].module.kind = crate::events::ModuleKind::Symbolic;
        own(profile, &[])
    };
    assert_eq!(imported(&["main", "App::main", "Mesh::load"]), ["main", "App::main", "Mesh::load"]);
    assert_eq!(imported(&["runtime.main", "example.com/shop/cart.Sum"]), ["example.com/shop/cart.Sum"]);
}

#[test]
fn a_saved_baseline_is_transformed_as_on_screen_though_its_program_had_another_name() {
    let analysis =
        Analysis::new(profile("main@new;work@new 2"), Some(profile("main@old;work@old 1, main@old 5")));
    let function = FunctionRef { name: "work".into(), module: Some("new".into()) };
    let focus =
        Query { transforms: vec![Transform { kind: TransformKind::Focus, function }], ..Query::default() };
    let saved = Analysis::new(analysis.narrowed_baseline(&focus).unwrap(), None);
    assert_eq!(stacks(&saved, Query::default()), "work 1");
}

#[test]
fn a_rule_takes_a_function_by_the_name_that_is_shown() {
    let names = ["app::main", "app::geo::over()", "app::Grid<int, 3>::sum", "app::summary"];
    let left = |rule| own(module_at("/work/app", &names), &[rule]);
    for rule in ["-app::Grid::sum", "-sum"] {
        assert_eq!(left(rule), ["app::main", "app::geo::over", "app::summary"]);
    }
    assert_eq!(left("-geo::over()"), ["app::main", "app::Grid<int, 3>::sum", "app::summary"]);
    assert_eq!(left("-summ").len(), 4);
}

#[test]
fn a_wait_without_a_stack_is_not_someone_elses_code() {
    let analysis = analysis("main 2 waiting, - 7 waiting");
    let rows = table(&analysis, Query { own_code: true, ..Query::default() }).rows;
    let found = Vec::from_iter(rows.iter().map(|row| (row.function.name.as_str(), row.cost.own / MS)));
    assert_eq!(found, [("[no frames]", 7), ("main", 2)]);
}

#[test]
fn a_line_of_its_caller_does_not_make_rusts_own_function_the_users() {
    let mut profile = profile("main:1;inlined:2 1");
    profile.functions[1].name = FunctionName::Known { name: "core::hint::black_box".into(), signature: None };
    assert_eq!(own(profile, &[]), ["main"]);
}
