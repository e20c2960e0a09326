//! Standard output for results, standard error for everything else. `anstream` strips styles from
//! whatever is not a terminal and honours `NO_COLOR`.

use std::fmt::Display;
use std::io::{ErrorKind, Write};

use anstyle::{AnsiColor, Style};
use gannet_report::inert;
use itertools::Itertools;

use crate::failure::{Failure, Result};

/// Prints a result. A reader that has gone away, as `head` does, is no error.
pub(crate) fn print(text: &str) -> Result<()> {
    let mut stdout = anstream::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(Failure::Input(format!("cannot write to standard output: {error}")))
        }
        _ => Ok(()),
    }
}

/// Prints text from `gannet_report`, which is safe as it is, to standard error.
pub(crate) fn aside(text: &str) {
    // There is nowhere left to report a failure.
    let _ = anstream::stderr().write_all(text.as_bytes());
}

/// Prints a message, which may quote a contract or a file.
pub(crate) fn say(message: impl Display) {
    labelled(Style::new(), "", message);
}

pub(crate) fn warn(message: impl Display) {
    labelled(AnsiColor::Yellow.on_default().bold(), "warning: ", message);
}

pub(crate) fn error(message: impl Display) {
    labelled(AnsiColor::Red.on_default().bold(), "error: ", message);
}

/// Further lines are indented, so that quoted text cannot pose as a line of Gannet's.
fn labelled(style: Style, label: &str, message: impl Display) {
    let message = message.to_string().replace('\t', " ");
    aside(&format!("{style}{label}{style:#}{}\n", message.lines().map(inert).join("\n  ")));
}
