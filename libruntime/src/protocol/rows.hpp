/// Reads and writes of a stored table, whose keys and values are bytes.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/limits.hpp"

namespace troupe::protocol {

struct row {
  std::string key;
  std::string value;
};
using rows = std::vector<row>;

struct change {
  std::string key;
  /// Empty to erase the key.
  std::optional<std::string> value{};
  /// It erases every key that starts so.
  bool is_prefix = false;
};

/// The first rows whose keys have that prefix, in the order of their bytes.
struct range {
  std::string prefix{};
  /// If not empty, only later keys count.
  std::string after{};
  std::uint64_t most_rows = INT32_MAX;
  /// No row is added once their values have this many bytes.
  std::uint64_t most_bytes = INT64_MAX;
  /// In a round, damage then gives one row with no key, whose value is the error.
  bool may_be_damaged = false;
};

/// One term of a writer of the table. Once it is closed, nothing more is written under it.
enum class epoch : std::uint64_t {
  /// That of the head which has opened the table.
  head = 0
};

/// A commit, and then some reads.
struct storage_round {
  epoch writer{};
  std::vector<change> changes{};
  std::vector<range> reads{};
};

enum class storage_fault : std::uint8_t {
  none,
  /// The commit may or may not have been made.
  unavailable,
  /// It has not been made, for lack of room.
  full,
  /// It has not been made, as the writer's epoch is closed.
  fenced,
};

struct round_done {
  storage_fault fault = storage_fault::none;
  std::string problem{};
  /// For each of the reads.
  std::vector<rows> found{};
  epoch writer{};
};

} // namespace troupe::protocol
