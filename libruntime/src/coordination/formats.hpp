/// What the coordination service stores. Keys and values are these records in the flat codec.
///
/// A change to any of them, or to the records inside them, is a new format: it needs the next
/// version, and a migration. `keys_test.cpp` holds the bytes of each released one.
#pragma once

#include "coordination/words.hpp"

namespace troupe::coordinator {

constexpr int format_version = 1;

/// Rows are read in this order.
enum class row_kind : char {
  /// A `stored_group`.
  group = 'G',
  /// A `stored_barrier` that has finished, under its id and generation.
  barrier = 'b',
  /// A key's value, as its own bytes.
  key = 'k',
  /// A `stored_member`, under its rank.
  member = 'm',
  /// A `reply`, under its client's id, in place of a name, and its number.
  receipt = 'r',
};

struct row_key {
  row_kind kind;
  std::string group{};
  std::string name{};
  std::uint64_t number = 0;
};

struct stored_group {
  create_group rules{};
  std::uint64_t incarnation = 0;
};

struct stored_member {
  coordination::member_state state = coordination::member_state::disconnected;
  std::uint64_t incarnation = 0;
  /// Why it failed.
  status error{};
  /// The first failure of another member since it joined.
  status news{};
  /// It has shut down, and not joined since.
  bool left = false;
  std::optional<std::vector<std::string>> devices{};
};

struct stored_barrier {
  status outcome{};
  /// Among the group's barriers, by when they finished.
  std::uint64_t order = 0;
};

} // namespace troupe::coordinator
