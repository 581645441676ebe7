//! Chooses between the two samplers: perf events, or ptrace where those are denied.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail};

use super::catcher::Catcher;
use super::interpreters::Interpreters;
use super::perf::{self, Perf};
use super::program::Program;
use super::ptrace::Ptrace;
use super::sampler::Sampler;
use super::target::Target;
use super::watched::Watched;
use super::{Options, SamplerChoice, permissions};

/// Opens the best sampler that is wanted and allowed.
pub fn open_sampler<'a>(
    options: &Options,
    target: &mut Target,
    program: Option<&'a Program>,
    interpreters: &Arc<Interpreters>,
    catcher: Option<&'a Catcher>,
) -> Result<Box<dyn Sampler + 'a>> {
    if options.sampler == SamplerChoice::Ptrace {
        return Ok(Box::new(Ptrace::open(options, target, program, interpreters, catcher)?));
    }
    let denial = match perf::Abilities::probe() {
        Ok(abilities) => {
            let perf = Perf::open(options, target, abilities, interpreters)?;
            let Some(catcher) = catcher else { return Ok(Box::new(perf)) };
            return Ok(Box::new(
                Watched::new(perf, catcher, target, program).context("--catch-crash needs ptrace")?,
            ));
        }
        Err(errno) => permissions::perf_denial(errno),
    };
    if options.sampler == SamplerChoice::Perf || Ptrace::lacks(options).is_some() {
        bail!("{denial}");
    }
    let ptrace = Ptrace::open(options, target, program, interpreters, catcher)
        .map_err(|error| anyhow!("{error}. Before that, {denial}"))?;
    options.say(&format!("sampling with ptrace, which briefly stops the program, because {denial}"));
    Ok(Box::new(ptrace))
}
