//! Chooses between the two samplers: perf events, or ptrace where those are denied.

use std::sync::Arc;

use anyhow::{Result, anyhow, bail};

use super::interpreters::Interpreters;
use super::perf::{self, Perf};
use super::program::Program;
use super::ptrace::Ptrace;
use super::sampler::Sampler;
use super::target::Target;
use super::{Options, SamplerChoice, permissions};

/// Opens the best sampler that is wanted and allowed.
pub fn open_sampler<'a>(
    options: &Options,
    target: &mut Target,
    program: Option<&'a Program>,
    interpreters: &Arc<Interpreters>,
) -> Result<Box<dyn Sampler + 'a>> {
    if options.sampler == SamplerChoice::Ptrace {
        return Ok(Box::new(Ptrace::open(options, target, program, interpreters)?));
    }
    let denial = match perf::Abilities::probe() {
        Ok(abilities) => return Ok(Box::new(Perf::open(options, target, abilities, interpreters)?)),
        Err(errno) => permissions::perf_denial(errno),
    };
    if options.sampler == SamplerChoice::Perf || Ptrace::lacks(options).is_some() {
        bail!("{denial}");
    }
    let ptrace = Ptrace::open(options, target, program, interpreters)
        .map_err(|error| anyhow!("{error}. Before that, {denial}"))?;
    options.say(&format!("sampling with ptrace, which briefly stops the program, because {denial}"));
    Ok(Box::new(ptrace))
}
