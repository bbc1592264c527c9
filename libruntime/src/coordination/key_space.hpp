#pragma once

#include <map>
#include <set>

#include "coordination/session_layer.hpp"

namespace troupe::coordinator {

/// Without leading, trailing or repeated slashes.
std::string normal_key(std::string_view key);

/// Why that cannot be a key, or with `may_be_root` a directory, or nothing.
status check_key(std::string_view key, bool may_be_root = false);
status check_value(std::string_view key, std::size_t bytes);

/// The keys of one group, or of the whole cluster, and the calls that wait for them.
class key_space {
public:
  key_space(std::string group, session_layer& sessions)
      : group_(std::move(group)), sessions_(sessions) {}
  key_space(const key_space&) = delete;
  key_space& operator=(const key_space&) = delete;

  void load(const std::string& key, std::string_view value);

  void on(ticket call, const put_key& wish);
  void on(ticket call, const get_key& wish);
  void on(ticket call, const list_keys& wish);
  void on(ticket call, const erase_keys& wish);

  /// Erases everything, and fails those who wait.
  void close(const status& why);
  std::size_t waiting() const;

private:
  using table = std::map<std::string, bytes_ptr>;

  std::pair<table::iterator, table::iterator> below(const std::string& directory);
  void erase(table::iterator from, table::iterator to);

  std::string group_;
  session_layer& sessions_;
  table values_;
  std::map<std::string, std::set<ticket>> waiters_;
};

} // namespace troupe::coordinator
