//! Gathers source files and everything that they import.
//!
//! The compiler gets the text of every file and reads none itself. Each import that it would resolve to
//! another name than ours gets a remapping of its own, so all versions of solc agree with this module.

use std::cell::OnceCell;
use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use foundry_compilers::artifacts::remappings::Remapping;
use itertools::Itertools;

use crate::settings::Settings;
use crate::{Error, Result, SourceFile, files};

const MAX_FILES: usize = 20_000;
const MAX_NESTING: usize = 1_000;

/// Source files and their imports.
pub(crate) struct Graph {
    /// What names are relative to: the project's root, or a folder above if relative imports leave it.
    pub(crate) root: PathBuf,
    pub(crate) files: Vec<Arc<SourceFile>>,
    /// The files that were asked for, as indices into `files`.
    pub(crate) targets: Vec<usize>,
    /// For each file, the file that each of its imports means.
    imports: Vec<Vec<usize>>,
}

impl Graph {
    pub(crate) fn gather(targets: &[PathBuf], settings: &Settings) -> Result<Self> {
        let resolver = Resolver { settings, detected: OnceCell::new() };
        let mut found = Found::default();
        let targets: Vec<_> = targets.iter().map(|target| found.add(target)).try_collect()?;
        let (mut root, mut imports) = (settings.root.clone(), Vec::new());
        while let Some((importer, file)) = found.files.get(imports.len()) {
            let paths: Vec<_> = resolver.resolve_all(importer, file).try_collect()?;
            let relative =
                file.outline().imports.iter().zip(&paths).filter(|((_, import), _)| is_relative(import));
            for (_, path) in relative {
                while importer.starts_with(&root) && !path.starts_with(&root) && root.pop() {}
            }
            imports.push(paths.iter().map(|path| found.add(path)).try_collect()?);
        }
        let files = found.files.into_iter().map(|(path, mut file)| {
            file.name = name(path.strip_prefix(&root).unwrap_or(&path));
            Arc::new(file)
        });
        Ok(Self { files: files.collect(), root, targets, imports })
    }

    /// These files and all that they import, directly or not.
    pub(crate) fn closure(&self, start: &[usize]) -> BTreeSet<usize> {
        let (mut reached, mut pending) = (BTreeSet::new(), start.to_vec());
        while let Some(file) = pending.pop() {
            if reached.insert(file) {
                pending.extend(&self.imports[file]);
            }
        }
        reached
    }

    /// The remappings that lead solc from a file's imports to the right files.
    pub(crate) fn remappings(&self, index: usize) -> impl Iterator<Item = String> {
        let file = &self.files[index];
        file.outline().imports.iter().zip(&self.imports[index]).filter_map(|((_, import), &imported)| {
            let (asked, actual) = (solc_name(&file.name, import), &self.files[imported].name);
            (asked != *actual).then(|| format!("{}:{asked}={actual}", file.name))
        })
    }
}

/// The files read so far. One that is reached by two paths is read once, or its contents would clash.
#[derive(Default)]
struct Found {
    files: Vec<(PathBuf, SourceFile)>,
    indices: HashMap<PathBuf, usize>,
}

impl Found {
    fn add(&mut self, path: &Path) -> Result<usize> {
        let real = path.canonicalize().map_err(Error::io(path))?;
        if let Some(&index) = self.indices.get(&real) {
            return Ok(index);
        }
        if self.files.len() == MAX_FILES {
            return Err(Error::invalid(path, format!("the sources exceed the limit of {MAX_FILES} files")));
        }
        // With plain line ends, a file compiles to the same bytes wherever it was checked out.
        let text = files::read(path, files::TEXT_LIMIT)?.replace("\r\n", "\n").replace('\r', "\n");
        let file = SourceFile::new(name(path), Some(real.clone()), text);
        if file.outline().depth > MAX_NESTING {
            return Err(Error::invalid(
                path,
                format!("brackets nest deeper than the limit of {MAX_NESTING}"),
            ));
        }
        self.indices.insert(real, self.files.len());
        self.files.push((path.to_owned(), file));
        Ok(self.files.len() - 1)
    }
}

struct Resolver<'a> {
    settings: &'a Settings,
    /// Remappings implied by the dependencies' layout. Finding them walks their folders, so it is put off.
    detected: OnceCell<Vec<Remapping>>,
}

impl Resolver<'_> {
    fn resolve_all(&self, importer: &Path, file: &SourceFile) -> impl Iterator<Item = Result<PathBuf>> {
        file.outline().imports.iter().map(move |(offset, import)| {
            self.resolve(importer, import).map_err(|tried| Error::MissingImport {
                location: format!("{}:{}", file.name, file.line_of(*offset)),
                import: import.clone(),
                tried,
            })
        })
    }

    /// The file that an import means, or else the likeliest place where it is not.
    fn resolve(&self, importer: &Path, import: &str) -> std::result::Result<PathBuf, PathBuf> {
        let existing = |path: PathBuf| {
            let path = files::normalize(&path);
            if path.is_file() { Ok(path) } else { Err(path) }
        };
        if is_relative(import) {
            return existing(files::parent(importer).join(import));
        }
        if let Some(remapped) = self.remap(&self.settings.remappings, importer, import) {
            return existing(remapped);
        }
        let root = &self.settings.root;
        // Packages are looked for from the real path, as Node does: pnpm links them into place.
        let real = importer.canonicalize().unwrap_or_else(|_| importer.to_owned());
        let own =
            importer.ancestors().skip(1).take_while(|folder| folder.starts_with(root)).map(Path::to_owned);
        let packages =
            real.ancestors().skip(1).chain(root.ancestors()).map(|folder| folder.join("node_modules"));
        let folders =
            std::iter::once(root.clone()).chain(packages).chain(self.settings.library_folders()).chain(own);
        let detected = std::iter::once_with(|| self.remap(self.detected(), importer, import)).flatten();
        let mut places = folders.map(|folder| folder.join(import)).chain(detected);
        places.find_map(|path| existing(path).ok()).ok_or_else(|| root.join(import))
    }

    /// Applies the remapping with the longest context, then the longest prefix, then the earliest.
    fn remap(&self, remappings: &[Remapping], importer: &Path, import: &str) -> Option<PathBuf> {
        let root = &self.settings.root;
        let importer = name(importer.strip_prefix(root).unwrap_or(importer));
        let context = |remapping: &Remapping| remapping.context.clone().unwrap_or_default();
        let best = remappings
            .iter()
            .rev()
            .filter(|remapping| {
                importer.starts_with(&context(remapping)) && import.starts_with(&remapping.name)
            })
            .max_by_key(|remapping| (context(remapping).len(), remapping.name.len()))?;
        let rest = &import[best.name.len()..];
        // Like forge, forgive a slash that only one side has.
        let slash = if best.name.ends_with('/') { "/" } else { "" };
        Some(root.join(format!("{}{slash}{rest}", best.path)))
    }

    fn detected(&self) -> &[Remapping] {
        self.detected.get_or_init(|| {
            let folders = self.settings.library_folders();
            let dependencies = folders.iter().flat_map(|folder| files::list(folder));
            let declared = dependencies.filter_map(|folder| Settings::of(&folder).ok()).flat_map(|own| {
                let rebase = move |old: Remapping| Remapping { path: name(&own.root.join(&old.path)), ..old };
                own.remappings.into_iter().map(rebase)
            });
            declared.chain(folders.iter().flat_map(|folder| Remapping::find_many(folder))).collect()
        })
    }
}

fn is_relative(import: &str) -> bool {
    import.starts_with("./") || import.starts_with("../")
}

/// The name under which solc looks for an import, before remapping.
fn solc_name(importer: &str, import: &str) -> String {
    if is_relative(import) {
        name(&files::normalize(&files::parent(Path::new(importer)).join(import)))
    } else {
        import.to_owned()
    }
}

fn name(path: &Path) -> String {
    path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
}
