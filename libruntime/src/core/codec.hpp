/// The flat encoding of the runtime's own records: varints, and aggregates field by field.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <map>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include <boost/pfr/core.hpp>

#include <troupe/object_id.hpp>

#include "core/pool.hpp"

namespace troupe::codec {

/// The bytes are not what this version of Troupe writes.
struct malformed : std::runtime_error {
  malformed() : std::runtime_error("a message is malformed") {}
};

template <class T>
concept integer = std::is_integral_v<T> || std::is_enum_v<T>;

/// Appends to a string, which has the right length again once the encoder is destroyed. It makes
/// room ahead, as appending each field by itself would cost several times as much.
class encoder {
public:
  explicit encoder(std::string& bytes) : encoder(bytes, bytes.size()) {}
  /// Goes on from where `suspend` left off.
  encoder(std::string& bytes, std::size_t used)
      : bytes_(bytes), at_(bytes.data() + used), end_(bytes.data() + bytes.size()) {}
  encoder(const encoder&) = delete;
  encoder& operator=(const encoder&) = delete;

  ~encoder() {
    if (at_ != end_)
      bytes_.resize(used());
  }

  /// Ends the work, but leaves the string its room. Gives the length that is in use.
  std::size_t suspend() {
    end_ = at_;
    return used();
  }

  template <integer T> [[gnu::always_inline]] void put(T number) {
    constexpr std::size_t longest_varint = 10;
    char* at = room(longest_varint);
    auto rest = static_cast<std::uint64_t>(number);
    for (; rest >= 0x80; rest >>= 7U)
      *at++ = static_cast<char>(rest | 0x80U);
    *at++ = static_cast<char>(rest);
    at_ = at;
  }

  [[gnu::always_inline]] void put(const object_id& id) {
    char* const at = room(1 + sizeof id);
    const bool present = id != object_id{};
    *at = present ? 1 : 0;
    std::memcpy(at + 1, &id, sizeof id);
    at_ = at + 1 + (present ? sizeof id : 0);
  }

  void put(const std::string& text) {
    put(text.size());
    if (text.size() <= static_cast<std::size_t>(end_ - at_))
      at_ = std::copy(text.begin(), text.end(), at_);
    else
      append_long(text);
  }

  template <class T> void put(const std::vector<T>& list) { put_all(list); }
  template <class K, class V> void put(const std::map<K, V>& map) { put_all(map); }
  template <class T> void put(const std::optional<T>& maybe) { put_maybe(maybe); }
  template <class T> void put(const std::shared_ptr<const T>& maybe) { put_maybe(maybe); }

  template <class K, class V> void put(const std::pair<K, V>& pair) {
    put(pair.first);
    put(pair.second);
  }

  template <class T>
  requires std::is_aggregate_v<T>
  void put(const T& record) {
    boost::pfr::for_each_field(record, [this](const auto& field) { this->put(field); });
  }

private:
  template <class T> void put_all(const T& range) {
    put(range.size());
    for (const auto& element : range)
      put(element);
  }

  template <class T> void put_maybe(const T& maybe) {
    put(static_cast<bool>(maybe));
    if (maybe)
      put(*maybe);
  }

  std::size_t used() const { return static_cast<std::size_t>(at_ - bytes_.data()); }

  [[gnu::always_inline]] char* room(std::size_t size) {
    if (static_cast<std::size_t>(end_ - at_) < size) [[unlikely]]
      grow();
    return at_;
  }

  void grow();
  void append_long(const std::string& text);

  std::string& bytes_;
  char* at_;
  char* end_;
};

/// Reads into values that start out empty. Throws `malformed`.
class decoder {
public:
  explicit decoder(std::string_view bytes) : at_(bytes.data()), end_(at_ + bytes.size()) {}

  bool empty() const { return at_ == end_; }
  std::size_t left() const { return static_cast<std::size_t>(end_ - at_); }

  template <class T> [[gnu::always_inline]] T next() {
    T value{};
    get(value);
    return value;
  }

  template <integer T> [[gnu::always_inline]] void get(T& number) {
    const auto first = static_cast<std::uint8_t>(*take(1));
    number = static_cast<T>(first < 0x80 ? first : rest_of_varint(first));
  }

  [[gnu::always_inline]] void get(object_id& id) {
    if (next<bool>())
      std::memcpy(&id, take(sizeof id), sizeof id);
  }

  void get(std::string& text) {
    if (const auto size = count(); size > 0)
      text.append(take(size), size);
  }

  template <class T> [[gnu::always_inline]] void get(std::vector<T>& list) {
    if (const auto size = count(); size > 0)
      get_elements(list, size);
  }

  template <class K, class V> void get(std::map<K, V>& map) {
    for (auto left = count(); left > 0; --left)
      get(map[next<K>()]);
  }

  template <class T> void get(std::optional<T>& maybe) {
    if (next<bool>())
      get(maybe.emplace());
  }

  template <class T> [[gnu::always_inline]] void get(std::shared_ptr<const T>& maybe) {
    if (next<bool>())
      maybe = next_shared<T>();
  }

  template <class T>
  requires std::is_aggregate_v<T>
  void get(T& record) {
    boost::pfr::for_each_field(record, [this](auto& field) { this->get(field); });
  }

private:
  std::uint64_t rest_of_varint(std::uint8_t first);
  [[noreturn]] static void refuse();

  template <class T> void get_elements(std::vector<T>& list, std::size_t size) {
    // An element may take hundreds of times its bytes, so a count alone earns only so much room.
    constexpr std::size_t most_trusted = 4096;
    list.reserve(std::min(size, most_trusted));
    for (; size > 0; --size)
      get(list.emplace_back());
  }

  template <class T> std::shared_ptr<const T> next_shared() {
    auto made = make_pooled<T>();
    get(*made);
    // All that are blank share one, which has no count to keep.
    if constexpr (requires { made->is_blank(); }) {
      static const auto* const blank = new T;
      if (made->is_blank())
        return {std::shared_ptr<const T>(), blank};
    }
    return made;
  }

  /// A number of elements, each of which takes at least a byte.
  [[gnu::always_inline]] std::size_t count() {
    const auto size = next<std::size_t>();
    if (size > left())
      refuse();
    return size;
  }

  [[gnu::always_inline]] const char* take(std::size_t size) {
    if (size > left())
      refuse();
    at_ += size;
    return at_ - size;
  }

  const char* at_;
  const char* end_;
};

template <class T> std::string encode(const T& value) {
  std::string bytes;
  encoder(bytes).put(value);
  return bytes;
}

template <class T> T decode(std::string_view bytes) { return decoder(bytes).next<T>(); }

} // namespace troupe::codec
