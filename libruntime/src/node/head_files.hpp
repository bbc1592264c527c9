#pragma once

#include <array>

#include "head/archive.hpp"
#include "head/sqlite_storage.hpp"

namespace troupe::node {

/// What the head has stored, but for jobs' histories.
class head_files {
public:
  struct database {
    const char* name;
    head::file_kind kind;
  };
  /// In the order of `all`.
  static const std::array<database, 3> databases;

  /// Makes those that are missing. Throws `error`, as it does if another process has them.
  explicit head_files(const std::filesystem::path& folder);

  head::archive actors;
  const std::unique_ptr<head::storage> coordination;
  const std::unique_ptr<head::storage> data;

  std::array<head::storage*, 3> all() { return {&actors, coordination.get(), data.get()}; }
};

} // namespace troupe::node
