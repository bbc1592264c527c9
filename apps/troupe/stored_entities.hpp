#pragma once

#include "config/cluster.hpp"
#include "core/json.hpp"
#include "durable/formats.hpp"

namespace troupe::cli {

/// Those that a user's word can mean. It may leave out namespaces, but a whole name wins.
std::vector<std::string> types_meant_by(const std::string& word, std::vector<std::string> types);

/// Reads entities where they are stored, whether or not they are loaded. Each function throws
/// `error`.
class stored_entities {
public:
  struct type {
    protocol::group_id group;
    std::string name;
    std::string program;
  };
  using state_visitor = std::function<void(std::string_view key, json state)>;

  /// By way of its head.
  explicit stored_entities(const config::cluster& cluster);
  /// Of a program that runs alone, even while it does.
  explicit stored_entities(const std::filesystem::path& state_dir);

  std::vector<type> types() const;
  type type_named(const std::string& word) const;
  std::uint64_t count(const type& of) const;
  void for_each_key(const type& of, const std::function<void(std::string_view)>& visit) const;
  /// Of all of them, or of the one with that key.
  void for_each_state(const type& of, const std::optional<std::string>& key,
                      const state_visitor& visit) const;

private:
  /// Gives the rows with that prefix. Their values may be empty with `keys_only`.
  std::function<void(const std::string& prefix, bool keys_only, const storage::table::visitor&)>
      read_;
};

} // namespace troupe::cli
