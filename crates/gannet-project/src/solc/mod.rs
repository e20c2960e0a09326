//! Finding, obtaining and running solc.

mod npm;
pub(crate) mod versions;

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::{LazyLock, mpsc};
use std::time::Duration;
use std::{env, thread};

use itertools::Itertools;
use semver::Version;

use crate::{Error, Options, Result, files};

/// How long the download host may take to list its releases. A firewall may drop packets without a word.
const HOST_PATIENCE: Duration = Duration::from_secs(5);

/// Compilers that the user has: in svm's folder, in solc-select's and on the `PATH`, in that order.
static INSTALLED: LazyLock<BTreeMap<Version, PathBuf>> = LazyLock::new(|| {
    let mut installed = BTreeMap::new();
    installed.extend(Solc::at(Path::new("solc")).map(|solc| (solc.version, solc.path)));
    // svm panics without a home folder.
    let Some(home) = dirs::home_dir() else { return installed };
    let solc_select = env::var_os("VIRTUAL_ENV").map_or(home, PathBuf::from).join(".solc-select/artifacts");
    for folder in files::list(&solc_select) {
        let Some(name) = folder.file_name().and_then(|name| name.to_str()) else { continue };
        let binary = if folder.is_dir() { folder.join(name) } else { folder.clone() };
        let version = name.strip_prefix("solc-").and_then(versions::release).filter(|_| binary.is_file());
        installed.extend(version.map(|version| (version, binary)));
    }
    for version in svm::installed_versions().unwrap_or_default() {
        installed.insert(version.clone(), svm::version_binary(&version.to_string()));
    }
    installed
});

/// The releases that the download host offers, asked for once.
static DOWNLOADABLE: LazyLock<std::result::Result<Vec<Version>, String>> = LazyLock::new(|| {
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || sender.send(svm::blocking_all_versions().map_err(|error| error.to_string())));
    receiver.recv_timeout(HOST_PATIENCE).unwrap_or_else(|_| Err("the host does not answer".into()))
});

/// A compiler that can be run.
#[derive(Debug)]
pub(crate) struct Solc {
    pub(crate) path: PathBuf,
    pub(crate) version: Version,
}

impl Solc {
    /// The compiler at a path, which is asked for its version.
    pub(crate) fn at(path: &Path) -> Result<Self> {
        let answer = run(path, "--version", "")?;
        let version = answer.split_once("Version:").and_then(|(_, rest)| versions::release(rest));
        let version =
            version.ok_or_else(|| Error::invalid(path, "it does not answer --version as solc does"))?;
        Ok(Self { path: path.to_owned(), version })
    }

    /// This version: an installed one, else the npm build if it is cached, else a download, else from npm.
    pub(crate) fn obtain(version: &Version, options: &Options) -> Result<Self> {
        let found = |path| Ok(Self { path, version: version.clone() });
        if let Some(path) = INSTALLED.get(version) {
            return found(path.clone());
        }
        if npm::cached_versions().contains(version) {
            return found(npm::script(version)?);
        }
        download(version, options).map_or_else(
            |download_failure| {
                npm::script(version).and_then(found).map_err(|npm_failure| {
                    Error::Compiler(format!(
                        "cannot obtain solc {version}; install it, or name a compiler with --solc\n  \
                         download: {download_failure}\n  npm: {npm_failure}"
                    ))
                })
            },
            found,
        )
    }

    pub(crate) fn standard_json(&self, input: &str) -> Result<String> {
        run(&self.path, "--standard-json", input)
    }
}

/// The versions that the user has installed.
pub(crate) fn installed_versions() -> Vec<Version> {
    INSTALLED.keys().cloned().collect()
}

/// The versions that need no network.
pub(crate) fn available_versions() -> Vec<Version> {
    INSTALLED.keys().cloned().chain(npm::cached_versions()).collect()
}

fn download(version: &Version, options: &Options) -> std::result::Result<PathBuf, String> {
    let is_off = env::var_os("GANNET_NO_DOWNLOAD").is_some_and(|value| !value.is_empty() && value != "0");
    if is_off || options.no_download {
        return Err("switched off by GANNET_NO_DOWNLOAD".into());
    }
    if !DOWNLOADABLE.as_ref()?.contains(version) {
        return Err("there is no such build for this platform".into());
    }
    svm::blocking_install(version).map_err(|error| error.to_string())
}

fn run(path: &Path, flag: &str, input: &str) -> Result<String> {
    let is_script = files::extension(path) == "cjs";
    let program = if is_script { Path::new("node") } else { path };
    let failed = |error| Error::Compiler(format!("cannot run {}: {error}", program.display()));
    let mut child = Command::new(program)
        .args(is_script.then_some(path))
        .arg(flag)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .map_err(failed)?;
    let stdin = child.stdin.take();
    let output = thread::scope(|scope| {
        // A compiler that stops reading has failed, and its status says so.
        scope.spawn(|| stdin.map(|mut stdin| stdin.write_all(input.as_bytes())));
        child.wait_with_output().map_err(failed)
    })?;
    if !output.status.success() {
        return Err(Error::Compiler(format!("{} failed: {}", path.display(), complaint(&output))));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// The start of what a failed program said.
fn complaint(output: &Output) -> String {
    let said = String::from_utf8_lossy(&output.stderr).lines().take(6).join("; ");
    format!("{said:.600} ({})", output.status)
}
