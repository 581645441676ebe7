//! Gets one file from one server, within the limits that the user has set.

use std::io::{ErrorKind, Read, Write};
use std::path::Path;
use std::time::Instant;

use anyhow::{Context, anyhow};
use indicatif::{ProgressBar, ProgressStyle};
use tempfile::NamedTempFile;
use ureq::config::RedirectAuthHeaders;

use super::Request;
use super::cache::Entry;
use super::server::{Address, Server};
use super::settings::Settings;
use crate::files::open_regular;
use crate::terminal::{printable, warn};

/// A server must send this much in each `DEBUGINFOD_TIMEOUT`.
const STRIDE: u64 = 100 << 10;

pub struct Client {
    settings: Settings,
    agent: ureq::Agent,
}

pub enum Failure {
    /// The server does not have the file.
    Missing,
    /// This file is not acceptable, though others may be.
    File(anyhow::Error),
    /// Asking again may help.
    Transient(anyhow::Error),
    Server(anyhow::Error),
}

/// The file, and the signature that came with it.
type Download = (NamedTempFile, Option<String>);

struct Answer {
    body: Box<dyn Read>,
    size: Option<u64>,
    signature: Option<String>,
}

impl Client {
    pub fn new(settings: Settings) -> Client {
        let config = ureq::Agent::config_builder()
            .user_agent(concat!("unspool/", env!("CARGO_PKG_VERSION")))
            .redirect_auth_headers(RedirectAuthHeaders::SameHost)
            .timeout_resolve(settings.timeout)
            .timeout_connect(settings.timeout)
            .timeout_recv_response(settings.timeout)
            .timeout_per_read(settings.timeout)
            .timeout_global(settings.most_time);
        #[cfg(target_os = "linux")]
        let config = config.tls_config(crate::files::tls::config());
        Client { settings, agent: config.build().into() }
    }

    pub fn download(&self, server: &Server, request: &Request, entry: &Entry) -> Result<Download, Failure> {
        let mut retries = 0..self.settings.retries;
        loop {
            if self.settings.verbose {
                warn(&format!("asking for {server}/{}, for {}", request.route, request.name));
            }
            match self.attempt(server, request, entry) {
                Err(Failure::Transient(_)) if retries.next().is_some() => {}
                outcome => return outcome,
            }
        }
    }

    fn attempt(&self, server: &Server, request: &Request, entry: &Entry) -> Result<Download, Failure> {
        let style = ProgressStyle::with_template("Asking debuginfod for {msg}: {bytes} of {total_bytes}");
        let progress = ProgressBar::no_length().with_style(style.expect("the template is valid"));
        progress.set_message(printable(request.name));
        let Answer { body, size, signature } = match &server.address {
            Address::Url(url) => self.ask(&format!("{url}/{}", request.route))?,
            Address::Folder(folder) => look_in(folder, &request.route)?,
        };
        if server.needs_signatures && signature.is_none() {
            return Err(Failure::File(anyhow!("it came without the signature that ima:enforcing asks for")));
        }
        self.check_size(size.unwrap_or(0))?;
        progress.set_length(size.unwrap_or(0));
        Ok((self.receive(progress.wrap_read(body), size, entry)?, signature))
    }

    fn ask(&self, url: &str) -> Result<Answer, Failure> {
        if !(url.starts_with("http:") || cfg!(target_os = "linux") && url.starts_with("https:")) {
            return Err(Failure::Server(anyhow!("only http, file and, on Linux, https can be used")));
        }
        let mut request = self.agent.get(url);
        for (name, value) in &self.settings.headers {
            request = request.header(name, value);
        }
        if let Some(most) = self.settings.most_bytes {
            request = request.header("X-DEBUGINFOD-MAXSIZE", most);
        }
        let response = request.call().map_err(|error| self.explain(error))?;
        let header = |name| Some(response.headers().get(name)?.to_str().ok()?.to_owned());
        let size = response.body().content_length().or_else(|| header("X-DEBUGINFOD-SIZE")?.parse().ok());
        let signature = header("X-DEBUGINFOD-IMASIGNATURE");
        Ok(Answer { body: Box::new(response.into_body().into_reader()), size, signature })
    }

    fn receive(
        &self,
        mut body: impl Read,
        size: Option<u64>,
        entry: &Entry,
    ) -> Result<NamedTempFile, Failure> {
        let mut file = entry.draft().map_err(Failure::Server)?;
        let mut buffer = vec![0; 64 << 10];
        let (mut total, mut stride_began) = (0, Instant::now());
        loop {
            let count = body.read(&mut buffer).map_err(|error| self.explain(error.into()))?;
            if count == 0 {
                return match size.filter(|&size| total < size) {
                    Some(size) => Err(Failure::Transient(anyhow!("it sent only {total} of {size} bytes"))),
                    None => Ok(file),
                };
            }
            let strides = total / STRIDE;
            total += count as u64;
            self.check_size(total)?;
            file.write_all(&buffer[..count])
                .with_context(|| entry.cannot_write())
                .map_err(Failure::Server)?;
            if total / STRIDE > strides {
                stride_began = Instant::now();
            } else if self.settings.timeout.is_some_and(|timeout| stride_began.elapsed() > timeout) {
                return Err(too_slow());
            }
        }
    }

    fn check_size(&self, size: u64) -> Result<(), Failure> {
        if self.settings.most_bytes.is_some_and(|most| size > most) { Err(too_large()) } else { Ok(()) }
    }

    fn explain(&self, error: ureq::Error) -> Failure {
        #[cfg(target_os = "linux")]
        if let Some(cause) = crate::files::tls::explain(&error) {
            return Failure::Server(cause);
        }
        match error {
            ureq::Error::StatusCode(404) => Failure::Missing,
            ureq::Error::StatusCode(406) if self.settings.most_bytes.is_some() => too_large(),
            ureq::Error::StatusCode(status @ (401 | 403)) => Failure::Server(anyhow!(
                "it refused access with status {status}; DEBUGINFOD_HEADERS_FILE can hold credentials"
            )),
            ureq::Error::Timeout(ureq::Timeout::Global) => {
                Failure::File(anyhow!("it took longer than DEBUGINFOD_MAXTIME allows"))
            }
            ureq::Error::Timeout(_) => too_slow(),
            ureq::Error::StatusCode(500..) | ureq::Error::Io(_) => Failure::Transient(error.into()),
            _ => Failure::Server(error.into()),
        }
    }
}

fn look_in(folder: &Path, route: &str) -> Result<Answer, Failure> {
    match open_regular(&folder.join(route)) {
        Ok(file) => {
            let size = file.metadata().ok().map(|file| file.len());
            Ok(Answer { body: Box::new(file), size, signature: None })
        }
        Err(_) if !folder.is_dir() => Err(Failure::Server(anyhow!("there is no such folder"))),
        Err(error) if error.kind() == ErrorKind::NotFound => Err(Failure::Missing),
        Err(error) => Err(Failure::File(error.into())),
    }
}

fn too_large() -> Failure {
    Failure::File(anyhow!("it is larger than DEBUGINFOD_MAXSIZE allows"))
}

fn too_slow() -> Failure {
    Failure::Server(anyhow!("it sent less than 100 KB within DEBUGINFOD_TIMEOUT"))
}
