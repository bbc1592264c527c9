#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <limits>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <typeinfo>
#include <vector>

#include <troupe/detail/handle.hpp>

namespace troupe::detail {

// These throw `error`.
[[noreturn]] void throw_from_cereal(std::string_view problem);
[[noreturn]] void throw_sliced(const std::type_info& actual, const std::type_info& sent_as);
[[noreturn]] void throw_outgrown(const std::type_info& type);
[[noreturn]] void throw_misordered(const std::type_info& container);
[[noreturn]] void throw_merged_keys(const std::type_info& container);

/// Whether it is made of x87's long doubles, of whose bytes only the first ten mean anything.
template <class T> constexpr bool has_padding() {
  if constexpr (requires { typename T::rep; })
    return has_padding<typename T::rep>();
  else if constexpr (requires { typename T::value_type; })
    return has_padding<typename T::value_type>();
  else
    return std::is_same_v<T, long double> && std::numeric_limits<long double>::digits == 64;
}

/// The objects that a value's shared pointers lead to are numbered from 1, as they are first met.
/// This is set in the number at that meeting, as cereal has it.
constexpr std::uint32_t first_meeting = 0x80000000U;

/// Stands before a container's comparator, hasher and load factor, where its size would be. One
/// that has only the usual ones goes without.
constexpr std::uint64_t policies_follow = UINT64_MAX;

/// Above zero while this thread reads a value, whose parts are first made by their default
/// constructors. What those would start belongs to the original, and must not start again.
inline thread_local int decoding_depth = 0;

template <class T> class decoding_scope {
public:
  decoding_scope() { count(1); }
  decoding_scope(const decoding_scope&) = delete;
  decoding_scope& operator=(const decoding_scope&) = delete;
  ~decoding_scope() { count(-1); }

private:
  static void count(int change) {
    if constexpr (!std::is_trivial_v<T>)
      decoding_depth += change;
  }
};

// These belong with <troupe/detail/shape.hpp>.
class shape_table;
class shape_matcher;
struct shape_match;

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
  /// The refs and actors inside the value, after those of `expected` that have been met.
  std::vector<handle> handles;
  /// Those that the value is likely to have, in order, which the writer's owner holds already.
  std::span<const handle> expected;
  std::size_t expected_met = 0;
  /// The cereal archive at work, if any. Its callers may pass temporaries, so nothing is borrowed.
  void* archive = nullptr;
  /// False if what is written does not last, so that all must be copied.
  bool borrows = true;
  /// How many pointers have been followed to get here.
  int depth = 0;
  /// Set for a value that is stored with its shapes.
  shape_table* shapes = nullptr;

  std::size_t size() const { return own.size() + borrowed_; }

  void copy(const void* data, std::size_t count) {
    own.append(static_cast<const char*>(data), count);
  }

  void hold(const handle& inside) {
    if (handles.empty() && expected_met < expected.size() &&
        expected[expected_met].get() == inside.get())
      ++expected_met;
    else
      handles.push_back(inside);
  }

  template <class T> void number(const T& value) {
    copy(&value, sizeof value);
    if constexpr (has_padding<T>())
      clear_padding(sizeof value);
  }

  /// A count, then the elements, aligned so that they can be read in place.
  template <class T> void numbers(const T* data, std::size_t count) {
    number<std::uint64_t>(count);
    own.append((0 - size()) % alignof(T), '\0');
    const std::size_t bytes = count * sizeof(T);
    if (bytes >= smallest_loan && archive == nullptr && borrows && !has_padding<T>()) {
      loans.push_back({own.size(), {reinterpret_cast<const char*>(data), bytes}});
      borrowed_ += bytes;
      return;
    }
    copy(data, bytes);
    if constexpr (has_padding<T>())
      clear_padding(bytes);
  }

  /// A frame is the length of its contents as a 32-bit number. If that has `first_meeting` set, a
  /// second number follows the contents: how many shared objects are first met in them.
  struct frame {
    std::size_t at;
    std::size_t start;
    std::uint32_t objects;
  };
  frame open_frame();
  void close_frame(const frame& opened);

  /// Comes before a shared or weak pointer is written. Its object lasts until the value's end.
  void note_pointer(std::shared_ptr<const void> object, bool owns);
  /// The object's number, or zero for null. Throws `error` if it overlaps another.
  template <class T> std::uint32_t identify(const std::shared_ptr<T>& object) {
    return identify(object, sizeof(T), typeid(T));
  }
  /// What is written next shares no object with what has been. Throws `error` if a weak pointer
  /// leads to an object that nothing in the value owns, which would arrive expired.
  void end_value() {
    if (pointees_)
      forget_pointees();
  }

private:
  struct pointees;

  void clear_padding(std::size_t last_bytes) {
    constexpr std::size_t used = 10;
    for (auto at = own.size() - last_bytes; at < own.size(); at += sizeof(long double))
      std::memset(own.data() + at + used, 0, sizeof(long double) - used);
  }
  std::uint32_t identify(std::shared_ptr<const void> object, std::size_t size,
                         const std::type_info& type);
  void forget_pointees();

  static constexpr std::size_t smallest_loan = 4096;
  std::size_t borrowed_ = 0;
  std::shared_ptr<pointees> pointees_;
};

/// Reads what a writer wrote. Throws `error` on reading past the end, which means that a type's
/// `load` and `save` disagree.
class reader {
public:
  void* archive = nullptr;
  int depth = 0;
  /// How many pointers have led to an object that was met before.
  std::size_t recalls = 0;
  /// The bytes are those of a checkpoint of version 1. See <troupe/detail/version_1.hpp>.
  bool is_version_1 = false;
  /// Set for a value that was stored with its shapes: the innermost value being read, if that has
  /// a match, and which of its parts comes next.
  shape_matcher* shapes = nullptr;
  const shape_match* inside = nullptr;
  std::size_t next_part = 0;
  /// What is being read goes to a `migrate`, and no further.
  bool migrates = false;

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
      std::memcpy(static_cast<void*>(&value), take(sizeof value), sizeof value);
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
    align(alignof(T));
    return {reinterpret_cast<const T*>(take(count, sizeof(T))), count};
  }

  void align(std::size_t alignment) { take((0 - at_) % alignment); }

  /// Passes `policies_follow`, if that is next.
  bool has_policies() {
    if (number<std::uint64_t>() == policies_follow)
      return true;
    at_ -= sizeof policies_follow;
    return false;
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

  /// Without an `id`, the object gets the next.
  template <class T> void remember(const std::shared_ptr<T>& made, std::uint32_t id = 0) {
    remember(made, id, typeid(T));
  }
  /// Uses up the numbers of that many objects, whose bytes have been passed over.
  void pass_objects(std::uint32_t count);
  /// Null for zero. The object must be of `type`, if that is given.
  std::shared_ptr<void> recall(std::uint32_t id, const std::type_info* type);
  /// Has `end_value` take that step, in a value that has recalled an object.
  void postpone(std::function<void()> step);
  /// Lets go of the objects that the value owns, and gives an owner of those that only its weak
  /// pointers lead to.
  std::shared_ptr<void> end_value() { return pointees_ ? forget_pointees() : nullptr; }

  [[noreturn]] static void mismatch();

private:
  struct pointees;

  [[noreturn]] static void overrun();
  void remember(std::shared_ptr<void> made, std::uint32_t id, const std::type_info& type);
  std::shared_ptr<void> forget_pointees();

  std::string_view bytes_;
  std::size_t at_ = 0;
  std::shared_ptr<pointees> pointees_;
};

/// Calls `body(argument)`, on a further stack unless this one is known to have room.
void with_stack_to_spare(void (*body)(void*), void* argument);

/// Calls `body` to follow a pointer. A list or a graph is as deep as it has nodes.
template <class Body> void descend(int& depth, Body body) {
  constexpr int fits_any_stack = 64;
  struct level {
    int& depth;
    ~level() { --depth; }
  } const entered{++depth};
  if (depth < fits_any_stack)
    body();
  else
    with_stack_to_spare([](void* erased) { (*static_cast<Body*>(erased))(); }, &body);
}

} // namespace troupe::detail
