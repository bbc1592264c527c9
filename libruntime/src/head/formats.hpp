/// What the head stores. A key is a letter, an id's 16 bytes and a position's 8, the highest first.
/// A value is one of these records in the flat codec.
///
/// A change to any of them, or to the protocol's records inside them, is a new format: it needs the
/// next version, and a migration. `formats_test.cpp` holds the bytes of each released one.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "protocol/head.hpp"

namespace troupe::head {

constexpr int format_version = 1;

enum class entry_kind : char {
  /// A `stored_actor`, which comes before the rest of its entries.
  actor = 'a',
  /// A `stored_call` of that actor.
  call = 'c',
  /// Nothing. That job's receipts were dropped while it might still want them.
  forgotten_job = 'f',
  /// The step from which that actor's next call counts. It has one once it has been constructed.
  mark = 'm',
  /// What that actor `observed` at that step, since its checkpoint.
  observation = 'o',
  /// The `receipt` of that request.
  receipt = 'r',
  /// That actor's checkpoint, as its own bytes.
  state = 's',
};

struct entry_key {
  entry_kind kind;
  object_id id;
  std::uint64_t position = 0;
};

std::string to_bytes(const entry_key& key);
/// Throws `codec::malformed`.
entry_key key_in(std::string_view bytes);

struct stored_actor {
  protocol::task_settings settings{};
  /// Its class's mangled name.
  std::string type{};
  protocol::portable_call constructor{};
  std::string program{};
  std::string executable{};
};

/// It is kept until a checkpoint covers it.
struct stored_call {
  task_id request{};
  protocol::portable_call call{};
  /// Of its result. Zero until it has one.
  std::uint64_t digest = 0;
};

/// Shows that a request has been taken, until its job has confirmed the result.
struct receipt {
  object_id job{};
  actor_id actor{};
  /// Of the call, while it has no result.
  std::uint64_t position = 0;
  /// Of the request, to catch a rerun that differs.
  std::uint64_t digest = 0;
  protocol::value_ptr result{};
};

} // namespace troupe::head
