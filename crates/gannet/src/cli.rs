//! The commands and their flags. Comments here are the text of `--help`.

use std::num::{NonZeroU64, NonZeroUsize};
use std::path::PathBuf;
use std::time::Duration;

use alloy_primitives::U256;
use clap::{Args, Parser, Subcommand, ValueEnum};
use gannet_fuzz::{Scheduler, Technique};
use gannet_judge::{FORKS, Oracle};
use gannet_project::Version;
use gannet_report::parse_amount;

const EXIT_CODES: &str = "\
Exit codes:
  0  it ran and found nothing
  1  it found something, or a replayed finding still occurs
  2  the input or the command line is wrong, or there was nothing to call
  3  Gannet itself failed";

const FUZZ_EXAMPLES: &str = "\
Examples:
  gannet fuzz Bank.sol                               search for a minute on all cores
  gannet fuzz . --contract Vault --time 10m          one contract of a project
  gannet fuzz Sale.sol --arg user --arg 5ether       with constructor arguments
  gannet fuzz Token.sol --oracle panic --json        also any panic; print the summary as JSON
  gannet fuzz Token.bin --abi Token.abi              bytecode without source
  gannet fuzz Bank.sol --workers 1 --seed 7 --max-txs 1000000    a run that repeats exactly";

const REPLAY_EXAMPLES: &str = "\
Examples:
  gannet replay gannet-out                                  do the findings still occur?
  gannet replay gannet-out/findings/ether-theft-3fa1.json   one of them
  gannet replay my-steps.json Bank.sol                      a sequence written by hand";

const SHRINK_EXAMPLES: &str = "\
Examples:
  gannet shrink gannet-out/findings/ether-theft-3fa1.json   after editing it
  gannet shrink long.json Bank.sol --keep coverage --out short.json";

const SHOW_EXAMPLES: &str = "\
Examples:
  gannet show gannet-out/findings/ether-theft-3fa1.json     one sequence
  gannet show gannet-out/corpus                             the distinct sequences of a corpus
  gannet show gannet-out                                    its findings, notes and corpus";

/// A fast fuzzer for Ethereum smart contracts.
#[derive(Parser)]
#[command(version, after_help = EXIT_CODES, max_term_width = 110)]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub(crate) command: Command,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Search for transaction sequences that break something.
    #[command(after_help = format!("{FUZZ_EXAMPLES}\n\n{EXIT_CODES}"), args_override_self = true)]
    Fuzz(Box<Fuzz>),
    /// Run a saved sequence, or every finding of an output folder, and print the decoded trace.
    #[command(after_help = format!("{REPLAY_EXAMPLES}\n\n{EXIT_CODES}"))]
    Replay(Replay),
    /// Minimise a saved sequence.
    #[command(after_help = SHRINK_EXAMPLES)]
    Shrink(Shrink),
    /// Print a saved sequence, or the distinct sequences of a corpus, without running them.
    #[command(after_help = SHOW_EXAMPLES)]
    Show(Show),
}

#[derive(Args)]
pub(crate) struct Fuzz {
    /// A Solidity file, a project folder, a compiler artifact or a file of bytecode.
    #[arg(default_value = ".")]
    pub(crate) target: PathBuf,
    /// Where findings and the corpus go. An earlier run there is resumed.
    #[arg(long, value_name = "DIR", default_value = "gannet-out")]
    pub(crate) out: PathBuf,
    /// Print the summary as JSON, and nothing else, on standard output.
    #[arg(long)]
    pub(crate) json: bool,
    #[command(flatten)]
    pub(crate) search: Search,
    #[command(flatten)]
    pub(crate) oracles: Oracles,
    #[command(flatten)]
    pub(crate) load: Load,
    #[command(flatten)]
    pub(crate) deploy: Deploy,
}

#[derive(Args)]
#[command(next_help_heading = "Search")]
pub(crate) struct Search {
    /// How long to search: 90, 90s, 5m, 8h or forever [default: 60s, or forever with --max-txs].
    #[arg(long, value_name = "D", value_parser = parse_time)]
    pub(crate) time: Option<Time>,
    /// Stop after this many transactions.
    #[arg(long, value_name = "N")]
    pub(crate) max_txs: Option<NonZeroU64>,
    /// The most transactions in a sequence [default: it grows as needed].
    #[arg(long, value_name = "N")]
    pub(crate) max_depth: Option<NonZeroUsize>,
    /// Stop at the first finding.
    #[arg(long)]
    pub(crate) until_finding: bool,
    /// Threads [default: all cores].
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    pub(crate) workers: Option<u16>,
    /// With --workers 1 and --max-txs, the same seed gives the same findings and corpus [default: random].
    #[arg(long, value_name = "N")]
    pub(crate) seed: Option<u64>,
    /// Start from the sequences in this file or folder too. Repeatable.
    #[arg(long = "sequence", value_name = "PATH")]
    pub(crate) sequences: Vec<PathBuf>,
    /// Direct the search at a place: Bank.sol:21, withdraw or Bank.withdraw. Repeatable.
    #[arg(long = "target", value_name = "PLACE")]
    pub(crate) places: Vec<String>,
    /// How effort is shared out.
    #[arg(long, value_name = "directed|uniform", default_value = "directed")]
    pub(crate) scheduler: Scheduler,
    /// `interpreter` turns native compilation off.
    #[arg(long, value_enum, default_value_t = Engine::Auto)]
    pub(crate) engine: Engine,
    /// Switch a technique of the search off, to measure what it adds. Repeatable.
    #[arg(long, value_name = "TECHNIQUE", hide = true)]
    pub(crate) without: Vec<Technique>,
}

#[derive(Args)]
#[command(next_help_heading = "What counts as a finding")]
pub(crate) struct Oracles {
    #[arg(long = "oracle", value_name = "K", value_delimiter = ',', help = oracle_help())]
    pub(crate) enable: Vec<Oracle>,
    /// Switch an oracle off. Repeatable.
    #[arg(long = "no-oracle", value_name = "K", value_delimiter = ',')]
    pub(crate) disable: Vec<Oracle>,
    /// A function that must always return true, by name or signature. Repeatable.
    #[arg(long, value_name = "FUNCTION")]
    pub(crate) property: Vec<String>,
    /// A file that lists more properties, one a line: a name, a signature or `selector: signature`.
    #[arg(long, value_name = "FILE")]
    pub(crate) properties: Vec<PathBuf>,
    /// An event that means failure, by name or signature. Repeatable.
    #[arg(long, value_name = "EVENT")]
    pub(crate) event: Vec<String>,
    /// A file that lists more events, one a line: a name, a signature or `topic: signature`.
    #[arg(long, value_name = "FILE")]
    pub(crate) events: Vec<PathBuf>,
    /// Count listed events from any contract, not only the one under test.
    #[arg(long)]
    pub(crate) events_from_anyone: bool,
    /// A function that is meant to give ether away: gains from it are notes. Repeatable.
    #[arg(long, value_name = "FUNCTION")]
    pub(crate) giveaway: Vec<String>,
}

#[derive(Args)]
#[command(next_help_heading = "Loading the target")]
pub(crate) struct Load {
    /// Which contract, where more than one could be meant.
    #[arg(long, value_name = "NAME")]
    pub(crate) contract: Option<String>,
    /// The compiler to run.
    #[arg(long, value_name = "PATH")]
    pub(crate) solc: Option<PathBuf>,
    /// The compiler's version, whatever the pragma or the project says.
    #[arg(long, value_name = "V", value_parser = |text: &str| Version::parse(text.trim_start_matches('v')))]
    pub(crate) solc_version: Option<Version>,
    /// The ABI of a target that is bytecode.
    #[arg(long, value_name = "FILE")]
    pub(crate) abi: Option<PathBuf>,
    /// The runtime code of a target that is deploy code.
    #[arg(long, value_name = "FILE")]
    pub(crate) runtime_code: Option<PathBuf>,
    /// Let the project run its own programs, such as a compiler at a path that it names.
    #[arg(long)]
    pub(crate) trust_project: bool,
}

#[derive(Args)]
#[command(next_help_heading = "Deploying it")]
pub(crate) struct Deploy {
    /// The next constructor argument (5, 1ether, user, [1,2]), or all of them ABI-encoded as one hex
    /// string [default: generated].
    #[arg(
        long = "arg",
        visible_alias = "constructor-arg",
        value_name = "VALUE",
        allow_negative_numbers = true
    )]
    pub(crate) arguments: Option<Vec<String>>,
    /// Ether for the constructor, such as 1000 (wei) or 1.5ether [default: some, if it is payable].
    #[arg(long, value_name = "AMOUNT", value_parser = parse_amount)]
    pub(crate) constructor_value: Option<U256>,
    /// Force this much ether into the contract. Every function that sweeps it then counts as theft.
    #[arg(long, value_name = "AMOUNT", value_parser = parse_amount)]
    pub(crate) starting_balance: Option<U256>,
    /// Let the search answer calls to addresses that the contract names but that have no code.
    #[arg(long)]
    pub(crate) stand_ins: bool,
    /// Whether contracts that it creates are called directly too [default: unless it is a harness].
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    pub(crate) all_contracts: Option<bool>,
    /// The fork to run and to compile for; by default the newest.
    #[arg(long, value_name = "FORK", value_parser = FORKS.map(|fork| fork.0), ignore_case = true)]
    pub(crate) evm_version: Option<String>,
}

#[derive(Args)]
pub(crate) struct Replay {
    /// A saved sequence, or an output folder.
    pub(crate) path: PathBuf,
    #[command(flatten)]
    pub(crate) against: Against,
}

#[derive(Args)]
pub(crate) struct Shrink {
    /// A saved sequence.
    pub(crate) path: PathBuf,
    /// What must not be lost [default: the finding, if it shows one].
    #[arg(long, value_enum)]
    pub(crate) keep: Option<Keep>,
    /// A new file for the result [default: NAME.min.json beside PATH].
    #[arg(long, short, value_name = "FILE")]
    pub(crate) out: Option<PathBuf>,
    /// Replace PATH itself.
    #[arg(long, conflicts_with = "out")]
    pub(crate) in_place: bool,
    #[command(flatten)]
    pub(crate) against: Against,
}

/// What a saved sequence runs against, where that is not what it records.
#[derive(Args)]
pub(crate) struct Against {
    /// The target [default: the one that the sequence records].
    pub(crate) target: Option<PathBuf>,
    #[command(flatten)]
    pub(crate) load: Load,
}

#[derive(Args)]
pub(crate) struct Show {
    /// A saved sequence, a folder of them, or an output folder.
    pub(crate) path: PathBuf,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum Engine {
    Auto,
    Interpreter,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum Keep {
    Finding,
    Coverage,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Time {
    Limited(Duration),
    Forever,
}

fn oracle_help() -> String {
    format!("Switch an oracle on. Repeatable. One of {}", Oracle::ALL.map(Oracle::name).join(", "))
}

fn parse_time(text: &str) -> Result<Time, String> {
    let text = text.trim().to_lowercase();
    if text == "forever" {
        return Ok(Time::Forever);
    }
    let duration = match text.parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => humantime::parse_duration(&text).ok(),
    };
    match duration.filter(|duration| !duration.is_zero()) {
        // No clock can hold the end of a search of centuries.
        Some(duration) if duration.as_secs() > u32::MAX.into() => Ok(Time::Forever),
        Some(duration) => Ok(Time::Limited(duration)),
        None => Err("expected a time above zero such as 90, 90s, 5m or 8h, or forever".into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_are_read_with_and_without_units() {
        for (text, seconds) in [("90", 90.0), ("0.5", 0.5), ("90s", 90.0), ("5m", 300.0), ("8H", 28800.0)] {
            assert_eq!(parse_time(text), Ok(Time::Limited(Duration::from_secs_f64(seconds))), "{text}");
        }
        assert_eq!(parse_time("forever"), Ok(Time::Forever));
        for text in ["0", "-1", "nan", "soon", ""] {
            assert!(parse_time(text).is_err(), "{text}");
        }
    }
}
