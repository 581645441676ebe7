use super::*;

impl Script {
    fn block(&mut self, time: u64) {
        self.task(time, PID, TaskChange::Switch(Schedule::Blocked));
    }

    fn wake(&mut self, time: u64) {
        self.task(time, PID, TaskChange::Switch(Schedule::Running));
    }

    fn found_in(&self, functions: &[u64]) {
        self.machine.blocked_at.replace(functions.iter().copied().map(function).collect());
    }
}

#[test]
fn a_wait_has_the_length_of_its_switches_and_the_stack_of_its_poll() {
    let mut script = Script::with_program(&["read"]);
    script.block(10);
    script.found_in(&[0]);
    script.merge(12, 13);
    script.wake(110);
    let profile = script.finish(200);
    assert_eq!(waiting(&profile), ["read 100"]);
    assert_eq!({ profile.samples[0].time }, 10 * MILLISECOND);
}

#[test]
fn a_poll_belongs_to_the_wait_of_its_own_time() {
    let mut script = Script::with_program(&["first", "second"]);
    script.block(10);
    // The records lag: by the time of the poll, the thread is in its next wait.
    script.found_in(&[1]);
    script.merge(11, 90);
    script.wake(70);
    script.block(80);
    script.wake(180);
    assert_eq!(waiting(&script.finish(200)), ["- 60", "second 100"]);
}

#[test]
fn a_stack_that_changed_while_it_was_read_is_not_used() {
    let mut script = Script::with_program(&["first", "second"]);
    script.block(10);
    script.found_in(&[0, 1]);
    script.merge(11, 12);
    script.wake(110);
    assert_eq!(waiting(&script.finish(200)), ["- 100"]);
}

#[test]
fn missed_short_waits_go_to_caught_ones_and_the_total_stays_exact() {
    let mut script = Script::with_program(&["poll"]);
    for start in [10, 20, 30, 40, 50] {
        script.block(start);
        script.wake(start + 1);
    }
    script.block(60);
    script.found_in(&[0]);
    script.merge(60, 60);
    script.wake(61);
    // One catch stands for 4 ms. The rest has no stack.
    assert_eq!(waiting(&script.finish(100)), ["- 1", "- 1", "poll 1", "poll 1", "poll 1", "poll 1"]);
}

#[test]
fn waits_about_as_long_as_the_pause_between_polls_take_over_those_that_were_missed() {
    let mut script = Script::with_program(&["nap"]);
    for start in (10..130).step_by(10) {
        script.block(start);
        script.wake(start + 5);
    }
    script.block(130);
    script.found_in(&[0]);
    script.merge(130, 130);
    script.wake(135);
    assert_eq!(waiting(&script.finish(200)), ["nap 5"; 13]);
}

#[test]
fn a_wait_does_not_stand_for_far_shorter_ones() {
    let mut script = Script::with_program(&["child"]);
    for start in (0..100).map(|nth| 10 * MILLISECOND + nth * 20_000) {
        for (time, to) in [(start, Schedule::Blocked), (start + 10_000, Schedule::Running)] {
            script.batch.push(time, PID, PID, RecordKind::Task(TaskChange::Switch(to)));
        }
    }
    script.block(20);
    script.found_in(&[0]);
    script.merge(20, 20);
    script.wake(23);
    let waits = waiting(&script.finish(100));
    assert_eq!(Vec::from_iter(waits.iter().filter(|wait| wait.starts_with("child"))), ["child 3"]);
}

#[test]
fn a_sample_ends_a_wait_whose_last_switch_was_lost() {
    let mut script = Script::with_program(&["work"]);
    script.block(10);
    script.sample(70, PID, 0);
    assert_eq!(waiting(&script.finish(500)), ["- 60"]);
}

#[test]
fn preemption_is_a_wait_for_a_cpu_and_a_threads_last_switch_is_none() {
    let mut script = Script::with_program(&["work"]);
    script.task(10, PID, TaskChange::Switch(Schedule::Preempted));
    script.wake(100);
    script.sample(101, PID, 0);
    script.task(110, PID, TaskChange::Exit);
    script.block(110);
    let profile = script.finish(500);
    assert_eq!((running(&profile), waiting(&profile)), (vec!["app work".into()], vec![]));
    assert_eq!(stretches(&profile, State::is_preempted), ["work 90"]);
    assert_eq!(profile.samples.iter().map(|sample| sample.weight).sum::<u64>(), 110 * MILLISECOND);
}

#[test]
fn time_in_the_run_queue_that_was_no_preemption_ends_a_wait() {
    let mut script = Script::with_program(&["read"]);
    script.machine.queued.set(Some(500 * MILLISECOND));
    script.block(10);
    script.found_in(&[0]);
    script.merge(12, 13);
    script.wake(110);
    script.task(111, PID, TaskChange::Switch(Schedule::Preempted));
    script.wake(118);
    script.machine.queued.set(Some(537 * MILLISECOND));
    script.merge(115, 120);
    let profile = script.finish(200);
    assert_eq!(waiting(&profile), ["read 70"]);
    assert_eq!(stretches(&profile, State::is_preempted), ["read 30", "[unsampled preemption] 7"]);
}

#[test]
fn a_new_thread_waits_for_its_first_turn_and_an_exec_loses_no_time() {
    let mut script = Script::with_program(&[]);
    script.fork(10, PID, OTHER);
    script.task(14, OTHER, TaskChange::Switch(Schedule::Running));
    script.exec(17, OTHER, "child");
    script.task(22, OTHER, TaskChange::Exit);
    let profile = script.finish(30);
    assert_eq!(stretches(&profile, State::is_preempted), ["[not yet started] 4"]);
    assert_eq!(
        stretches(&profile, |state| state == State::Unsampled),
        ["[unsampled] 3", "[unsampled] 5", "[unsampled] 30"]
    );
}
