//! The options of `recorder record` for a recording that goes on for days.

#![cfg_attr(not(target_os = "linux"), allow(dead_code, reason = "only Linux records"))]

use bytesize::ByteSize;

use super::input::parse_time;
#[cfg(target_os = "linux")]
use crate::capture::{Keeping, Limit};
use crate::push::{Receiver, Server};

const SHORTEST: u64 = 100_000_000;
const LEAST_BYTES: u64 = 10_000;
const DEFAULT_BYTES_IN_MEMORY: u64 = 256_000_000;

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Always on", group = clap::ArgGroup::new("sliced").args(["keep", "rotate"]))]
pub struct AlwaysOn {
    /// Hold only the last stretch, such as 5m, in memory. SIGUSR2 writes it to NAME-TIME.spool, and the end to NAME.spool
    #[arg(long, value_name = "DURATION", value_parser = length)]
    keep: Option<u64>,
    /// With --keep, also write when a span, or one of this name, lasts longer (repeatable)
    #[arg(long, value_name = "[NAME=]DURATION", value_parser = limit, requires = "keep", conflicts_with = "rotate")]
    on_span: Vec<(Option<String>, u64)>,
    /// With --keep and --off-cpu, also write when a thread, or one of this name, has waited longer (repeatable)
    #[arg(long, value_name = "[THREAD=]DURATION", value_parser = limit, requires_all = ["keep", "off_cpu"], conflicts_with = "rotate")]
    on_wait: Vec<(Option<String>, u64)>,
    /// Write a file for each stretch of this length, such as 1m, into the folder of -o [default: recordings]
    #[arg(long, value_name = "DURATION", value_parser = length)]
    rotate: Option<u64>,
    /// Remove the oldest rotated files beyond this size, such as 2GB. With --keep, the most to hold [default: 256MB]
    #[arg(long, value_name = "BYTES", value_parser = size, requires = "sliced")]
    max_size: Option<u64>,
    /// Send each rotated file to this server. Credentials come from UNSPOOL_PUSH_TOKEN, or UNSPOOL_PUSH_USER and
    /// UNSPOOL_PUSH_PASSWORD
    #[arg(long, value_name = "URL", requires = "rotate", conflicts_with = "keep")]
    push: Option<String>,
    /// The kind of that server [default: pyroscope]
    #[arg(long, value_enum, requires = "push")]
    server: Option<Server>,
    /// A label for every profile that is sent (repeatable)
    #[arg(long, value_name = "KEY=VALUE", requires = "push")]
    label: Vec<String>,
}

impl AlwaysOn {
    #[cfg(target_os = "linux")]
    pub fn keeping(&self) -> Keeping {
        let limits = |given: &[_]| {
            given.iter().cloned().map(|(name, nanoseconds)| Limit { name, nanoseconds }).collect()
        };
        match (self.keep, self.rotate) {
            (Some(length), _) => Keeping::Last {
                length,
                most_bytes: self.max_size.unwrap_or(DEFAULT_BYTES_IN_MEMORY),
                on_spans: limits(&self.on_span),
                on_waits: limits(&self.on_wait),
            },
            (None, Some(every)) => Keeping::Rotated { every, most_bytes: self.max_size },
            (None, None) => Keeping::OneFile,
        }
    }

    pub fn receiver(&self) -> anyhow::Result<Option<Receiver>> {
        self.push
            .as_ref()
            .map(|url| Receiver::new(url, self.server.unwrap_or_default(), &self.label))
            .transpose()
    }
}

fn length(text: &str) -> Result<u64, String> {
    Some(parse_time(text)?)
        .filter(|&length| length >= SHORTEST)
        .ok_or("give at least 100ms, such as 10s or 5m".into())
}

fn limit(text: &str) -> Result<(Option<String>, u64), String> {
    let (name, length) =
        text.rsplit_once('=').map_or((None, text), |(name, length)| (Some(name.into()), length));
    Ok((name, parse_time(length)?))
}

fn size(text: &str) -> Result<u64, &'static str> {
    let bytes = text.parse().ok().map(|size: ByteSize| size.0);
    bytes.filter(|&bytes| bytes >= LEAST_BYTES).ok_or("give a size of at least 10KB, such as 500MB or 2GiB")
}
