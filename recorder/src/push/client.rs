//! Makes one request, and says what its failure means for the next.

use std::io::Read;
use std::time::Duration;

use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use serde_json::Value;
use ureq::Body;
use ureq::http::{Response, StatusCode};

use super::credentials::{self, Credentials};
use super::{Receiver, messages};

const TIMEOUT: Duration = Duration::from_secs(10);
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(3600);
/// How much of an answer is read, and how much of that is shown.
const ANSWER_BYTES: u64 = 64 << 10;
const SHOWN_WIDTH: usize = 400;

pub struct Client {
    pub receiver: Receiver,
    agent: ureq::Agent,
}

pub struct Failure {
    pub outlook: Outlook,
    /// The same for failures of one kind, unlike `message`.
    pub kind: String,
    pub message: String,
    /// Zero unless the server has said.
    pub retry_after: Duration,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Outlook {
    /// The server is busy, or out of reach.
    TryAgain,
    /// It will take nothing until somebody changes something.
    NeedsMending,
    /// It does not want this profile, and may take others.
    Unwanted,
}

impl Client {
    pub fn new(receiver: Receiver) -> Client {
        let config = ureq::Agent::config_builder()
            .user_agent(concat!("unspool/", env!("CARGO_PKG_VERSION")))
            .http_status_as_error(false)
            // Following one would turn the request into a GET, which a page for signing in answers with 200.
            .max_redirects(0)
            .timeout_global(Some(TIMEOUT));
        #[cfg(target_os = "linux")]
        let config = config.tls_config(crate::files::tls::config());
        Client { receiver, agent: config.build().into() }
    }

    pub fn send(&self, body: &[u8]) -> Result<(), Failure> {
        // Each time, since a file of credentials may be renewed.
        let credentials = Credentials::read()
            .map_err(|error| self.failure(Outlook::NeedsMending, format!("{error:#}"), ""))?;
        let mut request =
            self.agent.post(&self.receiver.url).content_type(messages::content_type(self.receiver.server));
        for (name, value) in &credentials.headers {
            request = request.header(*name, value);
        }
        let mut response = request.send(body).map_err(|error| self.unanswered(&error))?;
        let (status, is_page) = (response.status(), response.body().mime_type() == Some("text/html"));
        let answer = credentials.hide_in(&answer_in(&mut response));
        let (outlook, remedy) = match status.as_u16() {
            200..=299 if !is_page => return Ok(()),
            400 | 413 | 422 => (Outlook::Unwanted, String::new()),
            408 | 429 | 500.. => (Outlook::TryAgain, String::new()),
            401 | 403 if credentials.are_given() => (Outlook::NeedsMending, "; check the credentials".into()),
            401 | 403 => (Outlook::NeedsMending, format!("; {}", credentials::REMEDY)),
            _ => (Outlook::NeedsMending, "; check the URL and --server".into()),
        };
        let answer = match console::truncate_str(&answer, SHOWN_WIDTH, "…") {
            _ if is_page => " with a web page".into(),
            text if text.is_empty() => String::new(),
            text => format!(": {text}"),
        };
        let failure = self.failure(outlook, format!("it answered {}", in_words(status)), &(answer + &remedy));
        Err(Failure {
            retry_after: retry_after(&response).unwrap_or_default().min(LONGEST_RETRY_AFTER),
            ..failure
        })
    }

    fn unanswered(&self, error: &ureq::Error) -> Failure {
        #[cfg(target_os = "linux")]
        if let Some(cause) = crate::files::tls::explain(error) {
            return self.failure(Outlook::NeedsMending, cause.to_string(), "");
        }
        let cause = match error {
            ureq::Error::Timeout(_) => format!("it did not answer within {} s", TIMEOUT.as_secs()),
            ureq::Error::Io(error) => error.to_string(),
            other => other.to_string(),
        };
        self.failure(Outlook::TryAgain, cause, "")
    }

    fn failure(&self, outlook: Outlook, kind: String, details: &str) -> Failure {
        let message = format!("cannot send to {}: {kind}{details}", self.receiver.url);
        Failure { outlook, kind, message, retry_after: Duration::ZERO }
    }
}

fn in_words(status: StatusCode) -> String {
    format!("{} {}", status.as_u16(), status.canonical_reason().unwrap_or_default()).trim_end().into()
}

/// Both servers put the cause of an error in a field of a JSON object.
fn answer_in(response: &mut Response<Body>) -> String {
    let mut bytes = Vec::new();
    // The status says what matters, even if the rest does not arrive.
    let _ = response.body_mut().as_reader().take(ANSWER_BYTES).read_to_end(&mut bytes);
    let message = serde_json::from_slice(&bytes)
        .ok()
        .and_then(|json: Value| Some(json.get("message")?.as_str()?.to_owned()));
    message.unwrap_or_else(|| String::from_utf8_lossy(&bytes).trim().into())
}

/// It is given in seconds, or as a date.
fn retry_after(response: &Response<Body>) -> Option<Duration> {
    let text = response.headers().get("Retry-After")?.to_str().ok()?.trim();
    text.parse().map(Duration::from_secs).ok().or_else(|| {
        DateTimeParser::new().parse_timestamp(text).ok()?.duration_since(Timestamp::now()).try_into().ok()
    })
}
