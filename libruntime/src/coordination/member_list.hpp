#pragma once

#include <map>

#include "coordination/words.hpp"

namespace troupe::coordinator {

/// A member's place in its group, by job name and then index.
using rank = std::uint32_t;

// Each of these gives `ok`, or why its argument is refused.
status check_length(const char* what, const std::string& name);
status check_group_name(const std::string& name);
status check_rules(const std::string& name, const create_group& rules);

/// Who a group's members are.
class member_list {
public:
  /// The jobs have been checked, and sorted by name.
  explicit member_list(const std::vector<coordination::job>& jobs);

  rank size() const { return size_; }
  std::optional<rank> rank_of(const member_id& id) const;
  member_id id_of(rank member) const;
  bool is_recoverable(rank member) const { return job_of(member).second.recoverable; }

  /// Such as "chief/0, worker/0 to 3".
  std::string describe() const;
  /// Names the first few, and counts the rest.
  std::string names_of(const std::vector<rank>& members) const;

private:
  using table = std::map<rank, coordination::job>;

  const table::value_type& job_of(rank member) const { return *--jobs_.upper_bound(member); }

  /// By the rank of their first member.
  table jobs_;
  std::map<std::string, rank> firsts_;
  rank size_ = 0;
};

} // namespace troupe::coordinator
