#include "coordination/key_space.hpp"

#include <fmt/core.h>

#include "core/text.hpp"

namespace troupe::coordinator {
namespace {

std::size_t weight(const std::string& key, const bytes_ptr& value) {
  return key.size() + value->size() + limits::entry_overhead;
}

} // namespace

std::string normal_key(std::string_view key) {
  std::string normal;
  for (const char each : key)
    if (each != '/' || (!normal.empty() && normal.back() != '/'))
      normal += each;
  if (normal.ends_with('/'))
    normal.pop_back();
  return normal;
}

status check_key(std::string_view key, bool may_be_root) {
  if (key.size() > limits::key_bytes)
    return {code::invalid_argument, fmt::format("a key of {} bytes is over the limit of {}",
                                                key.size(), limits::key_bytes)};
  if (!may_be_root && key.find_first_not_of('/') == std::string_view::npos)
    return {code::invalid_argument, quoted_text(key) + " is not a key, as it has no name"};
  return {};
}

status check_value(std::string_view key, std::size_t bytes) {
  if (auto problem = check_key(key); !problem.ok() || bytes <= limits::key_value_bytes)
    return problem;
  return {code::invalid_argument,
          fmt::format("the value for key {} is over the limit of {}", quoted_text(key),
                      format_size(limits::key_value_bytes))};
}

void key_space::load(const std::string& key, std::string_view value) {
  sessions_.note_loaded(weight(key, values_[key] = std::make_shared<const std::string>(value)));
}

void key_space::on(ticket call, const put_key& wish) {
  const auto value = wish.value ? wish.value : std::make_shared<const std::string>();
  if (auto problem = check_value(wish.key, value->size()); !problem.ok())
    return sessions_.answer(call, std::move(problem));
  const auto key = normal_key(wish.key);
  const auto old = values_.find(key);
  if (old != values_.end() && !wish.replace)
    return sessions_.answer(call,
                            {code::already_exists, "key " + quoted_text(key) + " exists already"});
  if (auto problem =
          sessions_.charge(weight(key, value), old == values_.end() ? 0 : weight(key, old->second));
      !problem.ok())
    return sessions_.answer(call, std::move(problem));
  values_[key] = value;
  sessions_.store({row_kind::key, group_, key}, value);
  sessions_.acknowledge(call);
  if (const auto woken = waiters_.extract(key))
    for (const auto each : woken.mapped())
      sessions_.answer(each, {}, value);
}

void key_space::on(ticket call, const get_key& wish) {
  if (auto problem = check_key(wish.key); !problem.ok())
    return sessions_.answer(call, std::move(problem));
  const auto key = normal_key(wish.key);
  if (const auto found = values_.find(key); found != values_.end())
    return sessions_.answer(call, {}, found->second);
  if (!wish.wait)
    return sessions_.answer(call, {code::not_found, "there is no key " + quoted_text(key)});
  const auto withdraw = [this, key, call] {
    const auto found = waiters_.find(key);
    found->second.erase(call);
    if (found->second.empty())
      waiters_.erase(found);
  };
  if (sessions_.park(call, withdraw))
    waiters_[key].insert(call);
}

std::pair<key_space::table::iterator, key_space::table::iterator>
key_space::below(const std::string& directory) {
  if (directory.empty())
    return {values_.begin(), values_.end()};
  constexpr char after_slash = '/' + 1;
  return {values_.lower_bound(directory + '/'), values_.lower_bound(directory + after_slash)};
}

void key_space::on(ticket call, const list_keys& wish) {
  if (auto problem = check_key(wish.directory, true); !problem.ok())
    return sessions_.answer(call, std::move(problem));
  std::vector<listed_key> found;
  std::size_t bytes = 0;
  for (auto [each, end] = below(normal_key(wish.directory)); each != end; ++each) {
    found.push_back({each->first, wish.values ? each->second : nullptr});
    bytes += each->first.size() + (wish.values ? each->second->size() : 0);
    if (bytes > limits::message_bytes)
      return sessions_.answer(
          call, {code::resource_exhausted,
                 fmt::format("what is below {} is over the limit of {} for one list",
                             quoted_text(wish.directory), format_size(limits::message_bytes))});
  }
  sessions_.answer(call, {}, {}, std::move(found));
}

void key_space::on(ticket call, const erase_keys& wish) {
  if (auto problem = check_key(wish.key); !problem.ok())
    return sessions_.answer(call, std::move(problem));
  const auto key = normal_key(wish.key);
  const auto [first, last] = below(key);
  erase(first, last);
  const auto [own, after] = values_.equal_range(key);
  erase(own, after);
  sessions_.acknowledge(call);
}

void key_space::erase(table::iterator from, table::iterator to) {
  for (; from != to; from = values_.erase(from)) {
    sessions_.refund(weight(from->first, from->second));
    sessions_.erase({row_kind::key, group_, from->first});
  }
}

void key_space::close(const status& why) {
  erase(values_.begin(), values_.end());
  for (const auto& [key, calls] : std::exchange(waiters_, {}))
    for (const auto each : calls)
      sessions_.acknowledge(each, why);
}

std::size_t key_space::waiting() const {
  std::size_t count = 0;
  for (const auto& [key, calls] : waiters_)
    count += calls.size();
  return count;
}

} // namespace troupe::coordinator
