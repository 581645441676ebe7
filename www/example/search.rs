//! A small search engine, recorded as the viewer's example: it indexes made-up documents on a few
//! threads, merges the indexes, and answers misspelled queries.

use std::collections::{BTreeMap, HashMap};
use std::thread;

type Postings = Vec<u32>;

struct Random(u64);

impl Random {
    fn below(&mut self, limit: u64) -> u64 {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 33) % limit
    }

    fn word(&mut self) -> String {
        const SYLLABLES: [&str; 12] = ["un", "Spo", "ol", "thre", "ad", "sta", "ck", "Fra", "me", "li", "ne", "ca"];
        (0..2 + self.below(3)).map(|_| SYLLABLES[self.below(12) as usize]).collect()
    }
}

fn write_document(id: u32) -> String {
    let mut random = Random(id.into());
    (0..200).map(|_| format!("{}, ", random.word())).collect()
}

fn tokenize(text: &str) -> Vec<String> {
    text.split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty()).map(str::to_lowercase).collect()
}

#[inline(never)]
fn index_documents(ids: std::ops::Range<u32>) -> HashMap<String, Postings> {
    let mut index: HashMap<String, Postings> = HashMap::new();
    for id in ids {
        for word in tokenize(&write_document(id)) {
            index.entry(word).or_default().push(id);
        }
    }
    index
}

#[inline(never)]
fn merge_indexes(parts: Vec<HashMap<String, Postings>>) -> BTreeMap<String, Postings> {
    let mut merged: BTreeMap<String, Postings> = BTreeMap::new();
    for (word, postings) in parts.into_iter().flatten() {
        merged.entry(word).or_default().extend(postings);
    }
    for postings in merged.values_mut() {
        postings.sort_by_key(|id| id.reverse_bits());
        postings.dedup();
    }
    merged
}

#[inline(never)]
fn edit_distance(from: &str, to: &str) -> usize {
    let mut row: Vec<usize> = (0..=to.len()).collect();
    for (i, a) in from.bytes().enumerate() {
        let mut diagonal = std::mem::replace(&mut row[0], i + 1);
        for (j, b) in to.bytes().enumerate() {
            let replaced = diagonal + usize::from(a != b);
            diagonal = row[j + 1];
            row[j + 1] = replaced.min(row[j] + 1).min(diagonal + 1);
        }
    }
    row[to.len()]
}

#[inline(never)]
fn answer_query(index: &BTreeMap<String, Postings>, query: &str) -> usize {
    let similar = index.iter().filter(|(word, _)| edit_distance(word, query) <= 2);
    let mut documents: Postings = similar.flat_map(|(_, postings)| postings).copied().collect();
    documents.sort_unstable();
    documents.len()
}

fn main() {
    let indexers = [0..7000, 7000..10000].map(|ids| {
        let name = format!("index-{}", ids.start);
        thread::Builder::new().name(name).spawn(|| index_documents(ids)).unwrap()
    });
    let index = merge_indexes(indexers.into_iter().map(|indexer| indexer.join().unwrap()).collect());
    let mut random = Random(1);
    let hits: usize = (0..80).map(|_| answer_query(&index, &random.word().to_lowercase())).sum();
    println!("{} words, {hits} hits", index.len());
}
