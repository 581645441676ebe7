//! Puts data into the viewer's page, and takes it out again.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use super::ShareError;
use crate::source::{InMemory, Source, read_range};
use crate::spool::FormatError;

const OPENING: &str = r#"<script id="unspool-data" type="application/json">"#;

/// The page with a shared file inside, which opens at the URL fragment `state`. None if `page` is not the
/// viewer.
pub fn html(page: &str, name: &str, shared: &[u8], state: &str) -> Option<String> {
    page_with(page, &json!({ "name": name, "profile": BASE64_STANDARD.encode(shared), "state": state }))
}

/// The page with `data` as what it opens. None if `page` is not the viewer.
pub fn page_with(page: &str, data: &Value) -> Option<String> {
    let (before, after) = page.split_once(&format!("{OPENING}null<"))?;
    // No name can then close the element.
    let data = data.to_string().replace('<', "\\u003c");
    Some([before, OPENING, &data, "<", after].concat())
}

/// What a shared HTML file holds.
pub struct SharedPage {
    pub names: Vec<String>,
    /// The fields of the view at which it opens, as `name=value`.
    pub view: Vec<String>,
    pub profile: Source,
    pub baseline: Option<Source>,
}

/// None if it is some other page.
pub fn unwrap_html(source: &Source) -> Result<Option<SharedPage>, ShareError> {
    let bytes = read_range(&**source, 0, source.size()).map_err(FormatError::from)?;
    let page = String::from_utf8_lossy(&bytes);
    let Some((_, slot)) = page.split_once(OPENING) else { return Ok(None) };
    let damaged = || ShareError::Incomplete("contents");
    let data: Value =
        serde_json::from_str(slot.split('<').next().unwrap_or_default()).map_err(|_| damaged())?;
    let decoded = |file: &Value| {
        let bytes = file["profile"].as_str().map(|text| BASE64_STANDARD.decode(text).map_err(|_| damaged()));
        Ok::<_, ShareError>(bytes.transpose()?.map(|bytes| InMemory::source(source.name(), bytes)))
    };
    let Some(profile) = decoded(&data)? else { return Ok(None) };
    let fields = data["state"].as_str().unwrap_or_default().split('&');
    Ok(Some(SharedPage {
        names: [&data, &data["baseline"]]
            .iter()
            .filter_map(|file| Some(file["name"].as_str()?.into()))
            .collect(),
        view: fields
            .map(|field| percent_decode_str(&field.replace('+', " ")).decode_utf8_lossy().into())
            .collect(),
        profile,
        baseline: decoded(&data["baseline"])?,
    }))
}
