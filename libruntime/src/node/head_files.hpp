#pragma once

#include <array>

#include "durable/program_archive.hpp"
#include "node/head_seat.hpp"

namespace troupe::node {

/// What the head has stored, but for jobs' histories: in its folder, or in a database.
class head_files {
public:
  /// In the order of `all`.
  static const std::array<storage::table_kind, 4> kinds;
  /// The name of its SQLite file, and of its part of a backup.
  static std::string file_of(const storage::table_kind& kind) {
    return std::string(kind.name) + ".db";
  }

  /// The seat must have been taken, and outlive this. Makes the tables that are missing. Throws
  /// `error`.
  explicit head_files(const head_seat& seat);

private:
  std::unique_ptr<storage::table> open(const storage::table_kind& kind);

  std::filesystem::path folder_;
  std::unique_ptr<storage::postgres_database> database_;

public:
  const std::unique_ptr<storage::table> actors;
  const std::unique_ptr<storage::table> coordination;
  const std::unique_ptr<storage::table> data;
  const std::unique_ptr<storage::table> jobs;
  durable::program_archive programs;

  std::array<storage::table*, 4> all() {
    return {actors.get(), coordination.get(), data.get(), jobs.get()};
  }
  /// Empty for SQLite. It has no password.
  std::string database() const { return database_ ? database_->shown() : ""; }
};

} // namespace troupe::node
