/// The untyped calls from <troupe/gang.hpp> into the runtime.
#pragma once

#include <cstdint>
#include <cstring>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include <troupe/detail/bridge.hpp>
#include <troupe/detail/layout.hpp>
#include <troupe/detail/serialize.hpp>
#include <troupe/gang_types.hpp>

namespace troupe::detail {

/// A value on its way between ranks.
struct payload {
  /// The hash of its layout.
  std::uint64_t type = 0;
  std::string bytes{};
};

/// Throws `error` if the value holds a ref or a handle.
std::string bare_bytes(writer& value);
[[noreturn]] void throw_unequal_lengths(std::size_t one, std::size_t other);

template <class T> payload payload_of() {
  constexpr auto type = layout_of<T>();
  return {type};
}

template <class T> payload wrap(const T& value) {
  auto made = payload_of<T>();
  if constexpr (check_sendable<T>()) {
    writer out;
    detail::write(out, value);
    made.bytes = bare_bytes(out);
  }
  return made;
}

template <class T> T unwrap(const std::string& bytes) {
  reader in(bytes);
  return detail::read<T>(in);
}

template <class T, class Combine> constexpr bool combines_elements() {
  if constexpr (is_a<T, std::vector>)
    return std::is_invocable_v<Combine&, typename T::value_type, typename T::value_type>;
  else
    return false;
}

template <class T, class Combine> void fold(T& left, const T& right, Combine& combine) {
  if constexpr (combines_elements<T, Combine>()) {
    using element = typename T::value_type;
    if (left.size() != right.size())
      throw_unequal_lengths(left.size(), right.size());
    for (std::size_t i = 0; i < left.size(); ++i)
      left[i] = static_cast<element>(
          combine(static_cast<const element&>(left[i]), static_cast<const element&>(right[i])));
  } else {
    left = static_cast<T>(combine(left, right));
  }
}

/// Whether it is a number, or a vector of them that is combined element by element.
template <class T, class Combine> constexpr bool combines_numbers() {
  if constexpr (combines_elements<T, Combine>())
    return scalar<typename T::value_type> && !std::is_same_v<typename T::value_type, bool>;
  else
    return scalar<T>;
}

/// A large vector of numbers, of which each rank combines a part.
struct number_run {
  static constexpr std::size_t fewest_bytes = 32768;

  std::span<char> bytes;
  std::size_t width;
  /// Combines some of this rank's numbers with as many of another's, which may come first.
  std::function<void(char* own, std::string_view others, bool others_first)> fold;
};

template <class Vector, class Combine> number_run run_of(Vector& numbers, Combine& combine) {
  using number = typename Vector::value_type;
  const auto fold = [&combine](char* bytes, std::string_view others, bool others_first) {
    auto* own = reinterpret_cast<number*>(bytes);
    for (; !others.empty(); others.remove_prefix(sizeof(number)), ++own) {
      number other{};
      std::memcpy(static_cast<void*>(&other), others.data(), sizeof other);
      const number& left = others_first ? other : *own;
      const number& right = others_first ? *own : other;
      *own = static_cast<number>(combine(left, right));
    }
  };
  return {{reinterpret_cast<char*>(numbers.data()), numbers.size() * sizeof(number)},
          sizeof(number),
          fold};
}

/// One rank's end of its gang.
class rank_port {
public:
  virtual ~rank_port() = default;

  virtual int rank() const = 0;
  virtual int generation() const = 0;
  virtual const std::vector<peer>& peers() const = 0;

  virtual void barrier() = 0;
  virtual std::string broadcast(payload value, int root) = 0;
  virtual std::vector<std::string> all_gather(payload value) = 0;
  /// Folds the value of some other ranks into this one's. They may be lower ones.
  using absorber = std::function<void(const std::string& others, bool others_first)>;
  /// `own` gives this rank's value so far.
  virtual std::string all_reduce(std::uint64_t type, bool of_numbers, const absorber& absorb,
                                 const std::function<std::string()>& own) = 0;
  virtual void all_reduce(std::uint64_t type, const number_run& numbers) = 0;
  virtual void send(int to, const payload& value) = 0;
  virtual std::string receive(int from, std::uint64_t type) = 0;

  /// A state starts with the hash of its layout.
  virtual void save(writer& state) = 0;
  virtual void restore(std::uint64_t type, const std::function<void(reader&)>& load) = 0;
  virtual void check() = 0;
  /// The rank's function has returned.
  virtual void finish() = 0;
};

struct rank_setup {
  /// The first generation's allocation, which identifies the gang.
  allocation first{};
  allocation slots{};
  int generation = 0;
  int rank = 0;
  /// Proves to a rank that its caller is another.
  std::string secret{};
};

std::unique_ptr<rank_port> open_rank(const rank_setup& setup);
handle submit_rank(request& call, const task_options& options);

struct rank_result {
  handle source;
  pinned_bytes bytes;
};

using rank_starter = std::function<handle(const task_options&, const rank_setup&)>;
std::vector<rank_result> supervise_gang(const gang_options& options, const char* label,
                                        const rank_starter& start);

} // namespace troupe::detail
