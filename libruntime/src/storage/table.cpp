#include "storage/table.hpp"

#include <algorithm>

#include <boost/unordered/unordered_flat_set.hpp>
#include <fmt/core.h>
#include <xxhash.h>

#include "core/codec.hpp"
#include "core/invariant.hpp"
#include "core/text.hpp"

namespace troupe::storage {

using protocol::storage_fault;

std::string table::trouble() const {
  const std::lock_guard lock(trouble_mutex_);
  return trouble_;
}

void table::set_trouble(std::string text) {
  const std::lock_guard lock(trouble_mutex_);
  trouble_ = std::move(text);
}

void table::admit_only(const std::set<epoch>&) {
  broken_invariant("only a whole table has epochs");
}

std::unique_ptr<table> table::snapshot() { broken_invariant("only a whole table has snapshots"); }

void table::damaged(const std::string& how) const { throw error(how); }

void table::fenced() {
  throw table_error(storage_fault::fenced, "the head has given this node's shards to others");
}

std::optional<std::string> table::get(const std::string& key) {
  const range only{.prefix = key, .most_rows = 1};
  auto found = std::move(scan({&only, 1}).front());
  if (found.empty() || found.front().key != key)
    return std::nullopt;
  return std::move(found.front().value);
}

bool table::has_prefix(const std::string& prefix) {
  const range first{.prefix = prefix, .most_rows = 1};
  return !scan({&first, 1}).front().empty();
}

void table::commit_in_turn(const std::vector<change>& changes) {
  const std::lock_guard lock(in_use);
  commit(epoch::head, changes);
}

void table::read_all(const visitor& visit, const std::string& prefix) {
  read_pages(visit, prefix, false);
}

void table::read_in_turns(const visitor& visit, const std::string& prefix) {
  read_pages(visit, prefix, true);
}

void table::read_pages(const visitor& visit, const std::string& prefix, bool takes_turns) try {
  for (range page{.prefix = prefix, .most_rows = 4096, .most_bytes = 16 * limits::mib};;) {
    auto turn = takes_turns ? std::unique_lock(in_use) : std::unique_lock<std::mutex>();
    const auto found = std::move(scan({&page, 1}).front());
    turn = {};
    if (found.empty())
      return;
    for (const auto& [key, value] : found)
      visit(key, value);
    page.after = found.back().key;
  }
} catch (const codec::malformed&) {
  damaged("an entry makes no sense");
}

std::vector<protocol::rows> table::scan_around_damage(std::span<const range> wanted) try {
  return scan(wanted);
} catch (const table_error&) {
  throw;
} catch (const error& damage) {
  if (wanted.size() == 1 && !wanted.front().may_be_damaged)
    throw;
  if (wanted.size() == 1)
    return {protocol::rows{{"", damage.what()}}};
  auto found = scan_around_damage(wanted.first(wanted.size() / 2));
  std::ranges::move(scan_around_damage(wanted.subspan(wanted.size() / 2)),
                    std::back_inserter(found));
  return found;
}

protocol::round_done table::run(const protocol::storage_round& work) try {
  const std::lock_guard lock(in_use);
  std::uint64_t bytes = 0;
  for (const auto& each : work.changes)
    bytes += each.value ? each.key.size() + each.value->size() : 0;
  // The reserve is for the commits that make room.
  if (const auto problem = bytes > 0 ? refusal(bytes) : ""; !problem.empty())
    throw table_error(storage_fault::full, problem);
  commit(work.writer, work.changes);
  return {.found = scan_around_damage(work.reads), .writer = work.writer};
} catch (const table_error& problem) {
  return {problem.fault, problem.what(), {}, work.writer};
} catch (const std::exception& problem) {
  return {storage_fault::unavailable, problem.what(), {}, work.writer};
}

void bulk_writer::add(std::string_view key, std::string_view value) {
  pending_.push_back({std::string(key), std::string(value)});
  if ((bytes_ += key.size() + value.size()) >= 16 * limits::mib)
    finish();
}

void bulk_writer::finish() {
  bytes_ = 0;
  into_.commit(epoch::head, std::exchange(pending_, {}));
}

int readable_version(std::string_view stored, const table_kind& kind, const std::string& place) {
  const auto version = parse_count(stored, kind.format_version).value_or(0);
  if (version == 0)
    throw error(
        fmt::format("{} has format {}, and this release of Troupe reads up to {}; run a later one",
                    place, stored, kind.format_version));
  return static_cast<int>(version);
}

std::int64_t checksum_of(std::string_view key, std::string_view value) {
  return static_cast<std::int64_t>(
      XXH3_64bits_withSeed(value.data(), value.size(), XXH3_64bits(key.data(), key.size())));
}

std::string end_of(std::string prefix) {
  prefix.erase(prefix.find_last_not_of('\xff') + 1);
  // No key starts with that byte.
  if (prefix.empty())
    return "\xff";
  ++prefix.back();
  return prefix;
}

std::vector<bool> lasting(const std::vector<change>& changes) {
  std::vector<bool> counts(changes.size());
  boost::unordered_flat_set<std::string_view, std::hash<std::string_view>> keys, prefixes;
  std::set<std::size_t> prefix_lengths;
  for (auto at = changes.size(); at-- > 0;) {
    const std::string_view key = changes[at].key;
    if (std::ranges::any_of(prefix_lengths, [&](std::size_t length) {
          return prefixes.contains(key.substr(0, length));
        }))
      continue;
    counts[at] = (changes[at].is_prefix ? prefixes : keys).insert(key).second;
    if (changes[at].is_prefix)
      prefix_lengths.insert(key.size());
  }
  return counts;
}

void drop_superseded(std::vector<change>& changes) {
  const auto counts = lasting(changes);
  auto next = counts.begin();
  std::erase_if(changes, [&](const change&) { return !*next++; });
}

} // namespace troupe::storage
