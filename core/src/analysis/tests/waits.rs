//! Single waits, their causes, and which of them are idle.

use super::*;
use crate::events::{Schedule, State};
use crate::profile::{Profile, Switch};

/// With a switch at each change of a thread's state.
fn switched(text: &str) -> Profile {
    let mut profile = profile(text);
    for sample in &profile.samples {
        let (time, to) = match sample.state {
            State::Running => (sample.time + 1 - MS, Schedule::Running),
            State::Preempted => (sample.time, Schedule::Preempted),
            _ => (sample.time, Schedule::Blocked),
        };
        profile.switches.push(Switch { time, thread: sample.thread, to });
    }
    profile
}

/// Each as `function cause count total longest@start`, in milliseconds.
fn rows(profile: Profile, query: &Query) -> Vec<String> {
    let rows = Analysis::new(profile, None).waits(query).unwrap().rows.into_iter().map(|row| {
        let longest = row.longest.map_or("-".into(), |it| format!("{}@{}", it.length / MS, it.start / MS));
        let idle = if row.idle { " idle" } else { "" };
        format!("{} {:?} {} {} {longest}{idle}", row.function.name, row.cause, row.count, row.total / MS)
    });
    rows.collect()
}

const LOCKING: &str = "main;log;pthread_mutex_lock@libc.so.6";

#[test]
fn the_samples_of_a_long_wait_are_one_wait_and_its_waking_is_another() {
    let text = format!(
        "main 2, {LOCKING} 5 waiting, main 1, {LOCKING} 4 waiting, {LOCKING} 3 waiting, {LOCKING} 2 preempted"
    );
    for profile in [profile(&text), switched(&text)] {
        assert_eq!(rows(profile.clone(), &query("")), ["log Lock 2 12 7@8", "log Cpu 1 2 2@15"]);
        assert_eq!(rows(profile.clone(), &query("own, merge log"))[0], "main Lock 2 12 7@8");
        let part = Query { range: Some((0.0, 10e6)), ..query("") };
        assert_eq!(rows(profile, &part), ["log Lock 2 7 5@2"]);
    }
}

#[test]
fn a_quiet_thread_is_idle_unless_a_lock_holds_it_up_or_it_is_all_there_is() {
    let quiet =
        format!("tidy;usleep@libc.so.6 900 waiting thread=2, tidy 1 thread=2, {LOCKING} 8 waiting thread=2");
    let all = switched(&format!("{quiet}, main 5, main;usleep@libc.so.6 3 waiting"));
    assert_eq!(
        rows(all, &query("")),
        ["log Lock 1 8 8@901", "main Timer 1 3 3@914", "tidy Timer 1 900 900@0 idle"]
    );
    assert_eq!(rows(switched(&quiet), &query(""))[0], "tidy Timer 1 900 900@0");
}

#[test]
fn a_wait_with_a_borrowed_stack_is_never_the_longest() {
    let mut profile = switched(&format!("{LOCKING} 40 waiting, main 1, {LOCKING} 2 waiting"));
    profile.samples[0].state = State::InferredBlocked;
    assert_eq!(rows(profile.clone(), &query("")), ["log Lock 2 42 2@41"]);
    assert!(Analysis::new(profile, None).waits(&query("")).unwrap().notes[0].contains("40 ms"));
}

#[test]
fn the_systems_names_tell_the_cause_and_the_users_do_not() {
    for (stack, expected) in [
        ("lock_and_sleep;syscall@libc.so.6", "lock_and_sleep Unknown"),
        ("main;pthread_cond_wait@libc.so.6;__futex_abstimed_wait_common@libc.so.6", "main Event"),
        ("main;take_gil@libpython.so;pthread_cond_timedwait@libc.so.6", "main Lock"),
        ("main;Condition.wait@libpython.so;acquire_lock@libpython.so;sem_wait@libc.so.6", "main Event"),
        ("main;_queue_SimpleQueue_get@libpython.so;sem_wait@libc.so.6", "main Event"),
        ("work;sem_wait@libc.so.6", "work Event"),
        ("main;SemaphoreLock@libdb.so;sem_wait@libc.so.6", "main Lock"),
        ("main;ObjectMonitor::enter@libjvm.so;pthread_cond_wait@libc.so.6", "main Lock"),
        ("main;pthread_join@libc.so.6;__pthread_clockjoin_ex@libc.so.6", "main Child"),
        ("start_thread@libc.so.6;flush_log@libdb.so;fdatasync@libc.so.6", "flush_log Io"),
    ] {
        let found = rows(profile(&format!("{stack} 1 waiting")), &query(""));
        assert!(found[0].starts_with(expected), "{found:?}");
    }
    assert!(analysis("main 1").waits(&query("")).is_none());
}

#[test]
fn a_file_that_is_cut_to_a_time_has_the_idle_threads_of_that_range() {
    let nap = "main 1, main;usleep@libc.so.6 9 waiting, ";
    let whole = switched(&format!(
        "{}main 1, tidy;usleep@libc.so.6 900 waiting thread=2, spin 50 thread=3",
        nap.repeat(9)
    ));
    for (range, first) in
        [((0.0, 25e6), "main Timer 3 22 9@1"), ((500e6, 2e9), "tidy Timer 1 491 491@500 idle")]
    {
        let part = Query { range: Some(range), ..query("") };
        assert_eq!(rows(whole.clone(), &part), [first]);
        let cut = Analysis::new(whole.clone(), None).narrowed(&part);
        assert_eq!(rows(cut, &query("")), [first]);
    }
}
