/// Files and folders that appear whole or not at all, even through a loss of power.
#pragma once

#include <filesystem>

namespace troupe {

/// A name beside `target` under which to make it. What is left there is removed, with any journal.
struct draft {
  explicit draft(const std::filesystem::path& target);
  draft(const draft&) = delete;
  draft& operator=(const draft&) = delete;
  ~draft();

  const std::filesystem::path path;
};

/// Has all that is inside a folder reach the disk. This and the next throw `error`.
void sync_tree(const std::filesystem::path& folder);
/// Its contents must have reached the disk. An error starts with `trouble`, if that is given.
void rename_durably(const std::filesystem::path& from, const std::filesystem::path& to,
                    const std::string& trouble = {});

} // namespace troupe
