#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include <boost/unordered/unordered_flat_map.hpp>
#include <boost/unordered/unordered_flat_set.hpp>

#include <troupe/detail/handle.hpp>

namespace troupe {

/// A task has the id of its result, and an actor that of its constructor's task.
using task_id = object_id;
using actor_id = object_id;

/// One of this process's connections. Never reused. `self` leads to the process's own services.
enum class link_id : std::uint32_t { self = 0 };

/// Counts the steps of one task or actor, and derives its children's ids from them, so that a rerun
/// gives the same ones.
class id_source {
public:
  id_source() = default;
  explicit id_source(object_id parent) : parent_(parent) {}

  /// For code that is not rerun: its ids repeat none that its parent has ever given.
  static id_source unique(object_id parent);

  object_id parent() const { return parent_; }
  /// The number of the last step, from 1.
  std::uint64_t step() const { return step_; }
  void seek(std::uint64_t step) { step_ = step; }
  object_id next();

private:
  object_id parent_;
  object_id base_;
  std::uint64_t step_ = 0;
};

object_id random_id();
/// 256 random bits, as hexadecimal digits.
std::string random_secret();

/// Reads what `to_string` gives, and nothing else.
std::optional<object_id> parse_id(std::string_view digits);

/// Whether a user's `word` is that name, or at least the first four digits of that id.
bool is_meant_by(std::string_view word, std::string_view name, object_id id);

/// Whether it is that function's or type's name, with or without its namespaces and class.
bool is_name_of(std::string_view word, std::string_view name);

using detail::is_durable;
inline bool is_detached(object_id id) { return id.low == detail::detached_mark; }
/// The ids of jobs that can resume end so.
constexpr std::uint64_t resumable_mark = 0x726573756d65;
inline bool is_resumable(object_id job) { return job.low == resumable_mark; }
inline bool is_durable_channel(object_id id) { return id.low == detail::channel_mark; }
inline bool is_channel_key(object_id id) { return id.low == detail::channel_key_mark; }
/// The id of the detached actor that a task makes.
inline actor_id detached_id(task_id spawn) {
  return {spawn.high ^ spawn.low * 0x9e3779b97f4a7c15U, detail::detached_mark};
}

/// Siblings have consecutive ids and are mostly handled in order, so runs of them are kept side by
/// side in a table, which saves most of its cache misses. The table takes a position from the top
/// bits, and tells neighbours apart by the bottom ones.
struct id_hash {
  using is_avalanching = void;

  std::size_t operator()(const object_id& id) const noexcept {
    constexpr unsigned run_bits = 3;
    const std::uint64_t run = (id.high + (id.low >> run_bits)) * 0x9e3779b97f4a7c15U;
    return (run & ~std::uint64_t{0xff}) | (id.low & 0xffU);
  }
};

template <class T> using id_map = boost::unordered_flat_map<object_id, T, id_hash>;
using id_set = boost::unordered_flat_set<object_id, id_hash>;

/// The record under `key` in a map of unique pointers, or null.
template <class Map, class Key> inline auto* lookup(const Map& map, const Key& key) {
  const auto found = map.find(key);
  return found == map.end() ? nullptr : found->second.get();
}

} // namespace troupe
