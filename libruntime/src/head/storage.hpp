#pragma once

#include <cstdint>
#include <functional>
#include <mutex>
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

/// Where the head's state lasts: keys and their values. `read_all` and `commit` need `in_use`,
/// and throw `error`, with the place and the cause.
class storage {
public:
  using visitor = std::function<void(std::string_view key, std::string_view value)>;

  virtual ~storage() = default;

  /// In the order of the keys' bytes.
  virtual void read_all(const visitor& visit) = 0;
  /// Makes all of the changes or none, and returns once a loss of power would not undo them.
  virtual void commit(const std::vector<change>& changes) = 0;
  /// Why that many more bytes would not fit, or nothing. It waits for no commit, and writes
  /// nothing.
  virtual std::string refusal(std::uint64_t) const { return {}; }
  /// Why the last commit has failed, or else why nothing more would fit, or nothing. Likewise.
  virtual std::string trouble() const { return {}; }

  std::mutex in_use;
};

/// For a service whose state ends with its process.
class no_storage final : public storage {
public:
  void read_all(const visitor&) override {}
  void commit(const std::vector<change>&) override {}
};

} // namespace troupe::head
