#pragma once

#include <filesystem>
#include <memory>
#include <set>
#include <string>

#include "core/descriptor.hpp"
#include "head/registry.hpp"

namespace troupe::head {

/// The head's folder: `state.db`, and in `programs` the programs of detached actors, under their
/// hashes. One head has it at a time.
class archive final : public storage {
public:
  /// Throws `error`, and then has changed nothing that was stored.
  explicit archive(const std::filesystem::path& folder);

  /// Once only.
  registry take_loaded() { return std::move(loaded_); }

  void read_all(const visitor& visit) override { state_->read_all(visit); }
  void commit(const std::vector<change>& changes) override;
  std::string refusal(std::uint64_t bytes) const override { return state_->refusal(bytes); }
  std::string trouble() const override;

  const std::filesystem::path& programs() const { return programs_; }
  std::filesystem::path path_of(const std::string& hash) const { return programs_ / hash; }
  /// Has the next commit copy it. Gives why that would fail, or nothing. It needs no `in_use`.
  std::string keep(const std::filesystem::path& program);
  void keep_only(const std::set<std::string>& hashes);

private:
  /// Gives why it has failed, or nothing.
  std::string copy_in(const std::filesystem::path& program) const;

  std::filesystem::path programs_;
  descriptor lock_;
  std::unique_ptr<storage> state_;
  registry loaded_;
  mutable std::mutex mutex_;
  std::set<std::filesystem::path> to_keep_;
  std::string failure_;
};

} // namespace troupe::head
