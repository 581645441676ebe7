//! Single waits, their causes, and which of them are idle.

use super::*;
use crate::events::{Schedule, State};
use crate::profile::{Profile, Switch, ThreadId, Waking};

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

#[test]
fn the_waits_of_anothers_program_are_told_apart_by_what_it_was_doing() {
    let waiting = |callers: &str, length| {
        let frames = Vec::from_iter(callers.split(';').map(|name| format!("{name}@libdb.so"))).join(";");
        format!(
            "{frames};WaitLatch@libdb.so;WaitEventSetWait@libdb.so;epoll_wait@libc.so.6 {length} waiting, run@libdb.so 1"
        )
    };
    let text = [waiting("run;update_row;LockAcquire;ProcSleep", 5), waiting("run;read_query", 3)].join(",");
    let rows = analysis(&format!("{text}, run@libdb.so 9 preempted")).waits(&query("")).unwrap().rows;
    let found =
        Vec::from_iter(rows.iter().map(|row| (row.caller.as_ref().map(|it| it.name.as_str()), row.cause)));
    assert_eq!(
        found,
        [
            (Some("update_row"), WaitCause::Lock),
            (Some("read_query"), WaitCause::Event),
            (None, WaitCause::Cpu)
        ]
    );
}

/// The first thread waits for the second, which waits for the third, which sleeps.
fn chain_of_three() -> Profile {
    let locking = "pthread_mutex_lock@libc.so.6";
    let mut profile = switched(&format!(
        "front;{locking} 30 waiting, middle;{locking} 25 waiting thread=2, back;usleep@libc.so.6 20 waiting thread=3, \
         back;release 1 thread=3, middle;release 1 thread=2, front 1"
    ));
    let mut wakers = Vec::new();
    for (sample, time) in profile.samples.iter_mut().zip([0, 1, 2, 23, 28, 31]) {
        sample.time = time * MS;
        wakers.push(*sample);
    }
    let switch = |(time, thread, to)| Switch { time: time * MS, thread: ThreadId(thread), to };
    let (blocked, running) = (Schedule::Blocked, Schedule::Running);
    profile.switches = [
        (0, 0, blocked),
        (1, 1, blocked),
        (2, 2, blocked),
        (22, 2, running),
        (26, 1, running),
        (30, 0, running),
    ]
    .map(switch)
    .into();
    let waking = |(time, woken, waker): (u64, u32, usize)| Waking {
        time: time * MS,
        woken: ThreadId(woken),
        waker: Some(wakers[waker]),
    };
    profile.wakings = [(26, 1, 3), (30, 0, 4), (40, 0, 3)].map(waking).into();
    profile
}

#[test]
fn a_chain_follows_each_waker_back_to_its_own_wait() {
    let analysis = Analysis::new(chain_of_three(), None);
    let rows = analysis.waits(&query("focus front")).unwrap().rows;
    let [Waker { function: Some(function), thread: Some(thread), total }] = &rows[0].woken_by[..] else {
        panic!("{rows:?}")
    };
    assert_eq!((&*function.name, &**thread, *total), ("release", "t2", 30 * MS));

    let thread = rows[0].longest.as_ref().unwrap().thread_key.clone();
    let chain =
        analysis.chain(&ChainRequest { query: query("focus front"), thread: thread.clone(), time: 9e6 });
    let link = |link: &Link| {
        let waker = link.waking.as_ref().and_then(|waking| waking.waker.as_ref());
        (link.function.name.clone(), link.wait.length / MS, waker.map(|waker| (waker.tid, waker.length / MS)))
    };
    let expected = [("front", 30, Some((2, 4))), ("middle", 25, Some((3, 4))), ("back", 20, None)];
    assert_eq!(
        Vec::from_iter(chain.iter().map(link)),
        expected.map(|(name, length, waker)| (name.into(), length, waker))
    );
    assert!(analysis.chain(&ChainRequest { query: query(""), thread, time: 35e6 }).is_empty());
}

#[test]
fn a_wait_that_is_cut_keeps_its_waker() {
    let (whole, part) =
        (Analysis::new(chain_of_three(), None), Query { range: Some((0.0, 9e6)), ..query("") });
    let cut = Analysis::new(whole.narrowed(&part), None);
    assert_eq!(cut.profile().wakings.len(), 2);
    for rows in [whole.waits(&part), cut.waits(&query(""))].map(|waits| waits.unwrap().rows) {
        assert_eq!((rows[0].woken_by[0].thread.as_deref(), rows[0].woken_by[0].total), (Some("t2"), 9 * MS));
    }
}
