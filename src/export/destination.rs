//! Files that appear under their names whole, or not at all.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use super::Error;

/// A file being written. Until [`Self::commit`], whatever had its name is untouched.
pub struct Destination {
    path: PathBuf,
    file: File,
    /// `None` for a device or a pipe, which is written directly.
    rename: Option<Rename>,
}

struct Rename {
    from: TempPath,
    to: PathBuf,
    replaces: bool,
}

impl Destination {
    /// Starts a file, failing now if `path` cannot be written.
    pub fn create(path: &Path) -> Result<Self, Error> {
        Self::open(path).map_err(|cause| Error::writing(path, cause))
    }

    /// Starts a file that waits in the folder `scratch`, which is on the same file system.
    #[doc(hidden)]
    pub fn create_via(scratch: &Path, path: &Path) -> Result<Self, Error> {
        Self::temporary(scratch, path, path.into(), false)
            .map_err(|cause| Error::writing(path, cause))
    }

    fn open(path: &Path) -> io::Result<Self> {
        // The shell has already opened these, and has emptied a file unless it was told `>>`.
        let inherited = path == Path::new("/dev/stdout") || path.starts_with("/dev/fd");
        // Opening without truncating changes nothing, and refuses folders and read-only files.
        let existing = match File::options().write(true).append(inherited).open(path) {
            Ok(file) if inherited || !file.metadata()?.is_file() => {
                return Ok(Self {
                    path: path.into(),
                    file,
                    rename: None,
                });
            }
            Ok(file) => Some(file.metadata()?),
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            Err(error) => return Err(error),
        };
        // A link keeps pointing at its file.
        let target = if existing.is_some() {
            fs::canonicalize(path)?
        } else {
            path.into()
        };
        let folder = target.parent().ok_or(io::ErrorKind::InvalidFilename)?;
        let started = Self::temporary(folder, path, target.clone(), existing.is_some())?;
        if let Some(metadata) = existing {
            started.file.set_permissions(metadata.permissions())?;
        }
        Ok(started)
    }

    fn temporary(folder: &Path, path: &Path, to: PathBuf, replaces: bool) -> io::Result<Self> {
        // `File::create_new` obeys the umask, where tempfile's own files are private.
        let (file, from) = tempfile::Builder::new()
            .prefix(".terrain-")
            .suffix(".partial")
            .make_in(folder, |name| File::create_new(name))?
            .into_parts();
        Ok(Self {
            path: path.into(),
            file,
            rename: Some(Rename { from, to, replaces }),
        })
    }

    /// Where the bytes wait, or `None` for a device or a pipe.
    #[doc(hidden)]
    pub fn partial_path(&self) -> Option<&Path> {
        self.rename.as_ref().map(|rename| &*rename.from)
    }

    /// Appends bytes.
    pub fn write(&self, bytes: &[u8]) -> Result<(), Error> {
        self.handle()
            .write_all(bytes)
            .map_err(|cause| self.error(cause))
    }

    /// Appends bytes and gives the file its name.
    pub fn write_and_commit(self, bytes: &[u8]) -> Result<(), Error> {
        self.write(bytes)?;
        self.commit()
    }

    /// Gives the file its name.
    pub fn commit(self) -> Result<(), Error> {
        self.finish(|rename| rename.from.persist(rename.to))
    }

    /// Gives the file its name, unless another has it: that fails with [`io::ErrorKind::AlreadyExists`].
    #[doc(hidden)]
    pub fn commit_new(self) -> Result<(), Error> {
        self.finish(|rename| rename.from.persist_noclobber(rename.to))
    }

    fn finish(
        self,
        persist: impl FnOnce(Rename) -> Result<(), tempfile::PathPersistError>,
    ) -> Result<(), Error> {
        let Self { path, file, rename } = self;
        let Some(rename) = rename else { return Ok(()) };
        // Some file systems report a full disk only now. A good file is given up only for a sure one.
        if rename.replaces {
            file.sync_data()
                .map_err(|cause| Error::writing(&path, cause))?;
        }
        drop(file);
        persist(rename).map_err(|failure| Error::writing(&path, failure.error))
    }

    pub(crate) fn handle(&self) -> &File {
        &self.file
    }

    pub(super) fn error(&self, cause: io::Error) -> Error {
        Error::writing(&self.path, cause)
    }
}
