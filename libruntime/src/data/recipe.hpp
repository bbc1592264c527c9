/// A pipeline as plain data, which is what the dispatcher stores as a dataset's definition.
#pragma once

#include <troupe/detail/data_bridge.hpp>

#include "data/words.hpp"

namespace troupe::data {

using detail::step_kind;

/// Names a step's typed code across executables.
struct code_name {
  std::string type{};
  /// Of its arguments.
  std::uint64_t layout = 0;
  /// Counts the codes with that name, as static functions in two files may share one.
  std::uint32_t twin = 0;

  bool operator==(const code_name&) const = default;
};

/// Throws `failed` if it was not registered before `main`.
code_name name_of(detail::code_id id);
/// Null if this executable lacks it.
detail::code_loader loader_of(const code_name& name);

struct file_pattern {
  /// Where it starts, if it is relative.
  std::string folder;
  std::string text;
};

struct listed_file {
  std::string path;
  std::uint64_t size;
};

struct step {
  step_kind kind{};
  /// Such as "map<parse>", or a published dataset's id.
  std::string label{};
  code_name code{};
  bytes_ptr arguments{};
  /// Of a range's numbers, a record's bytes, a batch, a window, repetitions, or shards.
  std::optional<std::uint64_t> count{};
  /// A range's first number, a seed, or a shard's number.
  std::uint64_t index = 0;
  std::uint64_t split_size = 0;
  std::vector<file_pattern> patterns{};
  /// What those matched when the dataset was first read.
  std::vector<listed_file> files{};
};

constexpr std::uint32_t recipe_version = 1;

struct detail::recipe {
  std::uint32_t version = recipe_version;
  /// Each comes after its inputs.
  std::vector<step> steps{};
};

using detail::recipe;

inline bool reads_files(const step& each) {
  return each.kind == step_kind::lines || each.kind == step_kind::records ||
         each.kind == step_kind::byte_records;
}

/// Its steps, and the one that serialises its elements.
recipe with_output(const detail::typed_recipe& what);

/// Throws `failed`, or `codec::malformed`.
recipe recipe_in(std::string_view definition);

/// Such as "range(100).batch(3)".
std::string describe(const recipe& whole);

/// The part that static sharding gives one worker. Throws `failed`.
recipe shard_of(recipe whole, sharding mode, int shards, int shard);

} // namespace troupe::data
