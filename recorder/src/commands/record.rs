//! `recorder record`.

use std::process::ExitCode;

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {}

pub fn run(_: Args) -> anyhow::Result<ExitCode> {
    anyhow::bail!("this build has no `record` command")
}
