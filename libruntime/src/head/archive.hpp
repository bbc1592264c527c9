#pragma once

#include <atomic>
#include <filesystem>
#include <memory>
#include <set>
#include <string>

#include "core/descriptor.hpp"
#include "head/registry.hpp"

namespace troupe::head {

/// The head's folder: `state.db`, and in `programs` the programs of detached actors, under their
/// hashes. One head has it at a time. `commit` may run beside the other methods.
class archive {
public:
  /// Throws `error`, and then has changed nothing that was stored.
  explicit archive(const std::filesystem::path& folder);

  /// Once only.
  registry take_loaded() { return std::move(loaded_); }
  /// Throws `error`.
  void commit(const std::vector<change>& changes);

  std::filesystem::path path_of(const std::string& hash) const { return programs_ / hash; }
  /// Gives why it cannot, or nothing.
  std::string keep(const std::filesystem::path& program);
  void keep_only(const std::set<std::string>& hashes);

private:
  std::filesystem::path programs_;
  descriptor lock_;
  std::unique_ptr<storage> state_;
  registry loaded_;
  std::atomic<bool> programs_added_ = false;
};

} // namespace troupe::head
