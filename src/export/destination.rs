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
    /// The temporary file and the name it will take. A device or a pipe is written directly.
    rename: Option<(TempPath, PathBuf)>,
}

impl Destination {
    /// Starts a file, failing now if `path` cannot be written.
    pub fn create(path: &Path) -> Result<Self, Error> {
        Self::open(path).map_err(|cause| Error::Write {
            path: path.into(),
            cause,
        })
    }

    fn open(path: &Path) -> io::Result<Self> {
        // Opening without truncating changes nothing, and refuses folders and read-only files.
        let (target, permissions) = match File::options().write(true).open(path) {
            Ok(file) if !file.metadata()?.is_file() => {
                return Ok(Self {
                    path: path.into(),
                    file,
                    rename: None,
                });
            }
            // A link keeps pointing at its file.
            Ok(file) => (
                fs::canonicalize(path)?,
                Some(file.metadata()?.permissions()),
            ),
            Err(error) if error.kind() == io::ErrorKind::NotFound => (path.into(), None),
            Err(error) => return Err(error),
        };
        let folder = target.parent().ok_or(io::ErrorKind::InvalidFilename)?;
        // `File::create_new` obeys the umask, where tempfile's own files are private.
        let (file, temporary) = tempfile::Builder::new()
            .prefix(".terrain-")
            .suffix(".partial")
            .make_in(folder, |name| File::create_new(name))?
            .into_parts();
        if let Some(permissions) = permissions {
            file.set_permissions(permissions)?;
        }
        Ok(Self {
            path: path.into(),
            file,
            rename: Some((temporary, target)),
        })
    }

    /// Writes the whole file and gives it its name.
    pub fn write_and_commit(self, bytes: &[u8]) -> Result<(), Error> {
        (&self.file)
            .write_all(bytes)
            .map_err(|cause| self.error(cause))?;
        self.commit()
    }

    /// Gives the file its name.
    pub fn commit(self) -> Result<(), Error> {
        let Self { path, file, rename } = self;
        drop(file);
        let renamed = rename.map_or(Ok(()), |(temporary, target)| temporary.persist(target));
        renamed.map_err(|failure| Error::Write {
            path,
            cause: failure.error,
        })
    }

    /// A failure to write, with this file's name.
    pub fn error(&self, cause: io::Error) -> Error {
        Error::Write {
            path: self.path.clone(),
            cause,
        }
    }
}
