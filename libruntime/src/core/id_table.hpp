#pragma once

#include <array>
#include <bit>
#include <iterator>
#include <memory>
#include <utility>

#include "core/ids.hpp"
#include "core/invariant.hpp"
#include "core/pool.hpp"

namespace troupe {

/// A map from ids to pointers, for the tables that have an entry for every object. Siblings have
/// consecutive ids and are mostly handled in order, so it hashes only pages of them, and that index
/// is small enough to stay in the cache. For one thread at a time, even to read.
template <class Pointer> class id_table {
  static constexpr unsigned page_size = 16;

  struct page final : pooled<page> {
    /// A bit for each slot.
    unsigned present = 0;
    std::array<Pointer, page_size> slots{};
  };
  using index = id_map<std::unique_ptr<page>>;

public:
  /// Good until the table next changes.
  class iterator {
  public:
    using iterator_category = std::input_iterator_tag;
    using value_type = std::pair<object_id, const Pointer&>;
    using reference = value_type;
    using pointer = void;
    using difference_type = std::ptrdiff_t;

    explicit iterator(typename index::const_iterator at) : at_(at) {}

    value_type operator*() const {
      const auto slot = static_cast<unsigned>(std::countr_zero(left()));
      return {{at_->first.high, at_->first.low * page_size + slot}, at_->second->slots[slot]};
    }

    iterator& operator++() {
      passed_ |= 1U << static_cast<unsigned>(std::countr_zero(left()));
      if (left() == 0)
        *this = iterator(std::next(at_));
      return *this;
    }

    friend bool operator==(const iterator&, const iterator&) = default;

  private:
    unsigned left() const { return at_->second->present & ~passed_; }

    typename index::const_iterator at_;
    unsigned passed_ = 0;
  };

  id_table() = default;
  id_table(const id_table&) = delete;
  id_table& operator=(const id_table&) = delete;

  iterator begin() const { return iterator(pages_.begin()); }
  iterator end() const { return iterator(pages_.end()); }
  std::size_t size() const { return size_; }

  /// Null if there is none.
  auto* find(object_id id) const {
    const auto* found = find_page(page_of(id));
    return found != nullptr ? std::to_address(found->slots[slot_of(id)]) : nullptr;
  }

  auto& at(object_id id) const {
    auto* found = find(id);
    invariant(found != nullptr, "what is held has its record");
    return *found;
  }

  /// A new entry is null.
  Pointer& operator[](object_id id) {
    auto* found = find_page(page_of(id));
    if (found == nullptr)
      found = pages_.emplace(page_of(id), std::make_unique<page>()).first->second.get();
    size_ += (found->present & bit_of(id)) == 0 ? 1 : 0;
    found->present |= bit_of(id);
    return found->slots[slot_of(id)];
  }

  void erase(object_id id) {
    const auto name = page_of(id);
    auto* const found = find_page(name);
    if (found == nullptr || (found->present & bit_of(id)) == 0)
      return;
    --size_;
    found->slots[slot_of(id)] = nullptr;
    if ((found->present &= ~bit_of(id)) != 0)
      return;
    recent_for(name) = {};
    pages_.erase(name);
  }

private:
  static object_id page_of(object_id id) { return {id.high, id.low / page_size}; }
  static unsigned slot_of(object_id id) { return id.low % page_size; }
  static unsigned bit_of(object_id id) { return 1U << slot_of(id); }

  struct recent_page {
    object_id name;
    page* found = nullptr;
  };

  recent_page& recent_for(object_id name) const { return recent_[name.low % recent_.size()]; }

  page* find_page(object_id name) const {
    auto& recent = recent_for(name);
    if (recent.found == nullptr || recent.name != name)
      recent = {name, look_up(name)};
    return recent.found;
  }

  [[gnu::noinline]] page* look_up(object_id name) const { return lookup(pages_, name); }

  index pages_;
  /// One record's handling looks up the same few pages many times over.
  mutable std::array<recent_page, 16> recent_{};
  std::size_t size_ = 0;
};

} // namespace troupe
