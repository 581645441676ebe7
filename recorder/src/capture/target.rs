//! What is being recorded, and when it has ended.

use anyhow::{Context, Result};

use super::Options;
use super::cgroup::Cgroup;
use super::family::Families;
use super::procfs;
use super::program::Program;

pub enum Target {
    /// A program that waits to be released, and all that it starts.
    Launched(Launched),
    /// Running processes, and all that they start from now on.
    Attached(Attached),
    Machine(Option<Cgroup>),
}

pub struct Launched {
    pub pid: u32,
    /// Present if the recording goes on until the last descendant ends. Orphans then become our
    /// children, and these are the children that we had anyway.
    other_children: Option<Vec<u32>>,
    /// The descendants that were alive at the last look.
    survivors: Vec<u32>,
}

pub struct Attached {
    /// Those that the user named.
    pub pids: Vec<u32>,
    with_children: bool,
    /// The processes that ran when recording began: those that it covers, and the descendants that it does not.
    pub covered: Vec<u32>,
    pub left_out: Vec<u32>,
}

/// `id` is that of the process or of any of its threads.
pub fn running_process(id: u32) -> Result<u32> {
    let pid = procfs::process_of(id).filter(|&pid| procfs::is_alive(pid));
    pid.with_context(|| format!("there is no running process {id}; `pgrep NAME` finds a process id"))
}

impl Target {
    /// With `-p` or `-a`, a program only says how long to record.
    pub fn choose(options: &Options, program: Option<&Program>) -> Result<Target> {
        if options.whole_machine {
            return Ok(Target::Machine(options.cgroup.as_deref().map(Cgroup::open).transpose()?));
        }
        match (program, &options.pids[..]) {
            (Some(program), []) => Launched::new(program.pid(), options.children).map(Target::Launched),
            (_, ids) => Attached::new(ids, options.children).map(Target::Attached),
        }
    }

    /// The processes that the user named.
    pub fn named(&self) -> Vec<u32> {
        match self {
            Target::Launched(launched) => vec![launched.pid],
            Target::Attached(attached) => attached.pids.clone(),
            Target::Machine(_) => Vec::new(),
        }
    }

    /// Whether the recording goes on after the program has ended.
    pub fn outlasts_program(&self) -> bool {
        matches!(self, Target::Launched(launched) if launched.other_children.is_some())
    }

    pub fn has_ended(&mut self) -> bool {
        let any_alive = |pids: &[u32]| pids.iter().copied().any(procfs::is_alive);
        match self {
            Target::Launched(launched) if launched.other_children.is_some() => {
                if !any_alive(&launched.survivors) {
                    launched.survivors = launched.processes();
                }
                launched.survivors.is_empty()
            }
            Target::Attached(attached) => !any_alive(&attached.covered),
            _ => false,
        }
    }
}

impl Launched {
    fn new(pid: u32, with_children: bool) -> Result<Launched> {
        let mut launched = Launched { pid, other_children: None, survivors: vec![pid] };
        if with_children {
            nix::sys::prctl::set_child_subreaper(true).context("cannot adopt the program's orphans")?;
            let mut others = Families::read().children(std::process::id()).to_vec();
            others.retain(|&child| child != pid);
            launched.other_children = Some(others);
        }
        Ok(launched)
    }

    /// The program and its descendants, as far as they can be found and nobody has waited for them.
    pub fn processes(&self) -> Vec<u32> {
        match &self.other_children {
            Some(others) => Families::read().tree(&[std::process::id()], others).split_off(1),
            None if procfs::is_alive(self.pid) => Families::read().tree(&[self.pid], &[]),
            None => Vec::new(),
        }
    }
}

impl Attached {
    fn new(ids: &[u32], with_children: bool) -> Result<Attached> {
        let mut pids = ids.iter().copied().map(running_process).collect::<Result<Vec<_>>>()?;
        pids.sort_unstable();
        pids.dedup();
        let mut attached = Attached { pids, with_children, covered: Vec::new(), left_out: Vec::new() };
        attached.look_again();
        Ok(attached)
    }

    pub fn with_children(&self) -> bool {
        self.with_children
    }

    /// The processes to observe now. A sampler asks until it has them all, since new ones can start.
    pub fn wanted(&mut self) -> &[u32] {
        if self.with_children {
            self.look_again();
        }
        &self.covered
    }

    fn look_again(&mut self) {
        // The recorder itself descends from the shell that it may be asked to record.
        let mut family = Families::read().tree(&self.pids, &[std::process::id()]);
        family.retain(|&pid| procfs::is_alive(pid));
        let is_covered =
            |pid: &u32| self.pids.contains(pid) || self.with_children && procfs::may_inspect(*pid);
        (self.covered, self.left_out) = family.into_iter().partition(is_covered);
    }
}
