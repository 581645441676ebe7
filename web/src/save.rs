//! Writes what the page shows as a shared file or an export.

use serde::{Deserialize, Serialize};
use unspool_core::analysis::{Analysis, Audience, FunctionRef, Measure, Query, Renaming};
use unspool_core::events::base_name;
use unspool_core::export::{self, Format};
use unspool_core::profile::{FileId, Profile, SourceText};
use unspool_core::share;
use wasm_bindgen::JsError;

use crate::added::AddedFiles;

#[derive(Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct SaveRequest {
    format: Target,
    query: Query,
    /// As `recorder share` has them. Only a `spool` holds sources.
    sources: bool,
    redact: bool,
    /// Whether the baseline is saved beside it, so that redaction must give both the same names.
    #[serde(default)]
    compare: bool,
    /// Those that the saved view names.
    #[serde(default)]
    functions: Vec<FunctionRef>,
    #[serde(default)]
    spans: Vec<String>,
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "lowercase")]
#[cfg_attr(test, ts(rename = "SaveTarget"))]
enum Target {
    Spool,
    #[serde(untagged)]
    Export(Format),
}

/// What a shared file would be like.
#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct SavePlan {
    /// What its reader will miss.
    omissions: Vec<String>,
    /// What the request's measure, functions and spans are called in it.
    measure: Option<String>,
    functions: Vec<Option<FunctionRef>>,
    spans: Vec<String>,
}

pub struct Saver<'a> {
    pub analysis: &'a Analysis,
    pub added: &'a AddedFiles,
}

impl Saver<'_> {
    pub fn plan(&self, request: &SaveRequest) -> SavePlan {
        self.prepare(request).1
    }

    pub fn save(&self, request: &SaveRequest) -> Result<Vec<u8>, JsError> {
        let Target::Export(format) = request.format else {
            return Ok(share::write(&self.prepare(request).0[0], &mut share::compress_fast)?);
        };
        let measure = Some(self.analysis.measure(&request.query).key.clone());
        let interpreter = request.query.interpreter || format.keeps_interpreter();
        let query = Query { measure, interpreter, ..request.query.clone() };
        let mut profiles = [share::compact(&self.analysis.narrowed(&query))];
        if request.redact {
            share::redact(&mut profiles);
        }
        let mut bytes = Vec::new();
        export::write(&profiles[0], format, &mut bytes)?;
        Ok(bytes)
    }

    pub fn save_baseline(&self, request: &SaveRequest) -> Result<Vec<u8>, JsError> {
        let (profiles, _) = self.prepare(request);
        let baseline = profiles.get(1).ok_or_else(|| JsError::new("no baseline is open"))?;
        Ok(share::write(baseline, &mut share::compress_fast)?)
    }

    /// The profile and any baseline, as they are to be written.
    fn prepare(&self, request: &SaveRequest) -> (Vec<Profile>, SavePlan) {
        // Whoever opens a shared file can switch measures and an interpreter's frames, so it keeps them all.
        let (analysis, query) = (self.analysis, &Query { interpreter: true, ..request.query.clone() });
        let profile = analysis.narrowed(&Query { measure: None, ..query.clone() });
        let (profile, omissions) = self.shareable(&profile, request.sources);
        let mut profiles = vec![profile];
        if let Some(baseline) = request.compare.then(|| analysis.narrowed_baseline(query)).flatten() {
            profiles.push(self.shareable(&baseline, false).0);
        }
        let measure = Measure::all(&profiles[0]).iter().position(|it| it.key == analysis.measure(query).key);
        let renaming = Renaming::new(&profiles, &request.functions);
        let are_named =
            Vec::from_iter(profiles[0].span_names.iter().map(|it| request.spans.contains(&it.text)));
        if request.redact {
            share::redact(&mut profiles);
        }
        let named = profiles[0].span_names.iter().zip(are_named).filter(|(_, is_named)| *is_named);
        let spans = named.map(|(name, _)| name.text.clone()).collect();
        let measure = measure.and_then(|index| Some(Measure::all(&profiles[0]).get(index)?.key.clone()));
        let plan = SavePlan { omissions, measure, functions: renaming.references(&profiles), spans };
        (profiles, plan)
    }

    /// With what it leaves out.
    fn shareable(&self, profile: &Profile, with_sources: bool) -> (Profile, Vec<String>) {
        let mut profile = share::compact(profile);
        let mut remarks = Vec::new();
        if with_sources {
            remarks = self.attach_sources(&mut profile);
            share::attach_code(&mut profile, &self.added.binaries);
        } else {
            profile.attachments = Default::default();
        }
        let omissions = [share::omissions(&profile, with_sources, Audience::Page), remarks].concat();
        (profile, omissions)
    }

    /// Returns a sentence for each that is too large, or is not as it was compiled.
    fn attach_sources(&self, profile: &mut Profile) -> Vec<String> {
        let mut remarks = Vec::new();
        for file in (0..profile.files.len() as u32).map(FileId) {
            if profile.attachments.sources.iter().all(|source| source.file != file)
                && let Some(found) = self.added.text_of(&profile[file], profile)
            {
                let name = base_name(&profile[file].path).to_owned();
                remarks.extend(share::attach_source(
                    profile,
                    SourceText { file, bytes: found.bytes },
                    found.changed,
                    &name,
                ));
            }
        }
        remarks
    }
}
