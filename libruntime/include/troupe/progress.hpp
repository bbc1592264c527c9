/// Following many refs as they become ready.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <memory>
#include <string_view>
#include <vector>

#include <troupe/ref.hpp>

namespace troupe {

namespace detail {

/// The untyped core of `completions`. Its targets must outlive it.
class arrival_order {
public:
  explicit arrival_order(const std::vector<const handle*>& targets);
  /// Waits, and gives the places of one or more that it has not given before.
  std::vector<std::uint64_t> next();
  void add(const handle& target);

private:
  class state;
  std::shared_ptr<state> state_;
};

void show_progress(const std::vector<const handle*>& targets, std::string_view label);

} // namespace detail

/// What `as_completed` gives: a range that one thread may go through once.
template <class T> class completions {
public:
  /// A ref that is ready, and its place among those given.
  struct item : ref<T> {
    std::size_t index = 0;
  };

  class iterator {
  public:
    using value_type = item;
    using difference_type = std::ptrdiff_t;

    iterator() = default;
    explicit iterator(completions& owner) : owner_(&owner) {}

    item operator*() const { return owner_->current(); }
    iterator& operator++() { return ++owner_->given_, *this; }
    void operator++(int) { ++*this; }
    bool operator==(std::default_sentinel_t) const {
      return owner_->given_ == owner_->refs_.size();
    }

  private:
    completions* owner_ = nullptr;
  };

  explicit completions(std::vector<ref<T>> refs)
      : refs_(std::move(refs)), arrivals_(detail::handles_of(refs_)) {}
  completions(const completions&) = delete;
  completions& operator=(const completions&) = delete;

  /// Takes one more, even during the loop. Its `index` follows those before it.
  void add(ref<T> another) {
    arrivals_.add(detail::access::target(another));
    refs_.push_back(std::move(another));
  }

  iterator begin() { return iterator(*this); }
  std::default_sentinel_t end() const { return {}; }

private:
  item current() {
    while (order_.size() <= given_)
      for (const auto place : arrivals_.next())
        order_.push_back(place);
    return {refs_[order_[given_]], order_[given_]};
  }

  std::vector<ref<T>> refs_;
  detail::arrival_order arrivals_;
  std::vector<std::size_t> order_;
  std::size_t given_ = 0;
};

/// Gives each of the refs once it is ready, with a value or an error:
///
///     for (const auto& done : troupe::as_completed(refs))
///       use(done.index, done.get());
///
/// It copies `refs`, so use its `add` for later ones. A task or actor that is run again is given
/// them in the same order.
template <detail::ref_range Refs> auto as_completed(const Refs& refs) {
  return completions<typename detail::ref_in<Refs>::value_type>({std::begin(refs), std::end(refs)});
}

template <class T> completions<T> as_completed(std::initializer_list<ref<T>> refs) {
  return completions<T>(refs);
}

/// Waits until all the refs are ready, with a value or an error. If the driver calls it, and its
/// standard error is a terminal, it draws a bar there with the rate and the time left.
template <detail::ref_range Refs>
void show_progress(const Refs& refs, std::string_view label = {}) {
  detail::show_progress(detail::handles_of(refs), label);
}

} // namespace troupe
