/// The flat encoding of the runtime's own records: varints, and aggregates field by field.
#pragma once

#include <algorithm>
#include <array>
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

namespace troupe::codec {

/// The bytes are not what this version of Troupe writes.
struct malformed : std::runtime_error {
  malformed() : std::runtime_error("a message is malformed") {}
};

template <class T>
concept integer = std::is_integral_v<T> || std::is_enum_v<T>;

/// Appends to a string. The bytes are all there once the encoder is destroyed: it gathers small
/// fields first, as appending each by itself would cost several times as much.
class encoder {
public:
  explicit encoder(std::string& bytes) : bytes_(bytes) {}
  encoder(const encoder&) = delete;
  encoder& operator=(const encoder&) = delete;
  ~encoder() { spill(); }

  template <integer T> void put(T number) {
    constexpr std::size_t longest_varint = 10;
    char* at = room(longest_varint);
    auto rest = static_cast<std::uint64_t>(number);
    for (; rest >= 0x80; rest >>= 7U)
      *at++ = static_cast<char>(rest | 0x80U);
    *at++ = static_cast<char>(rest);
    gathered_ = static_cast<std::size_t>(at - small_.data());
  }

  void put(const object_id& id) {
    const bool present = id != object_id{};
    put(present);
    if (present)
      append(&id, sizeof id);
  }

  void put(const std::string& text) {
    put(text.size());
    append(text.data(), text.size());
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

  char* room(std::size_t size) {
    if (gathered_ + size > small_.size())
      spill();
    return small_.data() + gathered_;
  }

  void append(const void* data, std::size_t size) {
    if (size > small_.size()) {
      spill();
      bytes_.append(static_cast<const char*>(data), size);
    } else {
      std::memcpy(room(size), data, size);
      gathered_ += size;
    }
  }

  void spill() {
    bytes_.append(small_.data(), gathered_);
    gathered_ = 0;
  }

  std::string& bytes_;
  std::size_t gathered_ = 0;
  std::array<char, 256> small_;
};

/// Reads into values that start out empty. Throws `malformed`.
class decoder {
public:
  explicit decoder(std::string_view bytes) : at_(bytes.data()), end_(at_ + bytes.size()) {}

  bool empty() const { return at_ == end_; }
  std::size_t left() const { return static_cast<std::size_t>(end_ - at_); }

  template <class T> T next() {
    T value{};
    get(value);
    return value;
  }

  template <integer T> void get(T& number) {
    std::uint64_t bits = 0;
    for (unsigned shift = 0;; shift += 7) {
      const auto byte = static_cast<std::uint8_t>(*take(1));
      if (shift > 63)
        throw malformed();
      bits |= static_cast<std::uint64_t>(byte & 0x7fU) << shift;
      if (byte < 0x80)
        break;
    }
    number = static_cast<T>(bits);
  }

  void get(object_id& id) {
    if (next<bool>())
      std::memcpy(&id, take(sizeof id), sizeof id);
  }

  void get(std::string& text) {
    if (const auto size = count(); size > 0)
      text.assign(take(size), size);
  }

  template <class T> void get(std::vector<T>& list) {
    // An element may take hundreds of times its bytes, so a count alone earns only so much room.
    constexpr std::size_t most_trusted = 4096;
    auto left = count();
    list.reserve(std::min(left, most_trusted));
    for (; left > 0; --left)
      get(list.emplace_back());
  }

  template <class K, class V> void get(std::map<K, V>& map) {
    for (auto left = count(); left > 0; --left)
      get(map[next<K>()]);
  }

  template <class T> void get(std::optional<T>& maybe) {
    if (next<bool>())
      get(maybe.emplace());
  }

  template <class T> void get(std::shared_ptr<const T>& maybe) {
    if (!next<bool>())
      return;
    auto made = std::make_shared<T>();
    get(*made);
    maybe = std::move(made);
  }

  template <class T>
  requires std::is_aggregate_v<T>
  void get(T& record) {
    boost::pfr::for_each_field(record, [this](auto& field) { this->get(field); });
  }

private:
  /// A number of elements, each of which takes at least a byte.
  std::size_t count() {
    const auto size = next<std::size_t>();
    if (size > left())
      throw malformed();
    return size;
  }

  const char* take(std::size_t size) {
    if (size > left())
      throw malformed();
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
