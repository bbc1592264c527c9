#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace troupe::head {

struct change {
  std::string key;
  /// Empty to erase the key.
  std::optional<std::string> value;
};

/// Where the head's state lasts: keys and their values. For one thread at a time. Both methods
/// throw `error`, with the place and the cause.
class storage {
public:
  using visitor = std::function<void(std::string_view key, std::string_view value)>;

  virtual ~storage() = default;

  /// In the order of the keys' bytes.
  virtual void read_all(const visitor& visit) = 0;
  /// Makes all of the changes or none, and returns once a loss of power would not undo them.
  virtual void commit(const std::vector<change>& changes) = 0;
};

/// For a service whose state ends with its process.
class no_storage final : public storage {
public:
  void read_all(const visitor&) override {}
  void commit(const std::vector<change>&) override {}
};

} // namespace troupe::head
