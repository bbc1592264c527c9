/// Keeps a worker's globals, as they are constructed and destroyed, from removing the job's files.
///
/// The program's calls of `unlink`, `rename` and their kin come here. At those times they only
/// pretend, and `stat` and `readdir` with them, unless the file is this process's own.
#pragma once

#include <sys/stat.h>

namespace troupe::worker {

/// A global's constructor or destructor has opened that file for writing.
void note_opened(int file, const char* path, bool is_new);

/// Whether such code has just made that file or a folder above it, or has made either at any time
/// under a name that is this process's alone.
bool is_own(int folder, const char* path, const struct stat& file);

/// Such code makes that file anew. False if it did not take it for removed.
bool undo_removal(const struct stat& file);

/// The globals have been constructed.
void end_own_start();

} // namespace troupe::worker
