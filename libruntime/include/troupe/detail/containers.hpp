/// Containers' bytes: any comparator, hasher and load factor, then a count and the elements.
#pragma once

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <memory>
#include <span>
#include <tuple>
#include <utility>
#include <vector>

#include <troupe/detail/buffer.hpp>
#include <troupe/detail/sendable.hpp>

namespace troupe::detail {

// These write and read one part of a value. They are in <troupe/detail/serialize.hpp>.
template <class T> void encode(writer& out, const T& value);
template <class T> void decode(reader& in, T& value);

template <class T> T decoded(reader& in) {
  const decoding_scope<T> inside;
  T value = T();
  detail::decode(in, value);
  return value;
}

template <class T>
concept hashed_container = requires(T all) {
  typename T::hasher;
  all.rehash(all.bucket_count());
};

/// The protected members of a stack or a queue.
template <class T> struct opened : T {
  static auto container() { return &opened::c; }
  static auto comparator() { return &opened::comp; }
};

/// Whether a container's comparator or hasher has a state that travels. One that cannot is left as
/// it is, which is allowed only where a type's own `serialize` names the container.
template <class... Policies> constexpr bool any_travels(type_list<Policies...>) {
  return (!std::is_empty_v<Policies> || ...) && policies_arrive(type_list<Policies...>());
}

template <class T, form How>
inline constexpr bool sends_policies = any_travels(decltype(policies_of<T, How>())());

template <class Policy> void encode_policy(writer& out, const Policy& policy) {
  if constexpr (!std::is_empty_v<Policy>) {
    // A container hands out a copy, which does not last.
    const bool borrows = std::exchange(out.borrows, false);
    detail::encode(out, policy);
    out.borrows = borrows;
  }
}

template <class Policy> Policy decoded_policy(reader& in) {
  if constexpr (std::is_empty_v<Policy>)
    return Policy();
  else
    return detail::decoded<Policy>(in);
}

/// A container takes a byte for each element, and for this many buckets, even if that needs
/// padding. So bytes that are read as the wrong type cannot ask for endless time or memory.
constexpr std::uint64_t buckets_in_a_byte = 64;

/// `range` is a container or a span.
template <class T> void encode_elements(writer& out, const T& range, std::uint64_t buckets = 0) {
  const auto count = static_cast<std::uint64_t>(std::distance(range.begin(), range.end()));
  out.number(count);
  const auto end = out.size() + std::max(count, buckets / buckets_in_a_byte);
  for (const typename T::value_type& element : range) {
    if constexpr (requires { typename T::mapped_type; }) {
      detail::encode(out, element.first);
      detail::encode(out, element.second);
    } else {
      detail::encode(out, element);
    }
  }
  if (out.size() < end)
    out.own.append(end - out.size(), '\0');
}

template <hashed_container T> void encode_container(writer& out, const T& table) {
  constexpr bool with_hasher = sends_policies<T, form::container>;
  if (with_hasher || table.max_load_factor() != 1) {
    out.number(policies_follow);
    out.number(static_cast<float>(table.max_load_factor()));
  }
  if constexpr (with_hasher) {
    detail::encode_policy(out, table.hash_function());
    detail::encode_policy(out, table.key_eq());
  }
  out.number<std::uint64_t>(table.bucket_count());
  detail::encode_elements(out, table, table.bucket_count());
}

template <class T> void encode_container(writer& out, const T& container) {
  if constexpr (sends_policies<T, form::container>) {
    out.number(policies_follow);
    detail::encode_policy(out, container.key_comp());
  }
  detail::encode_elements(out, container);
}

template <class T> struct element_of { using type = typename T::value_type; };
template <class T>
requires requires { typename T::mapped_type; }
struct element_of<T> {
  using type = std::pair<typename T::key_type, typename T::mapped_type>;
};

/// Reads the elements of a container that cannot take them in place, and has `fill` move them in.
///
/// In a cycle, a key may lead to an object that is still being read, and cannot be compared yet. So
/// that waits for the value's end, but not under a type's own function, which may use the container
/// at once, and may not keep it.
template <class T, class Fill>
void decode_elements(reader& in, T& container, std::size_t count, Fill fill) {
  const auto recalls = in.recalls;
  const auto elements = std::make_shared<typename element_of<T>::type[]>(count);
  for (auto& each : std::span(elements.get(), count)) {
    if constexpr (requires { typename T::mapped_type; }) {
      detail::decode(in, each.first);
      detail::decode(in, each.second);
    } else {
      detail::decode(in, each);
    }
  }
  const auto move_in = [=, &container] { fill(container, std::span(elements.get(), count)); };
  const bool may_be_unfinished = in.depth > 0 && in.recalls != recalls && !in.is_version_1;
  if (may_be_unfinished && in.archive == nullptr && !in.migrates)
    return in.postpone(move_in);
  move_in();
  if constexpr (requires { requires !is_a<typename T::key_type, std::weak_ptr>; }) {
    if (may_be_unfinished && container.size() != count)
      throw_misordered(typeid(T));
    if (in.shapes != nullptr && container.size() != count)
      throw_merged_keys(typeid(T));
  }
}

/// Gives a hash table its original's buckets, and fills it last element first. In libstdc++ it then
/// iterates as the original does, now and after any further changes, so that an actor that is
/// restored from a checkpoint replays its calls to the same results.
template <hashed_container T> void decode_container(reader& in, T& table) {
  table.clear();
  float load_factor = in.is_version_1 ? table.max_load_factor() : 1;
  if (in.has_policies()) {
    load_factor = in.number<float>();
    if constexpr (sends_policies<T, form::container>) {
      const auto hash = detail::decoded_policy<typename T::hasher>(in);
      table = T(0, hash, detail::decoded_policy<typename T::key_equal>(in));
    }
  }
  const auto buckets = in.number<std::uint64_t>();
  const auto count = in.number<std::uint64_t>();
  const auto end = in.expect(std::max(count, buckets / buckets_in_a_byte));
  if (!(load_factor > 0))
    reader::mismatch();
  // A table whose factor has been lowered stays too full until its next insertion. `rehash` makes
  // room for one element even in an empty table.
  const auto held = static_cast<double>(std::max<std::uint64_t>(count, 1));
  const bool too_full = held > static_cast<double>(buckets) * load_factor;
  if (const float filling = too_full ? static_cast<float>(held) : load_factor;
      filling != table.max_load_factor())
    table.max_load_factor(filling);
  if (buckets != table.bucket_count())
    table.rehash(buckets);
  detail::decode_elements(in, table, count, [too_full, load_factor](T& into, auto elements) {
    for (auto each = elements.rbegin(); each != elements.rend(); ++each)
      into.emplace(std::move(*each));
    if (too_full)
      into.max_load_factor(load_factor);
  });
  in.skip_to(end);
}

template <class T> void decode_container(reader& in, T& container) {
  container.clear();
  if constexpr (sends_policies<T, form::container>)
    if (in.has_policies())
      container = T(detail::decoded_policy<typename T::key_compare>(in));
  const auto count = in.number<std::uint64_t>();
  const auto end = in.expect(count);
  if constexpr (requires { typename T::key_type; }) {
    const bool checks_order =
        !policies_arrive(decltype(policies_of<T, form::container>())()) && !in.is_version_1;
    detail::decode_elements(in, container, count, [checks_order](T& into, auto elements) {
      for (auto& each : elements) {
        const auto placed = into.emplace_hint(into.end(), std::move(each));
        if (checks_order && std::next(placed) != into.end())
          throw_misordered(typeid(T));
      }
    });
  } else if constexpr (requires {
                         container.resize(count);
                         { *container.begin() } -> std::same_as<typename T::value_type&>;
                       }) {
    // In place, as what `cereal::defer` names must stay where it is.
    container.resize(count);
    for (auto& each : container)
      detail::decode(in, each);
  } else {
    detail::decode_elements(in, container, count, [](T& into, auto elements) {
      for (auto& each : elements)
        into.insert(into.end(), std::move(each));
    });
  }
  in.skip_to(end);
}

template <class T> void encode_adaptor(writer& out, const T& adaptor) {
  if constexpr (sends_policies<T, form::adaptor>) {
    out.number(policies_follow);
    detail::encode(out, adaptor.*opened<T>::comparator());
  }
  detail::encode(out, adaptor.*opened<T>::container());
}

template <class T> void decode_adaptor(reader& in, T& adaptor) {
  if constexpr (sends_policies<T, form::adaptor>)
    if (in.has_policies())
      detail::decode(in, adaptor.*opened<T>::comparator());
  [[maybe_unused]] const auto recalls = in.recalls;
  auto& elements = adaptor.*opened<T>::container();
  detail::decode(in, elements);
  // The program that stored a heap may have ordered it otherwise. In a cycle, it cannot be compared
  // yet.
  if constexpr (requires { typename T::value_compare; }) {
    const auto& less = adaptor.*opened<T>::comparator();
    if (in.shapes != nullptr && (in.depth == 0 || in.recalls == recalls) &&
        !std::is_heap(elements.begin(), elements.end(), less))
      std::make_heap(elements.begin(), elements.end(), less);
  }
}

} // namespace troupe::detail
