//! Prints a contract with planted bugs, to measure the search on problems that it has never seen.
//!
//! `cargo run --release --example puzzles -- KIND SEED`

mod generator;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [kind, seed] = &arguments[..] else {
        return Err(format!("usage: puzzles {} SEED", generator::KINDS.join("|")).into());
    };
    let puzzles = generator::generate(kind, seed.parse()?).ok_or("there is no such kind")?;
    println!("// Planted bugs: {}\n{}", puzzles.bugs, puzzles.source);
    Ok(())
}
