#pragma once

#include <map>

#include "storage/table.hpp"

namespace test {

/// Stands in for one of the head's files.
using fake_disk = std::map<std::string, std::string>;

inline void commit_to(fake_disk& disk, const std::vector<troupe::storage::change>& changes) {
  for (const auto& [key, value, is_prefix] : changes)
    if (value)
      disk[key] = *value;
    else if (is_prefix)
      disk.erase(disk.lower_bound(key), disk.lower_bound(troupe::storage::end_of(key)));
    else
      disk.erase(key);
}

class fake_table final : public troupe::storage::table {
public:
  using epoch = troupe::protocol::epoch;

  fake_disk disk;

  troupe::protocol::rows rows_in(const troupe::protocol::range& wanted) const {
    troupe::protocol::rows found;
    auto next =
        wanted.after.empty() ? disk.lower_bound(wanted.prefix) : disk.upper_bound(wanted.after);
    for (; next != disk.end() && next->first.starts_with(wanted.prefix) &&
           found.size() < wanted.most_rows;
         ++next)
      found.push_back({next->first, next->second});
    return found;
  }

  std::vector<troupe::protocol::rows>
  scan(std::span<const troupe::protocol::range> wanted) override {
    std::vector<troupe::protocol::rows> found;
    found.reserve(wanted.size());
    for (const auto& each : wanted)
      found.push_back(rows_in(each));
    return found;
  }
  void commit(epoch writer, const std::vector<troupe::storage::change>& changes) override {
    if (writer != epoch::head && !writers_.contains(writer))
      throw troupe::storage::table_error(troupe::protocol::storage_fault::fenced, "it is fenced");
    commit_to(disk, changes);
  }
  void admit_only(const std::set<epoch>& writers) override { writers_ = writers; }
  std::unique_ptr<table> snapshot() override {
    auto copy = std::make_unique<fake_table>();
    copy->disk = disk;
    return copy;
  }

private:
  std::set<epoch> writers_;
};

} // namespace test
