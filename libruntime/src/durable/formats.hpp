/// What is stored of durable actors. A key is a letter, the group's 8 bytes, and what its kind
/// says. Numbers have their highest byte first, a shard is one byte, and an actor is its shard, the
/// length of its key in two bytes, and the key. A value is one of these records in the flat codec.
///
/// A change to any of them, or to the protocol's records inside them, is a new format: it needs the
/// next version, and a migration. `formats_test.cpp` holds the bytes of each released one.
#pragma once

#include "protocol/address.hpp"
#include "protocol/durable_parts.hpp"
#include "storage/table.hpp"

namespace troupe::durable {

using protocol::group_id;
using protocol::shard_index;
using protocol::wall_time;

constexpr storage::table_kind state_table{"state", 2, "durable actors"};

enum class row_kind : char {
  /// The element of an actor's channel, under the numbers of both.
  element = 'C',
  /// The `stored_group`.
  group = 'G',
  /// How many of a shard's actors have a state.
  count = 'N',
  /// One of an actor's other rows, under a `protocol::part_kind` or an `owner_part`.
  part = 'P',
  /// Some of a shard's `stored_receipt`s, under a serial number.
  receipts = 'R',
  /// An actor's `stored_state`.
  state = 'S',
  /// Nothing, under a shard, a time, and the key of an actor that must be loaded by then.
  wake = 'W',
};

enum class owner_part : char {
  /// A `stored_call`, under its position.
  call = 'c',
  /// A `stored_channel`, under its number.
  channel = 'h',
  /// The actor's `stored_schedule`, unless that is blank.
  schedule = 'm',
  /// A `stored_reply`, under its request's id.
  reply = 'r',
};

struct stored_group {
  protocol::actor_origin origin{};
  protocol::program_name program{};
  /// Why the detached actor has ended, if so.
  std::optional<protocol::failure> end{};
  /// Its rows are to be erased once no owner has it.
  bool is_removed = false;
};

struct stored_state {
  /// Empty for a detached actor that keeps none, and has been constructed.
  std::string checkpoint{};
  /// The refs and the keys of channels inside it.
  std::vector<object_id> named{};
};

/// A call that has begun, that its job has handed over, or that no checkpoint covers.
struct stored_call {
  protocol::ticket asked{};
  protocol::task_kind kind = protocol::task_kind::call;
  /// An encoded `portable_call`.
  std::string call{};
  bool is_patient = false;
  bool has_begun = false;
  /// Of its result. Zero until it has one.
  std::uint64_t digest = 0;
};

struct stored_channel {
  /// The positions of the elements that are kept.
  std::uint64_t first = 0;
  std::uint64_t size = 0;
  bool is_closed = false;
  /// When its actor's state let go of it.
  wall_time dropped = protocol::never;
};

struct stored_schedule {
  /// As its host has last said, and as its row of the kind `wake` has it.
  wall_time for_host = protocol::never;
  wall_time indexed = protocol::never;
  /// Why the detached actor has ended, if so.
  std::optional<protocol::failure> end{};
};

struct stored_reply {
  protocol::ticket asked{};
  object_id promise{};
};

/// Shows that a request has been answered, until it is confirmed.
struct stored_receipt {
  protocol::ticket asked{};
  protocol::value_ptr result{};
};

/// The prefix of the keys of that kind.
std::string key_of(row_kind kind, group_id group);
std::string key_of(row_kind kind, group_id group, shard_index shard);
std::string key_of(row_kind kind, group_id group, shard_index shard, std::string_view actor);
/// What follows an actor's prefix.
std::string key_of(owner_part kind);
std::string key_of(owner_part kind, std::uint64_t number);
std::string key_of(owner_part kind, object_id id);

/// The actor's key within a key of its own, and what follows. Throws `codec::malformed`.
std::pair<std::string_view, std::string_view> actor_in(std::string_view key);

/// The changes that erase all of a group.
std::vector<storage::change> erasure_of(group_id group);

} // namespace troupe::durable
