//! A server on loopback for one page and a fixed list of files.
//!
//! Other users of the machine are kept out by the secret in the path, and other web sites by the Host
//! check, which a name that was made to resolve to 127.0.0.1 fails.

use std::io::{self, Read};
use std::net::{Ipv4Addr, TcpListener};
use std::ops::Range;
use std::process::ExitCode;

use anyhow::{Context, anyhow};
use tiny_http::{Header, Method, Request, Response, ResponseBox};
use unspool_core::source::{InMemory, Source};

pub struct Server {
    http: tiny_http::Server,
    port: u16,
    secret: String,
    page: Source,
    files: Vec<Source>,
}

/// A file's address, relative to the page's.
pub fn route_of(index: usize) -> String {
    format!("files/{index}")
}

impl Server {
    pub fn bind(port: u16, page: String, files: Vec<Source>) -> anyhow::Result<Server> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))
            .with_context(|| format!("cannot listen on port {port}; choose another, or leave out --port"))?;
        let port = listener.local_addr()?.port();
        let mut secret = [0; 16];
        getrandom::fill(&mut secret).map_err(|error| anyhow!("no random numbers: {error}"))?;
        let secret = format!("{:032x}", u128::from_le_bytes(secret));
        let http = tiny_http::Server::from_listener(listener, None).map_err(|error| anyhow!(error))?;
        Ok(Server { http, port, secret, page: InMemory::source("", page.into()), files })
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}/{}/", self.port, self.secret)
    }

    /// Serves until the process is stopped.
    pub fn run(self) -> anyhow::Result<ExitCode> {
        loop {
            let request = self.http.recv().context("cannot accept connections")?;
            let response = self.answer(&request);
            // A reader that stalls or leaves holds up nobody else.
            std::thread::spawn(move || request.respond(response));
        }
    }

    fn answer(&self, request: &Request) -> ResponseBox {
        let header = |name| request.headers().iter().find(|h| h.field.equiv(name)).map(|h| h.value.as_str());
        if !header("Host").is_some_and(is_loopback) {
            return refusal(403, "Use the address that `recorder view` printed.");
        }
        if !matches!(request.method(), Method::Get | Method::Head) {
            return refusal(405, "Only GET and HEAD are answered.");
        }
        let path = request.url().split('?').next().unwrap_or_default();
        let route = path.strip_prefix('/').and_then(|path| path.strip_prefix(&self.secret));
        let file = |index: &str| self.files.get(index.parse::<usize>().ok()?);
        match route {
            Some("") => with(refusal(308, ""), "Location", &format!("/{}/", self.secret)),
            Some("/") => contents(&self.page, "text/html; charset=utf-8", None),
            _ => match route.and_then(|route| route.strip_prefix("/files/")).and_then(file) {
                Some(file) => contents(file, "application/octet-stream", header("Range")),
                None => refusal(404, "Use the whole address that `recorder view` printed."),
            },
        }
    }
}

/// Any port will do, since `ssh -L` may forward another.
fn is_loopback(host: &str) -> bool {
    let name =
        host.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok()).map_or(host, |pair| pair.0);
    ["127.0.0.1", "localhost", "[::1]"].iter().any(|allowed| name.eq_ignore_ascii_case(allowed))
}

fn contents(file: &Source, kind: &str, wanted: Option<&str>) -> ResponseBox {
    let size = file.size();
    let part = wanted.and_then(|wanted| byte_range(wanted, size));
    let range = part.clone().unwrap_or(0..size);
    let body = Body { file: file.clone(), unsent: range.clone() };
    let length = usize::try_from(range.end.saturating_sub(range.start)).ok();
    let whole = Response::empty(200).with_data(io::BufReader::with_capacity(1 << 18, body), length);
    let whole = with(whole.with_chunked_threshold(usize::MAX).boxed(), "Content-Type", kind);
    let response = match part {
        None => whole,
        Some(part) if part.is_empty() => with(refusal(416, ""), "Content-Range", &format!("bytes */{size}")),
        Some(Range { start, end }) => {
            with(whole.with_status_code(206), "Content-Range", &format!("bytes {start}-{}/{size}", end - 1))
        }
    };
    let headers = [
        ("Accept-Ranges", "bytes"),
        ("Cache-Control", "no-store"),
        ("Cross-Origin-Resource-Policy", "same-origin"),
        ("Referrer-Policy", "no-referrer"),
        ("X-Content-Type-Options", "nosniff"),
    ];
    headers.into_iter().fold(response, |response, (name, value)| with(response, name, value))
}

/// None for what is not one range of bytes; HTTP then has the whole file sent.
fn byte_range(header: &str, size: u64) -> Option<Range<u64>> {
    Some(match header.strip_prefix("bytes=")?.split_once('-')? {
        ("", last) => size.saturating_sub(last.parse().ok()?)..size,
        (first, "") => first.parse().ok()?..size,
        (first, last) => first.parse().ok()?..size.min(last.parse::<u64>().ok()?.saturating_add(1)),
    })
}

fn refusal(status: u16, text: &str) -> ResponseBox {
    Response::from_string(text).with_status_code(status).boxed()
}

fn with(response: ResponseBox, name: &str, value: &str) -> ResponseBox {
    response.with_header(Header::from_bytes(name, value).expect("our headers are ASCII"))
}

struct Body {
    file: Source,
    unsent: Range<u64>,
}

impl Read for Body {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = (self.unsent.end - self.unsent.start).min(buffer.len() as u64) as usize;
        self.file.read_at(self.unsent.start, &mut buffer[..length]).map_err(io::Error::other)?;
        self.unsent.start += length as u64;
        Ok(length)
    }
}
