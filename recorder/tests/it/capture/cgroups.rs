//! Recording a cgroup, and telling those below it apart.

use std::path::PathBuf;

use super::*;

/// A new cgroup, removed after the test.
struct Cgroup(PathBuf);

impl Cgroup {
    fn new(scratch: &Scratch, purpose: &str) -> Cgroup {
        let root = scratch.shell("awk '$3 == \"cgroup2\" { print $2; exit }' /proc/self/mounts");
        Cgroup::at(PathBuf::from(root.trim()).join(format!("unspool-test-{purpose}-{}", std::process::id())))
    }

    fn at(path: PathBuf) -> Cgroup {
        std::fs::create_dir(&path).unwrap();
        Cgroup(path)
    }

    fn name(&self) -> String {
        self.0.file_name().unwrap().to_str().unwrap().into()
    }
}

impl Drop for Cgroup {
    fn drop(&mut self) {
        eventually(|| std::fs::remove_dir(&self.0).is_ok());
    }
}

#[test]
#[ignore = "needs root"]
fn a_cgroup_is_sampled_with_its_shortest_processes() {
    let scratch = Scratch::default();
    let cgroup = Cgroup::new(&scratch, "shortest");
    let name = cgroup.name();
    let inside = format!(
        "echo $$ > {}/cgroup.procs; exec '{}' forks",
        cgroup.0.display(),
        repository("workloads/run").display()
    );
    scratch.recorder(&["-a", "--cgroup", &name, "--", "sh", "-ec", &inside]);

    let used =
        scratch.shell(&format!("awk '/^usage_usec/ {{ print $2 / 1000 }}' {}/cpu.stat", cgroup.0.display()));
    let (samples, used) = (scratch.samples(FILE, &[]), used.trim().parse::<f64>().unwrap());
    println!("sampled {} ms of {used} ms; {} complete", time(&samples), complete_share(&samples));
    assert!(time(&samples) >= 0.9 * used, "{} of {used}", time(&samples));
    assert!(complete_share(&samples) > 0.95, "{}", scratch.info(FILE, &[])["ends"]);
    let is_ours = |sample: &&Value| {
        ["sh", "env", "run", "bash", "seq", "dirname", "readlink"]
            .map(Value::from)
            .contains(&sample["thread"])
    };
    assert!(time(samples.iter().filter(is_ours)) > 0.99 * time(&samples));
}

#[test]
#[ignore = "needs root"]
fn each_sample_stays_with_the_cgroup_that_it_was_taken_in() {
    let scratch = Scratch::default();
    let all = Cgroup::new(&scratch, "moves");
    let container = format!("docker-{}.scope", "0123456789abcdef".repeat(4));
    let inner = ["web.service", "web-old.service", &container].map(|name| Cgroup::at(all.0.join(name)));
    let main = r#"int main(int count, char **cgroups) {
        for (int i = 1; i < count; i++) {
            FILE *members = fopen(cgroups[i], "w");
            fputs("0", members), fclose(members);
            spin(200 * i);
        }
    }"#;
    scratch.write("mover.c", format!("#include \"{}\"\n{main}", source("spin.h")));
    scratch.shell("gcc -O2 -o mover mover.c");
    let lists = inner.each_ref().map(|cgroup| format!("{}/cgroup.procs", cgroup.0.display())).join(" ");
    for (options, file) in [("", "one.spool"), ("--off-cpu", "waits.spool"), ("--rotate 300ms", "folder")] {
        scratch.shell(&format!(
            "\"$RECORDER\" -q -a --cgroup {} {options} -o {file} -- ./mover {lists}",
            all.name()
        ));
        scratch.shell(&format!("\"$RECORDER\" share {file} -o shared.spool"));
        for file in [file, "shared.spool"] {
            let groups = report(&scratch, file, "--by service --measure cpu")["groups"].take();
            let names = Vec::from_iter(groups.as_array().unwrap().iter().map(|group| &group["name"]));
            assert_eq!(names[..3], ["mover", "web-old", "web"], "{file}");
            for (name, expected) in [("web", 200.0), ("web-old.service", 400.0), ("0123456789ab", 600.0)] {
                assert_about(time(&scratch.samples(file, &["--cgroup", name, "--measure", "cpu"])), expected);
            }
        }
    }
    scratch.recorder(&["share", "folder", "--redact", "-o", "redacted.spool"]);
    assert!(scratch.recorder(&["info", "folder", "--strings"]).contains("web-old"));
    assert!(!scratch.recorder(&["info", "redacted.spool", "--strings"]).contains("web"));
    assert_eq!(report(&scratch, "redacted.spool", "--by service")["groups"][1]["name"], "service 2");
}
