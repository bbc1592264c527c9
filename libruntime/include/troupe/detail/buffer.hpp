#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include <troupe/detail/handle.hpp>

namespace troupe::detail {

/// Gathers a value's bytes. Long runs are borrowed, not copied, so that a large vector is copied
/// once, straight into the store: the value must outlive the writer's use.
class writer {
public:
  /// Bytes that belong before `own[at]`.
  struct loan {
    std::size_t at;
    std::string_view bytes;
  };

  std::string own;
  std::vector<loan> loans;
  /// The refs and actors inside the value.
  std::vector<handle> handles;
  /// The cereal archive at work, if any. Its callers may pass temporaries, so nothing is borrowed.
  void* archive = nullptr;
  /// False if what is written does not last, so that all must be copied.
  bool borrows = true;

  std::size_t size() const { return own.size() + borrowed_; }

  void copy(const void* data, std::size_t count) {
    own.append(static_cast<const char*>(data), count);
  }

  template <class T> void number(T value) { copy(&value, sizeof value); }

  /// A count, then the elements, aligned so that they can be read in place.
  template <class T> void numbers(const T* data, std::size_t count) {
    number<std::uint64_t>(count);
    own.append((0 - size()) % alignof(T), '\0');
    const std::size_t bytes = count * sizeof(T);
    if (bytes < smallest_loan || archive != nullptr || !borrows)
      return copy(data, bytes);
    loans.push_back({own.size(), {reinterpret_cast<const char*>(data), bytes}});
    borrowed_ += bytes;
  }

private:
  static constexpr std::size_t smallest_loan = 4096;
  std::size_t borrowed_ = 0;
};

/// Reads what a writer wrote. Throws `error` on reading past the end, which means that a type's
/// `load` and `save` disagree.
class reader {
public:
  void* archive = nullptr;

  explicit reader(std::string_view bytes) : bytes_(bytes) {}

  const char* take(std::size_t count, std::size_t width = 1) {
    if (count > (bytes_.size() - at_) / width)
      overrun();
    const char* start = bytes_.data() + at_;
    at_ += count * width;
    return start;
  }

  template <class T> T number() {
    if constexpr (std::is_same_v<T, bool>) {
      return below<std::uint8_t>(2) != 0;
    } else {
      T value;
      std::memcpy(&value, take(sizeof value), sizeof value);
      return value;
    }
  }

  /// A number that no writer would have made `limit` or more.
  template <class T> T below(T limit) {
    const auto value = number<T>();
    if (value >= limit)
      mismatch();
    return value;
  }

  template <class T> std::span<const T> numbers() {
    const auto count = number<std::uint64_t>();
    take((0 - at_) % alignof(T));
    return {reinterpret_cast<const T*>(take(count, sizeof(T))), count};
  }

  bool empty() const { return at_ == bytes_.size(); }

  /// Checks that `count` more bytes are there, and gives the position after them.
  std::size_t expect(std::size_t count) const {
    if (count > bytes_.size() - at_)
      overrun();
    return at_ + count;
  }

  /// Passes any padding before a position that `expect` gave.
  void skip_to(std::size_t end) { at_ = at_ < end ? end : at_; }

private:
  [[noreturn]] static void overrun();
  [[noreturn]] static void mismatch();

  std::string_view bytes_;
  std::size_t at_ = 0;
};

} // namespace troupe::detail
