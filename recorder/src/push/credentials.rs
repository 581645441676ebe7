//! What proves to a server who is sending. It comes from the environment or from files, and is never shown.

use std::env::{VarError, var, var_os};
use std::io::read_to_string;

use anyhow::{Context, Result, bail, ensure};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use crate::files::open_regular;

const TOKEN: &str = "UNSPOOL_PUSH_TOKEN";
const USER: &str = "UNSPOOL_PUSH_USER";
const PASSWORD: &str = "UNSPOOL_PUSH_PASSWORD";
const TENANT: &str = "UNSPOOL_PUSH_TENANT";
pub const REMEDY: &str = "set UNSPOOL_PUSH_TOKEN, or UNSPOOL_PUSH_USER and UNSPOOL_PUSH_PASSWORD";

pub struct Credentials {
    pub headers: Vec<(&'static str, String)>,
    secrets: Vec<String>,
}

impl Credentials {
    pub fn read() -> Result<Credentials> {
        let (authorization, secrets) = match (setting(TOKEN)?, setting(USER)?, setting(PASSWORD)?) {
            (None, None, None) => (None, Vec::new()),
            (Some(token), None, None) => (Some(format!("Bearer {token}")), vec![token]),
            (None, Some(user), Some(password)) => {
                let both = BASE64_STANDARD.encode(format!("{user}:{password}"));
                (Some(format!("Basic {both}")), vec![both, password])
            }
            _ => bail!("the credentials are incomplete, or of two kinds; {REMEDY}"),
        };
        let headers = [("Authorization", authorization), ("X-Scope-OrgID", setting(TENANT)?)];
        let headers = headers.into_iter().filter_map(|(name, value)| Some((name, value?))).collect();
        Ok(Credentials { headers, secrets })
    }

    pub fn are_given(&self) -> bool {
        !self.secrets.is_empty()
    }

    /// A server may repeat what it was sent.
    pub fn hide_in(&self, text: &str) -> String {
        self.secrets.iter().fold(text.into(), |text: String, secret| text.replace(secret, "…"))
    }
}

/// The variable's value, or else what is in the file that `NAME_FILE` names.
fn setting(name: &str) -> Result<Option<String>> {
    let value = match (var(name), var_os(format!("{name}_FILE")).filter(|path| !path.is_empty())) {
        (Ok(value), _) if !value.is_empty() => value,
        (Err(VarError::NotUnicode(_)), _) => bail!("{name} is no text; set it again"),
        // Its path is not shown, as that may be the secret itself, put in the wrong variable.
        (_, Some(path)) => open_regular(path.as_ref())
            .and_then(read_to_string)
            .with_context(|| format!("cannot read the file that {name}_FILE names"))?,
        (_, None) => return Ok(None),
    };
    let value = value.trim();
    ensure!(
        !value.is_empty() && !value.contains(char::is_control),
        "{name}, or its file, must have one line of text"
    );
    Ok(Some(value.into()))
}
