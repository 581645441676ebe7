//! The parquet export, and the manual's queries, as DuckDB reads them.

use serde_json::{Value, json};

use super::built;
use crate::support::{PYTHON_PEERS, Scratch, repository, succeed};

const DUCKDB: &str = "import duckdb, json, sys; duckdb.sql('SET enable_progress_bar = false'); \
    print(json.dumps(duckdb.sql(sys.argv[1]).fetchall(), default=str))";

fn rows(scratch: &Scratch, query: &str) -> Value {
    serde_json::from_str(&succeed(
        scratch.command("python3").env("PYTHONPATH", PYTHON_PEERS).args(["-c", DUCKDB, query]),
    ))
    .unwrap()
}

#[test]
fn totals_over_many_files_are_those_of_the_report() {
    let scratch = built("");
    scratch.shell("\"$RECORDER\" -q --rotate 100ms --off-cpu -- sh -c 'private/app; sleep 0.2'");
    scratch.shell(
        "for file in recordings/*; do \"$RECORDER\" export $file --format parquet -o $file.parquet; done",
    );
    scratch.shell("\"$RECORDER\" export recordings --format parquet >whole.parquet");
    let report = |measure| -> Value {
        serde_json::from_str(&scratch.recorder(&["report", "recordings", "--json", "--measure", measure]))
            .unwrap()
    };
    let inner = report("cpu")["functions"]
        .as_array()
        .unwrap()
        .iter()
        .find(|row| row["function"] == "inner")
        .cloned()
        .unwrap();
    for table in ["'recordings/*.parquet'", "'whole.parquet'"] {
        let query = format!(
            "SELECT sum(weight) FILTER (functions[1] = 'inner' AND state = 'running'), \
                    sum(weight) FILTER (list_contains(functions, 'inner') AND state = 'running') FROM {table}"
        );
        assert_eq!(rows(&scratch, &query), json!([[inner["self"], inner["total"]]]));
    }
    let by_state = "SELECT sum(weight) FROM 'whole.parquet' GROUP BY state, cause ORDER BY state, cause";
    assert_eq!(
        rows(&scratch, by_state),
        json!(["cpu", "blocked", "preempted"].map(|measure| [report(measure)["total"].take()]))
    );

    let query = "SELECT DISTINCT process, event, functions[1:3], modules[1], files[1][-5:], lines[1:2], \
                 abs(epoch(time) - epoch(now())) < 600 FROM 'whole.parquet' WHERE functions[1] = 'inner'";
    assert_eq!(
        rows(&scratch, query),
        json!([["app", "cpu-clock", ["inner", "outer", "main"], "app", "app.c", [3, 5], true]])
    );
}

#[test]
fn the_manuals_queries_find_the_hot_function() {
    let scratch = built("");
    scratch.shell("mkdir -p samples/version=1.4 samples/version=1.5; sed -i s/inner/parse/g private/app.c");
    let export = |version| {
        format!(
            "\"$RECORDER\" export recording.spool --format parquet -o samples/version={version}/a.parquet"
        )
    };
    scratch.shell(&format!("\"$RECORDER\" -q -- private/app; {}", export("1.4")));
    scratch.shell(&format!(
        "cc -O2 -g private/app.c -o private/app; \"$RECORDER\" -q -- private/app; {}",
        export("1.5")
    ));
    let manual = std::fs::read_to_string(repository("docs/always-on.md")).unwrap();
    let queries = manual.split("```sql").skip(1).map(|rest| rest.split("```").next().unwrap());
    let [hottest, over_time, changed] =
        Vec::from_iter(queries.map(|query| rows(&scratch, query))).try_into().unwrap();
    assert!(
        hottest[0][0] == "app" && ["inner", "parse"].contains(&hottest[0][1].as_str().unwrap()),
        "{hottest}"
    );
    let seconds: f64 = over_time.as_array().unwrap().iter().map(|row| row[1].as_f64().unwrap()).sum();
    assert!((0.35..0.7).contains(&seconds), "{over_time}");
    assert!(
        changed[0][0] == "parse" && changed[0][1] == 0.0 && changed[0][2].as_f64() > Some(90.0),
        "{changed}"
    );
}
