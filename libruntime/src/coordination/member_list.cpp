#include "coordination/member_list.hpp"

#include <set>

#include <fmt/format.h>

#include "core/text.hpp"

namespace troupe::coordinator {
namespace {

constexpr std::size_t most_named = 8;

std::string first_few(const std::vector<std::string>& named, std::size_t all) {
  return fmt::format("{}{}", fmt::join(named, ", "),
                     all > named.size() ? fmt::format(" and {} more", all - named.size()) : "");
}

} // namespace

status check_length(const char* what, const std::string& name) {
  if (!name.empty() && name.size() <= limits::name_bytes)
    return {};
  return {code::invalid_argument,
          fmt::format("{} must have 1 to {} bytes, not {}", what, limits::name_bytes, name.size())};
}

status check_group_name(const std::string& name) { return check_length("a group's name", name); }

status check_rules(const std::string& name, const create_group& rules) {
  if (auto problem = check_group_name(name); !problem.ok())
    return problem;
  const auto refusal = [&](const std::string& cause) {
    return status{code::invalid_argument, "group " + quoted_text(name) + ' ' + cause};
  };
  if (rules.jobs.empty())
    return refusal("has no jobs");
  if (from_ms(rules.heartbeat_ms) < limits::least_heartbeat_timeout)
    return refusal("needs a heartbeat_timeout of at least " +
                   in_seconds(limits::least_heartbeat_timeout));
  std::set<std::string_view> seen;
  std::int64_t members = 0;
  for (const auto& each : rules.jobs) {
    if (each.name.empty() || each.name.size() > limits::name_bytes)
      return refusal(
          fmt::format("has a job whose name is not of 1 to {} bytes", limits::name_bytes));
    if (!seen.insert(each.name).second)
      return refusal("has two jobs named " + quoted_text(each.name));
    if (each.size < 1)
      return refusal(fmt::format("gives job {} a size of {}; it must be at least 1",
                                 quoted_text(each.name), each.size));
    members += each.size;
    if (members > limits::group_members)
      return refusal(fmt::format("is over the limit of {} members", limits::group_members));
  }
  return {};
}

member_list::member_list(const std::vector<coordination::job>& jobs) {
  for (const auto& each : jobs) {
    jobs_[size_] = each;
    firsts_[each.name] = size_;
    size_ += static_cast<rank>(each.size);
  }
}

std::optional<rank> member_list::rank_of(const member_id& id) const {
  const auto first = firsts_.find(id.job);
  if (first == firsts_.end() || id.index < 0 || id.index >= jobs_.at(first->second).size)
    return std::nullopt;
  return first->second + static_cast<rank>(id.index);
}

member_id member_list::id_of(rank member) const {
  const auto& [first, job] = job_of(member);
  return {job.name, static_cast<int>(member - first)};
}

std::string member_list::describe() const {
  std::vector<std::string> named;
  for (const auto& [first, job] : jobs_)
    if (named.size() < most_named)
      named.push_back(to_string(id_of(first)) +
                      (job.size > 1 ? fmt::format(" to {}", job.size - 1) : ""));
  return first_few(named, jobs_.size());
}

std::string member_list::names_of(const std::vector<rank>& members) const {
  std::vector<std::string> named;
  for (const auto each : members)
    if (named.size() < most_named)
      named.push_back(to_string(id_of(each)));
  return first_few(named, members.size());
}

} // namespace troupe::coordinator
