//! Writes a `.spool` file as an input for the `recording` target: `seeds FILE OUT`.

use unspool_core::source::InMemory;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [_, file, out] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: seeds FILE OUT".into());
    };
    Ok(std::fs::write(out, unspool_fuzz::unpack(&InMemory::source(file, std::fs::read(file)?))?)?)
}
