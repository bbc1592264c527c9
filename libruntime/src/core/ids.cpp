#include "core/ids.hpp"

#include <atomic>
#include <charconv>
#include <ostream>

#include <fmt/core.h>
#include <sys/random.h>
#include <xxhash.h>

#include "core/invariant.hpp"

namespace troupe {

id_source id_source::unique(object_id parent) {
  id_source made(parent);
  // One system call serves the process, as an actor comes here for each checkpoint.
  static const auto seed = random_id();
  static std::atomic<std::uint64_t> count = 0;
  made.base_ = {seed.high + ++count, seed.low};
  return made;
}

object_id id_source::next() {
  // Hashing waits for the first child, as most tasks have none.
  if (base_ == object_id{}) {
    const auto hash = XXH3_128bits(&parent_, sizeof parent_);
    base_ = {hash.high64, hash.low64};
  }
  return {base_.high, base_.low + ++step_};
}

std::string random_secret() { return to_string(random_id()) + to_string(random_id()); }

object_id random_id() {
  object_id id;
  invariant(::getrandom(&id, sizeof id, 0) == sizeof id, "the kernel gives random bytes");
  return id;
}

std::optional<object_id> parse_id(std::string_view digits) {
  constexpr std::size_t half = 16;
  const auto read = [](const char* start, std::uint64_t& number) {
    return std::from_chars(start, start + half, number, 16).ptr == start + half;
  };
  object_id id;
  if (digits.size() == 2 * half && read(&digits[0], id.high) && read(&digits[half], id.low))
    return id;
  return std::nullopt;
}

bool is_meant_by(std::string_view word, std::string_view name, object_id id) {
  constexpr std::size_t shortest_id = 4;
  return !word.empty() &&
         (word == name || (word.size() >= shortest_id && to_string(id).starts_with(word)));
}

bool is_name_of(std::string_view word, std::string_view name) {
  return word == name ||
         (name.ends_with(word) && name.substr(0, name.size() - word.size()).ends_with("::"));
}

std::string to_string(object_id id) { return fmt::format("{:016x}{:016x}", id.high, id.low); }

std::ostream& operator<<(std::ostream& out, object_id id) { return out << to_string(id); }

} // namespace troupe
