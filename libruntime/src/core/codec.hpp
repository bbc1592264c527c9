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

#include "core/limits.hpp"
#include "core/pool.hpp"
#include "core/varint.hpp"

namespace troupe::codec {

/// The bytes are not what this version of Troupe writes.
struct malformed : std::runtime_error {
  malformed() : std::runtime_error("a message is malformed") {}
};

template <class T>
concept integer = std::is_integral_v<T> || std::is_enum_v<T>;

/// Counts the most bytes that values can take.
struct size_counter {
  std::size_t most = 0;

  void number(std::uint64_t) { most += varint::longest; }
  void id(const object_id&) { most += 1 + sizeof(object_id); }
  void text(const std::string& bytes) { most += bytes.size(); }
};

/// Writes values into the room that a `size_counter` has asked for, and so need not check for more.
struct byte_writer {
  char* at;

  void number(std::uint64_t value) {
    if (value < 0x80)
      *at++ = static_cast<char>(value);
    else
      at = long_number(at, value);
  }

  void id(const object_id& value) {
    const bool present = value != object_id{};
    std::memcpy(at + 1, &value, sizeof value);
    *at = present ? 1 : 0;
    at += 1 + (present ? sizeof value : 0);
  }

  void text(const std::string& bytes) { at = std::copy(bytes.begin(), bytes.end(), at); }

  static char* long_number(char* at, std::uint64_t value);
};

/// Spells values out for a `size_counter` or a `byte_writer`. It goes by value into the parts that
/// are not inlined, as the compiler would otherwise reload it after every byte that it writes.
template <class Sink> struct encoder {
  Sink out;

  template <integer T> void put(T number) { out.number(static_cast<std::uint64_t>(number)); }
  void put(const object_id& id) { out.id(id); }

  void put(const std::string& text) {
    put(text.size());
    out.text(text);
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
  void put(const T& record) { *this = after_fields(*this, record); }

  template <class T> void put_all(const T& range) {
    put(range.size());
    if (!range.empty())
      *this = after_elements(*this, range);
  }

  template <class T> void put_maybe(const T& maybe) {
    put(static_cast<bool>(maybe));
    if (maybe)
      put(*maybe);
  }

  template <class T>
  [[gnu::noinline, gnu::flatten]] static encoder after_fields(encoder next, const T& record) {
    boost::pfr::for_each_field(record, [&](const auto& field) { next.put(field); });
    return next;
  }

  template <class T> [[gnu::noinline]] static encoder after_elements(encoder next, const T& range) {
    for (const auto& element : range)
      next.put(element);
    return next;
  }
};

/// Writes values after the first `used` of `bytes`, and gives the length that is then in use. If
/// the string must be lengthened, it gets `Spare` bytes more, for the values to come.
template <std::size_t Spare = limits::kib, class... Values>
std::size_t write_after(std::string& bytes, std::size_t used, const Values&... values) {
  encoder<size_counter> need{};
  (need.put(values), ...);
  if (bytes.size() < used + need.out.most)
    bytes.resize(used + need.out.most + std::min(used, Spare));
  encoder<byte_writer> text{{bytes.data() + used}};
  (text.put(values), ...);
  return static_cast<std::size_t>(text.out.at - bytes.data());
}

template <class... Values> void append(std::string& bytes, const Values&... values) {
  bytes.resize(write_after<0>(bytes, bytes.size(), values...));
}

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
    varint::reading found{};
    if (!empty() && static_cast<std::uint8_t>(*at_) < 0x80)
      found = {static_cast<std::uint8_t>(*at_), 1};
    else
      found = long_number(at_, left());
    at_ += found.size;
    number = static_cast<T>(found.number);
  }

  [[gnu::always_inline]] void get(object_id& id) {
    if (next<bool>())
      std::memcpy(&id, take(sizeof id), sizeof id);
  }

  void get(std::string& text) {
    if (const auto size = count(); size > 0)
      copy(text, take(size), size);
  }

  template <class T> [[gnu::always_inline]] void get(std::vector<T>& list) {
    if (const auto size = count(); size > 0)
      *this = after_elements(*this, list, size);
  }

  template <class K, class V> void get(std::map<K, V>& map) { *this = after_entries(*this, map); }

  template <class T> void get(std::optional<T>& maybe) {
    if (next<bool>())
      get(maybe.emplace());
  }

  template <class T> [[gnu::always_inline]] void get(std::shared_ptr<const T>& maybe) {
    if (next<bool>())
      *this = after_shared(*this, maybe);
  }

  template <class T>
  requires std::is_aggregate_v<T>
  void get(T& record) { *this = after_fields(*this, record); }

private:
  static varint::reading long_number(const char* at, std::size_t left);
  [[noreturn]] static void refuse();

  // These take the decoder by value, for the reason that the encoder's do.

  template <class T>
  [[gnu::noinline, gnu::flatten]] static decoder after_fields(decoder in, T& record) {
    boost::pfr::for_each_field(record, [&](auto& field) { in.get(field); });
    return in;
  }

  template <class T>
  [[gnu::noinline]] static decoder after_elements(decoder in, std::vector<T>& list,
                                                  std::size_t size) {
    // An element may take hundreds of times its bytes, so a count alone earns only so much room.
    constexpr std::size_t most_trusted = 4096;
    list.reserve(std::min(size, most_trusted));
    for (; size > 0; --size)
      in.get(list.emplace_back());
    return in;
  }

  template <class K, class V>
  [[gnu::noinline]] static decoder after_entries(decoder in, std::map<K, V>& map) {
    for (auto left = in.count(); left > 0; --left)
      in.get(map[in.next<K>()]);
    return in;
  }

  template <class T>
  [[gnu::noinline]] static decoder after_shared(decoder in, std::shared_ptr<const T>& shared) {
    auto made = make_pooled<T>();
    in.get(*made);
    shared = std::move(made);
    // All that are blank share one, which has no count to keep.
    if constexpr (requires { shared->is_blank(); }) {
      static const auto* const blank = new T;
      if (shared->is_blank())
        shared = {std::shared_ptr<const T>(), blank};
    }
    return in;
  }

  static void copy(std::string& text, const char* from, std::size_t size);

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
  append(bytes, value);
  return bytes;
}

template <class T> T decode(std::string_view bytes) { return decoder(bytes).next<T>(); }

} // namespace troupe::codec
