//! The Markdown table, printed a row at a time since rows take minutes.

pub struct Table;

impl Table {
    pub fn start() -> Table {
        println!("| Work | Unspool | Peer | Result |\n|---|---|---|---|");
        Table
    }

    pub fn row(&mut self, work: &str, ours: String, peer: String, result: String) {
        println!("| {work} | {ours} | {peer} | {result} |");
    }

    pub fn mean(&mut self, work: &str, ratios: &[f64]) {
        let mean = ratios.iter().product::<f64>().powf(1.0 / ratios.len() as f64);
        self.row(&format!("{work}, geometric mean"), String::new(), String::new(), times(mean));
    }
}

pub fn times(ratio: f64) -> String {
    format!("**{ratio:.1}x**")
}
