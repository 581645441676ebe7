use super::*;

#[test]
fn transforms_reshape_stacks() {
    for (before, transforms, after) in [
        ("main;a:1 1, main;a:2 2, - 1", "", "[no frames] 1, main;a 3"),
        ("main;a;b 1, main;c;a;a 2, main 4", "focus a", "a;a 2, a;b 1"),
        ("main;a;b 1, main;b 2, main;a 4", "merge a", "main 4, main;b 3"),
        ("main 1, main;a 2", "merge main", "[no frames] 1, a 2"),
        ("main;a;b 1, main;b 2", "drop a", "main;b 2"),
        ("main;a;b;c 1, main;a 2, main;b;c 4", "collapse a", "main;a 3, main;b;c 4"),
        ("main;a;b;a;c 1, main;a;b 2, main;a;a;a 4", "recursion a", "main;a 4, main;a;b 2, main;a;c 1"),
        (
            "main;qsort@libc;msort@libc;cmp;abs@libc 1",
            "library libc",
            "main;libc (library);cmp;libc (library) 1",
        ),
        ("main;*a;b;*c 1, main;a 2", "no-inline", "main;a 2, main;b 1"),
        ("start@libc;main;std::sort;less;memcmp@libc 1, idle@libc 2", "own", "[other code] 2, main;less 1"),
        ("main;a;b 1", "focus b, focus a", ""),
        ("main;a;b 1", "focus absent", ""),
        ("main;f(int) 1, main;f(char) 2, main;g(int) 4", "", "main;f(char) 2, main;f(int) 1, main;g 4"),
        ("app;a 1, b 2", "focus app", "app;a 1"),
    ] {
        assert_eq!(stacks(&analysis(before), query(transforms)), after, "{before} with {transforms}");
    }
}

#[test]
fn a_flame_graph_has_only_the_boxes_in_its_window() {
    let analysis = analysis("main;b;c 6, main;a 3, main;z 1");
    let flame = |window, inverted, alphabetical| {
        let boxes = analysis.flame(&FlameRequest {
            window,
            tree: TreeSpec { inverted, alphabetical, ..TreeSpec::default() },
        });
        (drawn(&boxes, 0.1), boxes.height)
    };
    assert_eq!(
        flame(window(0.0, 1.0, 0.2), false, false),
        ("0 main 0..10, 1 b 0..6, 1 a 6..9, 2 c 0..6".into(), 3)
    );
    assert_eq!(flame(window(0.65, 1.0, 0.0), false, false), ("0 main 0..10, 1 a 6..9, 1 z 9..10".into(), 2));
    let second_row = Window { first_depth: 1, depths: 1, ..window(0.0, 1.0, 0.0) };
    assert_eq!(flame(second_row, false, true), ("1 a 0..3, 1 b 3..9, 1 z 9..10".into(), 3));
    assert_eq!(flame(second_row, true, false), ("1 b 0..6, 1 main 6..9, 1 main 9..10".into(), 3));
}

#[test]
fn flags_hold_for_most_of_a_node() {
    let analysis = analysis("main;*a 3, main;a 1, main;*b 1, main;b 3, main;guessed;c 1, main;d 5 waiting");
    let query = Query { measure: Some("wall".into()), ..Query::default() };
    let rows = analysis.outline(&spec(query, false), 0.0, 2);
    let flags: Vec<u8> = rows.iter().map(|row| row.flags).collect();
    assert_eq!(
        flags,
        [flag::HAS_CHILDREN, flag::INLINED, 0, flag::WAITING, flag::INFERRED | flag::HAS_CHILDREN]
    );
}

#[test]
fn rows_follow_what_is_expanded() {
    let analysis = analysis("main;a;x 3, main;b;y 2, other 1");
    let tree = TreeSpec::default();
    let node = |name: &str| {
        analysis
            .node(&NodeRequest { tree: tree.clone(), key: None, function: Some(FunctionRef::pattern(name)) })
            .unwrap()
    };
    let (main, a, b, y) = (node("main"), node("a"), node("b"), node("y"));
    assert_eq!(y.ancestors, [main.key, b.key]);
    assert_eq!(main.hot_path, [a.key, node("x").key]);
    assert_eq!((b.previous, b.next, a.previous), (Some(a.key), None, None));

    let expanded = y.ancestors.iter().copied().collect();
    let rows = analysis.rows(&RowsRequest { tree, expanded, first: 1, count: 3, locate: y.key });
    assert_eq!(rows.rows.iter().map(|row| &row.function.name).collect::<Vec<_>>(), ["a", "b", "y"]);
    assert_eq!((rows.count, rows.located), (5, Some(3)));
}

#[test]
fn a_search_counts_a_sample_once_and_cycles_heaviest_first() {
    let analysis = analysis(
        "main;Parse;parse_int 2, main;Parse;Parse 3, main;load;parse_int 1, main;f@libparse 4, main 8",
    );
    let find = |text: &str, regex, inverted, after, backwards| {
        let tree = TreeSpec { search: Search { text: text.into(), regex }, inverted, ..TreeSpec::default() };
        let found = analysis.matches(&MatchesRequest { tree: tree.clone(), after, backwards });
        let node = analysis.node(&NodeRequest { tree, key: found.key, function: None });
        (found, node.map(|node| node.cost.total / MS))
    };
    let mut after = 0;
    for (index, weight) in [5, 4, 2, 1, 5].into_iter().enumerate() {
        let (found, node) = find("pARSE", false, false, after, false);
        assert_eq!((found.weight / MS, found.count, found.index, node), (10, 4, index % 4, Some(weight)));
        after = found.key.unwrap();
    }
    assert_eq!(find("parse", false, false, after, true).1, Some(1));
    assert_eq!(find("^parse$", true, false, 0, false).0.weight, 5 * MS);
    assert_eq!(find("load", false, true, 0, false).1, Some(1));
    assert_eq!(find("parse(", true, false, 0, false).0.count, 0);
    assert_eq!(find("", false, false, 0, false).0.count, 0);
}

#[test]
fn a_stack_of_100_000_frames_needs_no_deep_call_stack() {
    let analysis = analysis(&format!("main;{}leaf 2", "walk;".repeat(100_000)));
    for inverted in [false, true] {
        let tree = spec(Query::default(), inverted);
        let last_rows = Window { first_depth: 100_001, depths: 10, ..window(0.0, 1.0, 0.001) };
        let boxes = analysis.flame(&FlameRequest { window: last_rows, tree: tree.clone() });
        assert_eq!(
            (boxes.height, &*boxes.functions[0].name),
            (100_002, if inverted { "main" } else { "leaf" })
        );
        assert_eq!(
            analysis.node(&NodeRequest { tree, key: Some(0), function: None }).unwrap().hot_path.len(),
            100_002
        );
    }
    assert_eq!(stacks(&analysis, query("recursion walk")), "main;walk;leaf 2");
}

#[test]
fn an_empty_profile_answers_every_question() {
    let analysis = Analysis::new(Default::default(), Some(Default::default()));
    let tree = TreeSpec { compare: Some(Comparison::Normalized), ..spec(query("focus a, own"), true) };
    assert_eq!(analysis.flame(&FlameRequest { window: window(0.0, 1.0, 0.0), tree }).height, 0);
    assert_eq!(table(&analysis, Query::default()).count, 0);
    assert_eq!(analysis.overview().measures[0].key, "cpu");
    assert_eq!(analysis.overall_health().samples, 0);
}

#[test]
fn a_pattern_takes_every_instance_of_a_template_and_no_hidden_parameter() {
    let long = "v::vector<a_name_of_more_than_forty_letters_in_all>::push";
    let analysis = analysis(&format!("v::vector<int>::push 7, {long} 3, sort(alloc) 1"));
    assert_eq!(analysis.total(&query("focus v::vector::push")).weight, 10 * MS);
    assert_eq!(analysis.total(&query("drop (alloc|push)")).weight, MS);
    assert_eq!(analysis.total(&query("focus sort(alloc)")).weight, MS);
}
