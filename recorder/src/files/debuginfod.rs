//! Downloads debug files from the servers in `DEBUGINFOD_URLS`, into the cache that gdb and perf share.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use unspool_core::elf::{Elf, Role, Wanted, base_name};

use super::{cache_home, open};
use crate::terminal::{printable, warn};

/// For a server to start answering, unless `DEBUGINFOD_TIMEOUT` says otherwise.
const ANSWER_SECONDS: u64 = 30;
/// For a whole download, unless `DEBUGINFOD_MAXTIME` says otherwise.
const DOWNLOAD_SECONDS: u64 = 900;
/// How long an empty file in the cache stands for "no server has this".
const MISS_LASTS: Duration = Duration::from_secs(600);

pub struct Debuginfod {
    servers: Vec<Server>,
    cache: PathBuf,
    agent: ureq::Agent,
}

struct Server {
    url: String,
    /// A server that failed once is not waited for again.
    failed: AtomicBool,
}

impl Debuginfod {
    pub fn from_environment() -> Option<Debuginfod> {
        let urls = std::env::var("DEBUGINFOD_URLS").ok()?;
        let server = |url: &str| Server { url: url.trim_end_matches('/').into(), failed: false.into() };
        // The list may also hold settings, such as `ima:enforcing`.
        let servers: Vec<_> =
            urls.split_whitespace().filter(|url| !url.starts_with("ima:")).map(server).collect();
        let chosen = std::env::var_os("DEBUGINFOD_CACHE_PATH").map(PathBuf::from);
        let cache = chosen.or_else(|| Some(cache_home()?.join("debuginfod_client")))?;
        let answer = time_limit("DEBUGINFOD_TIMEOUT", ANSWER_SECONDS);
        let config = ureq::Agent::config_builder()
            .user_agent(concat!("unspool/", env!("CARGO_PKG_VERSION")))
            .timeout_resolve(answer)
            .timeout_connect(answer)
            .timeout_recv_response(answer)
            .timeout_recv_body(time_limit("DEBUGINFOD_MAXTIME", DOWNLOAD_SECONDS));
        #[cfg(target_os = "linux")]
        let config = config.tls_config(tls());
        (!servers.is_empty()).then(|| Debuginfod { servers, cache, agent: config.build().into() })
    }

    /// The path of the file in the cache, once it is there.
    pub fn fetch(&self, wanted: &Wanted) -> Option<PathBuf> {
        let id = wanted.identity.build_id().filter(|id| !id.is_empty())?;
        let kind = match wanted.role {
            Role::Binary => "executable",
            Role::Debug => "debuginfo",
            _ => return None,
        };
        let path = self.cache.join(&id).join(kind);
        match path.metadata() {
            Ok(file) if file.len() > 0 => return Some(path),
            Ok(miss) if miss.modified().ok()?.elapsed().is_ok_and(|age| age < MISS_LASTS) => return None,
            _ => {}
        }
        let mut refusals = 0;
        for server in self.servers.iter().filter(|server| !server.failed.load(Ordering::Relaxed)) {
            match self.download(&format!("{}/buildid/{id}/{kind}", server.url), wanted, &path) {
                Ok(()) => return Some(path),
                Err(error) if matches!(error.downcast_ref(), Some(ureq::Error::StatusCode(404))) => {
                    refusals += 1
                }
                Err(error) if !server.failed.swap(true, Ordering::Relaxed) => {
                    warn(&format!("{}: {error:#}; going on without this debuginfod server", server.url));
                }
                Err(_) => {}
            }
        }
        if refusals == self.servers.len() {
            let _ = fs::create_dir_all(self.cache.join(&id)).and_then(|()| File::create(&path));
        }
        None
    }

    fn download(&self, url: &str, wanted: &Wanted, path: &Path) -> anyhow::Result<()> {
        anyhow::ensure!(cfg!(target_os = "linux") || url.starts_with("http:"), "https needs the Linux build");
        let name = printable(wanted.paths.first().map_or("", |path| base_name(path)));
        let style = ProgressStyle::with_template("Asking debuginfod for {msg}: {bytes} of {total_bytes}")?;
        let progress = ProgressBar::no_length().with_style(style).with_message(name);
        progress.tick();
        let body = self.agent.get(url).call()?.into_body();
        progress.set_length(body.content_length().unwrap_or(0));
        fs::create_dir_all(path.parent().unwrap_or(path))?;
        let mut file = tempfile::NamedTempFile::new_in(&self.cache)?;
        io::copy(&mut progress.wrap_read(body.into_reader()), &mut file)?;
        // Other tools trust this cache, so an error page must not get into it.
        let is_build = Elf::open(open(file.path())?).is_ok_and(|elf| elf.is_build(&wanted.identity));
        anyhow::ensure!(is_build, "it sent another file than the one asked for");
        file.persist(path)?;
        Ok(())
    }
}

/// Only on Linux, since ring is partly C and the reading commands must build anywhere.
#[cfg(target_os = "linux")]
fn tls() -> ureq::tls::TlsConfig {
    #[allow(deprecated, reason = "it lacks post-quantum key exchange, but builds without CMake")]
    let provider = rustls::crypto::ring::default_provider();
    ureq::tls::TlsConfig::builder().unversioned_rustls_crypto_provider(provider.into()).build()
}

/// As in elfutils, zero or less means no limit.
fn time_limit(variable: &str, default_seconds: u64) -> Option<Duration> {
    let chosen = std::env::var(variable).ok().and_then(|text| text.parse::<i32>().ok());
    let seconds = chosen.map_or(default_seconds, |seconds| seconds.max(0) as u64);
    (seconds > 0).then(|| Duration::from_secs(seconds))
}
