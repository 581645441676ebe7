//! The names of events that have no generic one, such as tracepoints. Each writer has its own place for them.

use rustc_hash::FxHashMap;

use super::attr::{Attr, TRACEPOINT};
use super::fields::Fields;

#[derive(Default)]
pub struct EventNames {
    /// In the order of the events.
    described: Vec<String>,
    by_id: FxHashMap<u64, String>,
    by_kind_and_config: FxHashMap<(u32, u64), String>,
}

impl EventNames {
    pub fn give_to(&self, attrs: &mut [Attr]) {
        for (index, attr) in attrs.iter_mut().enumerate() {
            let by_id = || attr.ids.iter().find_map(|id| self.by_id.get(id));
            let by_config = || self.by_kind_and_config.get(&attr.kind_and_config());
            attr.name = self.described.get(index).or_else(by_id).or_else(by_config).cloned();
        }
    }

    /// perf's section of event descriptions.
    pub fn add_descriptions(&mut self, mut fields: Fields<'_>) -> Option<()> {
        let (count, attr_size) = (fields.u32()?, fields.u32()?);
        let names = (0..count).map(|_| {
            fields.bytes(attr_size.into())?;
            let (ids, name) = (fields.u32()?, fields.counted_text()?);
            fields.words(ids.into()).map(|_| name)
        });
        self.described = names.collect::<Option<_>>()?;
        Some(())
    }

    /// A record of a pipe, which may also say other things of an event.
    pub fn add_update(&mut self, mut fields: Fields<'_>) -> Option<()> {
        const NAME: u64 = 2;
        if let (NAME, id) = (fields.u64()?, fields.u64()?) {
            self.by_id.insert(id, fields.text());
        }
        Some(())
    }

    /// simpleperf's lines of `name,type,config`.
    pub fn add_lines(&mut self, lines: &str) {
        self.by_kind_and_config.extend(lines.lines().filter_map(|line| {
            let mut parts = line.rsplitn(3, ',');
            let (config, kind) = (parts.next()?.parse().ok()?, parts.next()?.parse().ok()?);
            Some(((kind, config), parts.next()?.to_owned()))
        }));
    }

    /// A copy of the tracing file system, with the `format` file of each tracepoint.
    pub fn add_tracing_data(&mut self, mut fields: Fields<'_>) -> Option<()> {
        fields.bytes(10).filter(|magic| magic.ends_with(b"tracing"))?;
        let (_version, _byte_order_and_sizes) = (fields.ended_text()?, fields.bytes(6)?);
        for _header in 0..2 {
            fields.ended_text()?;
            tracing_file(&mut fields)?;
        }
        self.add_formats("ftrace", &mut fields)?;
        (0..fields.u32()?).try_for_each(|_| self.add_formats(&fields.ended_text()?, &mut fields))
    }

    fn add_formats(&mut self, system: &str, fields: &mut Fields<'_>) -> Option<()> {
        const LONGEST_SYSTEM: usize = 255;
        for _ in 0..fields.u32().filter(|_| system.len() <= LONGEST_SYSTEM)? {
            let format = tracing_file(fields)?;
            let value = |key| format.lines().find_map(|line| line.strip_prefix(key));
            let (name, id) = (value("name: ")?, value("ID: ")?.parse().ok()?);
            self.by_kind_and_config.insert((TRACEPOINT, id), format!("{system}:{name}"));
        }
        Some(())
    }
}

fn tracing_file(fields: &mut Fields<'_>) -> Option<String> {
    let size = fields.u64()?;
    Some(Fields(fields.bytes(size)?).text())
}
