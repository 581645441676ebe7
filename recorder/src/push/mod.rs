//! Sends profiles to Pyroscope or Parca. Nothing else in the recorder sends any.

mod client;
mod credentials;
#[cfg(target_os = "linux")]
mod follower;
mod messages;

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use unspool_core::analysis::{self, Query};
use unspool_core::binary::FileFinder;
use unspool_core::export::{self, Series};
use unspool_core::load;
use unspool_core::profile::Profile;

pub use client::{Client, Failure, Outlook};
#[cfg(target_os = "linux")]
pub use follower::Follower;

use crate::files;

/// Pyroscope takes 30 labels, of which we set four, and values of this length.
const MOST_LABELS: usize = 26;
const MOST_VALUE_BYTES: usize = 2048;
const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, Default, clap::ValueEnum)]
pub enum Server {
    /// Also Grafana Alloy and Grafana Cloud
    #[default]
    Pyroscope,
    Parca,
}

/// Where profiles go, and what is said of them.
#[derive(Clone)]
pub struct Receiver {
    /// With the route.
    url: String,
    server: Server,
    labels: BTreeMap<String, String>,
}

impl Receiver {
    /// `labels` are each KEY=VALUE. No message repeats a URL that may hold a secret.
    pub fn new(url: &str, server: Server, labels: &[String]) -> Result<Receiver> {
        ensure!(
            !url.contains(['@', '?']),
            "the URL has a user, a password or a query, which others could read in the list of processes; {}",
            credentials::REMEDY
        );
        let has_host =
            url.parse::<ureq::http::Uri>().is_ok_and(|uri| uri.host().is_some_and(|host| !host.is_empty()));
        let has_scheme = url.starts_with("http://") || url.starts_with("https://");
        ensure!(has_host && has_scheme, "`{url}` is no URL of a server; write it as http://localhost:4040");
        ensure!(
            cfg!(target_os = "linux") || url.starts_with("http://"),
            "only the Linux build can use https"
        );
        ensure!(
            labels.len() <= MOST_LABELS,
            "a server takes only {MOST_LABELS} labels beside ours; give fewer"
        );
        credentials::Credentials::read()?;
        let route = messages::route(server);
        let url = format!("{}{route}", url.trim_end_matches('/').trim_end_matches(route));
        Ok(Receiver {
            url,
            server,
            labels: labels.iter().map(|label| parse_label(label)).collect::<Result<_>>()?,
        })
    }

    /// A request for each series. A server that refuses one of several does not say which, and keeps the others.
    pub fn requests(&self, profile: &Profile) -> Vec<Vec<u8>> {
        let request = |Series { name, host, service, container, pprof }| {
            let service = if String::is_empty(&service) { "unknown".into() } else { service };
            let own = [
                ("__name__", name),
                ("host", host),
                ("service_name", service),
                ("container", container.unwrap_or_default()),
            ];
            let own = own
                .into_iter()
                .filter(|(_, value)| !value.is_empty())
                .map(|(key, value)| (key.into(), value));
            messages::body(self.server, own.chain(self.labels.clone()).collect(), pprof)
        };
        export::series(profile).into_iter().map(request).collect()
    }
}

/// With inlined code, and with an interpreter's frames folded, as a report has them.
pub fn read(path: &Path, finder: &dyn FileFinder) -> Result<Profile> {
    let options = load::Options { unsampled_files: false, ..load::Options::default() };
    let profile = load::open(&files::open_profile(path)?, finder, &options, &mut |_| {});
    Ok(analysis::narrow(
        profile.with_context(|| path.display().to_string())?,
        &Query { inline: true, interpreter: false, ..Query::default() },
    ))
}

/// How long to wait after so many failures in a row. Machines that failed together do not come back together.
pub fn pause_after(failures: u32, failure: &Failure) -> Duration {
    let longest = FIRST_PAUSE.saturating_mul(1 << failures.saturating_sub(1).min(16)).min(LONGEST_PAUSE);
    let chance = f64::from(getrandom::u32().unwrap_or(0)) / f64::from(u32::MAX);
    longest.mul_f64(0.5 + chance / 2.0).max(failure.retry_after)
}

fn parse_label(label: &str) -> Result<(String, String)> {
    let Some((key, value)) =
        label.split_once('=').filter(|(key, value)| !key.is_empty() && !value.is_empty())
    else {
        bail!("--label {label}: write it as KEY=VALUE, such as region=eu");
    };
    let is_plain = key.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    ensure!(
        is_plain && !key.starts_with("__") && !key.starts_with(|c: char| c.is_ascii_digit()),
        "--label {key}: a key has only letters, digits and _, and begins with neither a digit nor __"
    );
    ensure!(value.len() <= MOST_VALUE_BYTES, "--label {key}: a value has {MOST_VALUE_BYTES} bytes at most");
    Ok((key.into(), value.into()))
}
