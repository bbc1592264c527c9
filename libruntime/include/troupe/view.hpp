#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <utility>

namespace troupe {

/// A vector's elements, read in place. The memory stays pinned until the last copy of the view
/// is gone, whatever happens to the ref. Thread-safe, as the elements never change.
template <class T> class view {
public:
  using value_type = T;

  view() = default;
  view(std::span<const T> elements, std::shared_ptr<const void> pin)
      : elements_(elements), pin_(std::move(pin)) {}

  const T* data() const { return elements_.data(); }
  std::size_t size() const { return elements_.size(); }
  bool empty() const { return elements_.empty(); }
  const T* begin() const { return data(); }
  const T* end() const { return data() + size(); }
  const T& front() const { return elements_.front(); }
  const T& back() const { return elements_.back(); }
  const T& operator[](std::size_t index) const { return elements_[index]; }

private:
  std::span<const T> elements_;
  std::shared_ptr<const void> pin_;
};

} // namespace troupe
