#pragma once

#include <bit>
#include <cstdint>
#include <memory>
#include <set>

namespace troupe::lineage {

/// A node's position in the tracker's table. A lost node's position is reused.
using node_index = std::uint32_t;

/// Every object has two of these, so the first 64 nodes take one word and no allocation.
class node_set {
public:
  void insert(node_index node) {
    if (node < word_bits) {
      first_ |= bit(node);
      return;
    }
    if (!rest_)
      rest_ = std::make_unique<std::set<node_index>>();
    rest_->insert(node);
  }

  void erase(node_index node) {
    if (node < word_bits)
      first_ &= ~bit(node);
    else if (rest_)
      rest_->erase(node);
  }

  bool empty() const { return first_ == 0 && (!rest_ || rest_->empty()); }

  template <class Visit> void for_each(Visit visit) const {
    for (auto left = first_; left != 0; left &= left - 1)
      visit(static_cast<node_index>(std::countr_zero(left)));
    if (rest_)
      for (const auto node : *rest_)
        visit(node);
  }

private:
  static constexpr node_index word_bits = 64;
  static std::uint64_t bit(node_index node) { return std::uint64_t{1} << node; }

  std::uint64_t first_ = 0;
  std::unique_ptr<std::set<node_index>> rest_;
};

} // namespace troupe::lineage
