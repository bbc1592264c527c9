#pragma once

#include "storage/table.hpp"

namespace troupe::storage {

/// The rows of another table whose keys start with a prefix, which is left out of them here. It
/// takes that table's `in_use` itself.
class prefixed_table final : public table {
public:
  prefixed_table(table& whole, std::string prefix) : whole_(whole), prefix_(std::move(prefix)) {}

  std::vector<protocol::rows> scan(std::span<const range> wanted) override;
  void commit(epoch writer, const std::vector<change>& changes) override;
  std::string refusal(std::uint64_t bytes) const override { return whole_.refusal(bytes); }

private:
  table& whole_;
  std::string prefix_;
};

} // namespace troupe::storage
