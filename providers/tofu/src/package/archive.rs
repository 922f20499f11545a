//! Unpacking an archive, which is not trusted yet.

use std::{
    fs::{self, File},
    io::{self, Read},
    os::unix::fs::OpenOptionsExt,
    path::Path,
};

use zip::ZipArchive;

use super::{InstallError, Result, at};

/// Three times AWS's provider, which is the largest.
pub(super) const LARGEST_PACKAGE: u64 = 4 << 30;
const MOST_FILES: usize = 10_000;

/// Makes only plain files, and none outside `folder`.
pub(super) fn unpack(archive: &Path, folder: &Path) -> Result<()> {
    let invalid = |why: String| InstallError::Invalid(format!("the provider's archive cannot be used: {why}"));
    let mut zip = ZipArchive::new(File::open(archive).map_err(at(archive))?).map_err(|it| invalid(it.to_string()))?;
    if zip.len() > MOST_FILES {
        return Err(invalid(format!("it has more than {MOST_FILES} files")));
    }
    fs::create_dir_all(folder).map_err(at(folder))?;
    let mut room = LARGEST_PACKAGE;
    for index in 0..zip.len() {
        let entry = zip.by_index(index).map_err(|error| invalid(error.to_string()))?;
        let name = entry.enclosed_name().ok_or_else(|| invalid("a file's path leads out of it".to_owned()))?;
        if entry.is_dir() {
            continue;
        }
        let path = folder.join(name);
        let write = || {
            fs::create_dir_all(path.parent().unwrap_or(folder))?;
            let mut file = File::options().write(true).create_new(true).mode(0o755).open(&path)?;
            io::copy(&mut entry.take(room), &mut file)
        };
        room -= write().map_err(at(&path))?;
        if room == 0 {
            return Err(invalid(format!("it holds more than {} GiB", LARGEST_PACKAGE >> 30)));
        }
    }
    Ok(())
}
