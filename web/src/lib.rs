//! The viewer's interface to the core, run in a worker. www/src/worker/protocol describes it.

mod added;
mod files;
mod opened;
#[cfg(test)]
mod protocol;
mod save;
mod usage;

use js_sys::{Float32Array, Float64Array, Function, JSON, Object, Reflect, Uint8Array, Uint32Array};
use serde::{Deserialize, Serialize};
use serde_json::from_str as parse;
use unspool_core::analysis::{Boxes, OwnRule, Timeline};
use unspool_core::load::{self, NewNames, Progress};
use unspool_core::share;
use wasm_bindgen::prelude::*;
use web_sys::Blob;

use added::AddedFiles;
use files::BrowserFile;
use opened::Opened;
use save::Saver;

#[wasm_bindgen]
#[derive(Default)]
pub struct Session {
    added: AddedFiles,
    opened: Option<Opened>,
    new_names: Option<Vec<NewNames>>,
    /// The rules under which its analysis was made.
    ownership: Vec<OwnRule>,
}

/// What any request may carry beside its own fields.
#[derive(Deserialize)]
struct Common {
    ownership: Vec<OwnRule>,
}

/// Of a histogram.
const MOST_BARS: usize = 48;

type Answer = Result<JsValue, JsValue>;

#[wasm_bindgen]
impl Session {
    #[wasm_bindgen(constructor)]
    pub fn new() -> Session {
        std::panic::set_hook(Box::new(|panic| wasm_bindgen::throw_str(&format!("Internal error: {panic}"))));
        Session::default()
    }

    #[wasm_bindgen(js_name = addFile)]
    pub fn add_file(&mut self, path: String, file: Blob, is_source: bool) -> Answer {
        object(&self.added.add(BrowserFile::from_blob(path, file), is_source))
    }

    #[wasm_bindgen(js_name = addUrl)]
    pub fn add_url(
        &mut self,
        path: String,
        url: String,
        size: f64,
        is_source: bool,
        is_newer: bool,
    ) -> Answer {
        object(&self.added.add(BrowserFile::from_url(path, url, size as u64, is_newer), is_source))
    }

    #[wasm_bindgen(js_name = useCopy)]
    pub fn use_copy(&self, id: usize, copy: Blob) {
        if let Some(entry) = self.added.entries.get(id) {
            entry.file.use_copy(copy);
        }
    }

    pub fn date(&self, ids: Vec<usize>) -> Answer {
        object(&usage::dated(&ids.into_iter().filter_map(|id| self.added.file(id)).collect::<Vec<_>>()))
    }

    #[wasm_bindgen(js_name = takeFailures)]
    pub fn take_failures(&self) -> Vec<String> {
        files::take_failures()
    }

    pub fn open(&mut self, recording: usize, baseline: Option<usize>, progress: &Function) -> Answer {
        let sources = [recording].into_iter().chain(baseline).map(|id| self.added.file(id));
        let sources: Vec<_> =
            sources.collect::<Option<_>>().ok_or_else(|| JsError::new("no such file was added"))?;
        let opened = Opened::load(sources, &self.added.binaries, &mut reporter(progress));
        self.show(opened.map_err(|error| JsError::new(&error))?)
    }

    /// Says whether the files added since the opening change only names. Nothing changes until `useNames`.
    #[wasm_bindgen(js_name = findNames)]
    pub fn find_names(&mut self, progress: &Function) -> bool {
        self.new_names =
            self.opened.as_ref().and_then(|it| it.new_names(&self.added.binaries, &mut reporter(progress)));
        self.new_names.is_some()
    }

    #[wasm_bindgen(js_name = useNames)]
    pub fn use_names(&mut self) -> Answer {
        let renamed = self
            .new_names
            .take()
            .and_then(|names| Some(self.opened.take()?.renamed(names, &self.added.binaries)));
        self.show(renamed.ok_or_else(|| JsError::new("no names were found"))?)
    }

    /// Goes on without the binaries that were added since the profile got its names.
    #[wasm_bindgen(js_name = keepOldNames)]
    pub fn keep_old_names(&mut self) {
        self.new_names = None;
        self.opened.iter().for_each(|opened| self.added.binaries = opened.binaries.clone());
    }

    pub fn ask(&mut self, name: &str, request: &str) -> Result<JsValue, JsError> {
        if let Ok(Common { ownership }) = parse(request)
            && ownership != self.ownership
        {
            self.opened =
                self.opened.take().map(|it| Opened { analysis: it.analysis.under(&ownership), ..it });
            self.ownership = ownership;
        }
        let Opened { origins, analysis, .. } =
            self.opened.as_ref().ok_or_else(|| JsError::new("no recording is open"))?;
        let (added, binaries) = (&self.added, &self.added.binaries);
        let saver = Saver { analysis, added };
        let answer = match name {
            "timeline" => timeline(&analysis.timeline(&parse(request)?)),
            "threadWeights" => object(&analysis.thread_weights(&parse(request)?)),
            "flame" => boxes(&analysis.flame(&parse(request)?)),
            "chart" => boxes(&analysis.chart(&parse(request)?)),
            "rows" => object(&analysis.rows(&parse(request)?)),
            "node" => object(&analysis.node(&parse(request)?)),
            "matches" => object(&analysis.matches(&parse(request)?)),
            "hiddenMatches" => object(&analysis.hidden_matches(&parse(request)?)),
            "functions" => object(&analysis.functions(&parse(request)?)),
            "function" => object(&analysis.function(&parse(request)?)),
            "shows" => object(&analysis.shows(&parse(request)?)),
            "source" => {
                object(&analysis.source(&parse(request)?, &|file| added.text_of(file, analysis.profile())))
            }
            "stacks" => object(&analysis.stacks(&parse(request)?)),
            "excerpt" => {
                object(&analysis.excerpt(&parse(request)?, &|file| added.text_of(file, analysis.profile())))
            }
            "waits" => object(&analysis.waits(&parse(request)?)),
            "chain" => object(&analysis.chain(&parse(request)?)),
            "spans" => object(&analysis.spans(&parse(request)?)),
            "histogram" => object(&analysis.histogram(&parse(request)?, MOST_BARS)),
            "slowSpans" => object(&analysis.slow_spans(&parse(request)?)),
            "lanes" => object(&analysis.lanes(&parse(request)?)),
            "absence" => object(&analysis.absence(&parse(request)?)),
            "assembly" => object(&analysis.assembly(&parse(request)?, binaries)),
            "warnings" => object(&analysis.warnings(&parse(request)?)),
            "advice" => object(&analysis.advice()),
            "health" => object(&analysis.health(&parse(request)?)),
            "explain" => {
                let explanation = analysis.explain(&parse(request)?, |tid, time| {
                    load::explain(&origins[0].source, binaries, tid, time)
                })?;
                object(&explanation.ok_or_else(|| JsError::new("the recording has no such sample"))?)
            }
            "changes" => object(&analysis.changes(&parse(request)?)),
            "usage" => object(&usage::usage(analysis, added)),
            "snapshot" => {
                let baseline = analysis.baseline_profile().filter(|_| request == r#""baseline""#);
                let bytes = share::write(baseline.unwrap_or(analysis.profile()), &mut share::compress_fast)?;
                Ok(Uint8Array::from(&bytes[..]).into())
            }
            "owners" => object(&analysis.ownership_choices(&parse(request)?)),
            "savePlan" => object(&saver.plan(&parse(request)?)),
            "save" => Ok(Uint8Array::from(&saver.save(&parse(request)?)?[..]).into()),
            "saveBaseline" => Ok(Uint8Array::from(&saver.save_baseline(&parse(request)?)?[..]).into()),
            _ => return Err(JsError::new(&format!("unknown question `{name}`"))),
        };
        answer.map_err(|_| JsError::new("the answer is too large for this browser"))
    }

    fn show(&mut self, opened: Opened) -> Answer {
        self.ownership.clear();
        object(&usage::overview(&self.opened.insert(opened).analysis, &self.added))
    }
}

/// Passes on each whole percent.
fn reporter(report: &Function) -> impl FnMut(Progress) {
    let mut shown = ("", 0);
    move |progress: Progress| {
        let now = (progress.step, (progress.done * 100.0) as u8);
        if std::mem::replace(&mut shown, now) != now {
            // Loading goes on even if it cannot be shown.
            let _ = object(&progress).and_then(|progress| report.call1(&JsValue::NULL, &progress));
        }
    }
}

fn object(value: &impl Serialize) -> Answer {
    JSON::parse(&serde_json::to_string(value).map_err(JsError::from)?)
}

fn boxes(boxes: &Boxes) -> Answer {
    let columns = &boxes.columns;
    let floats = |column: &[f64]| Float64Array::from(column).into();
    let arrays = [
        ("function", Uint32Array::from(&columns.function[..]).into()),
        ("depth", Uint32Array::from(&columns.depth[..]).into()),
        ("start", floats(&columns.start)),
        ("width", floats(&columns.width)),
        ("flags", Uint8Array::from(&columns.flags[..]).into()),
        ("key", floats(&columns.key)),
        ("self", floats(&columns.own)),
        ("baseline", floats(&columns.baseline)),
    ];
    with_fields(object(boxes)?, &arrays)
}

fn timeline(Timeline { running, marked, preempted, blocked, lost }: &Timeline) -> Answer {
    let columns = [
        ("running", running),
        ("marked", marked),
        ("preempted", preempted),
        ("blocked", blocked),
        ("lost", lost),
    ];
    with_fields(
        Object::new().into(),
        &columns.map(|(name, column)| (name, Float32Array::from(&column[..]).into())),
    )
}

fn with_fields(object: JsValue, fields: &[(&str, JsValue)]) -> Answer {
    fields.iter().try_for_each(|(name, value)| Reflect::set(&object, &(*name).into(), value).map(drop))?;
    Ok(object)
}
