//! Whose fault it is that a command could not do its work.

use std::process::ExitCode;

/// Why a command gave up.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Failure {
    /// The input, the command line or the machine's set-up is at fault.
    #[error("{0}")]
    Input(String),
    /// Gannet is.
    #[error("Gannet itself failed: {0}")]
    Internal(String),
}

pub(crate) type Result<T> = std::result::Result<T, Failure>;

impl Failure {
    pub(crate) fn exit_code(&self) -> ExitCode {
        ExitCode::from(match self {
            Self::Input(_) => 2,
            Self::Internal(_) => 3,
        })
    }
}

impl From<gannet_project::Error> for Failure {
    fn from(error: gannet_project::Error) -> Self {
        Self::Input(error.to_string())
    }
}

impl From<gannet_judge::Error> for Failure {
    fn from(error: gannet_judge::Error) -> Self {
        match error {
            gannet_judge::Error::Input(message) => Self::Input(message),
            gannet_judge::Error::Internal(message) => Self::Internal(message),
        }
    }
}

impl From<gannet_report::Error> for Failure {
    fn from(error: gannet_report::Error) -> Self {
        match error {
            gannet_report::Error::Judge(error) => error.into(),
            error => Self::Input(error.to_string()),
        }
    }
}
