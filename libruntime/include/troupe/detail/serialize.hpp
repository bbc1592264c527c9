/// Turns sendable values into bytes and back. Both ends run the same executable, so numbers keep
/// the machine's own layout.
#pragma once

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <utility>
#include <vector>

#include <troupe/detail/buffer.hpp>
#include <troupe/detail/sendable.hpp>

namespace troupe::detail {

template <class T> void write(writer& out, const T& value);
template <class T> void read_into(reader& in, T& value);

template <class T> T read(reader& in) {
  T value = T();
  detail::read_into(in, value);
  return value;
}

/// The protected container inside a stack or a queue.
template <class T> auto& contents_of(T& adaptor) {
  struct opened : std::remove_const_t<T> {
    static auto member() { return &opened::c; }
  };
  return adaptor.*opened::member();
}

template <class T>
concept hashed_container = requires(T all) {
  all.rehash(all.bucket_count());
};

/// A container takes a byte for each element, and for this many buckets, even if that needs
/// padding. So bytes that are read as the wrong type cannot ask for endless time or memory.
constexpr std::uint64_t buckets_in_a_byte = 64;

template <class T> void write_all(writer& out, const T& range) {
  const auto count = static_cast<std::uint64_t>(std::distance(range.begin(), range.end()));
  auto least = count;
  if constexpr (hashed_container<T>) {
    out.number<std::uint64_t>(range.bucket_count());
    least = std::max<std::uint64_t>(least, range.bucket_count() / buckets_in_a_byte);
  }
  out.number(count);
  const auto end = out.size() + least;
  for (const typename T::value_type& element : range)
    detail::write(out, element);
  if (out.size() < end)
    out.own.append(end - out.size(), '\0');
}

template <class T> void write(writer& out, const T& value) {
  constexpr form how = form_of<T>();
  const auto each = [&](const auto&... parts) { (detail::write(out, parts), ...); };
  if constexpr (std::is_same_v<owning<T>, std::string> && std::is_class_v<T>) {
    out.numbers(value.data(), value.size());
  } else if constexpr (!std::is_same_v<owning<T>, T>) {
    if constexpr (number_vector<owning<T>>)
      out.numbers(value.data(), value.size());
    else
      detail::write_all(out, value);
  } else if constexpr (how == form::bytes) {
    out.number(value);
  } else if constexpr (how == form::numbers) {
    out.numbers(value.data(), value.size());
  } else if constexpr (how == form::handle) {
    out.number(value.id());
    if (value)
      out.handles.push_back(access::target(value));
  } else if constexpr (how == form::array) {
    for (const auto& element : value)
      each(element);
  } else if constexpr (how == form::tuple) {
    std::apply(each, value);
  } else if constexpr (how == form::optional || how == form::pointer) {
    out.number(static_cast<bool>(value));
    if (value)
      each(*value);
  } else if constexpr (how == form::variant) {
    out.number(static_cast<std::uint32_t>(value.index()));
    std::visit(each, value);
  } else if constexpr (how == form::path) {
    each(value.native());
  } else if constexpr (how == form::container) {
    detail::write_all(out, value);
  } else if constexpr (how == form::adaptor) {
    each(detail::contents_of(value));
  } else if constexpr (how == form::cereal) {
    if (out.archive != nullptr)
      static_cast<output_archive*>(out.archive)->by_cereal(value);
    else
      output_archive(out).by_cereal(value);
  } else if constexpr (check_sendable<T>()) {
    std::apply(each, boost::pfr::structure_tie(value));
  }
}

/// Gives a hash table its original's buckets, and fills it last element first. In libstdc++ it then
/// iterates as the original does, now and after any further changes, so that an actor that is
/// restored from a checkpoint replays its calls to the same results.
template <hashed_container T> void read_all(reader& in, T& table) {
  const auto read_element = [&] {
    auto key = detail::read<typename T::key_type>(in);
    if constexpr (requires { typename T::mapped_type; })
      return std::pair(std::move(key), detail::read<typename T::mapped_type>(in));
    else
      return key;
  };
  table.clear();
  const auto buckets = in.number<std::uint64_t>();
  auto count = in.number<std::uint64_t>();
  const auto end = in.expect(std::max(count, buckets / buckets_in_a_byte));
  if (buckets != table.bucket_count())
    table.rehash(buckets);
  std::vector<decltype(read_element())> elements;
  for (; count > 0; --count)
    elements.push_back(read_element());
  in.skip_to(end);
  for (; !elements.empty(); elements.pop_back())
    table.emplace(std::move(elements.back()));
}

template <class T> void read_all(reader& in, T& container) {
  container.clear();
  auto count = in.number<std::uint64_t>();
  const auto end = in.expect(count);
  if constexpr (requires { typename T::mapped_type; }) {
    for (; count > 0; --count) {
      auto key = detail::read<typename T::key_type>(in);
      container.emplace_hint(container.end(), std::move(key),
                             detail::read<typename T::mapped_type>(in));
    }
  } else if constexpr (requires { container.before_begin(); }) {
    for (auto last = container.before_begin(); count > 0; --count)
      last = container.insert_after(last, detail::read<typename T::value_type>(in));
  } else {
    for (; count > 0; --count)
      container.insert(container.end(), detail::read<typename T::value_type>(in));
  }
  in.skip_to(end);
}

template <class T, std::size_t... I>
void read_variant(reader& in, T& value, std::index_sequence<I...>) {
  const auto index = in.below<std::uint32_t>(sizeof...(I));
  ((index == I ? detail::read_into(in, value.template emplace<I>()) : void()), ...);
}

template <class T> void read_into(reader& in, T& value) {
  constexpr form how = form_of<T>();
  const auto each = [&](auto&... parts) { (detail::read_into(in, parts), ...); };
  if constexpr (how == form::bytes) {
    value = in.number<T>();
  } else if constexpr (how == form::numbers) {
    const auto elements = in.numbers<typename T::value_type>();
    value.assign(elements.data(), elements.data() + elements.size());
  } else if constexpr (how == form::handle) {
    value = T(handle::adopt(in.number<object_id>()));
  } else if constexpr (how == form::array) {
    for (auto& element : value)
      each(element);
  } else if constexpr (how == form::tuple) {
    std::apply(each, value);
  } else if constexpr (how == form::optional) {
    value.reset();
    if (in.number<bool>())
      value.emplace(detail::read<typename T::value_type>(in));
  } else if constexpr (how == form::pointer) {
    value.reset();
    if (in.number<bool>()) {
      auto made = std::make_unique<std::remove_cv_t<typename T::element_type>>();
      each(*made);
      value = std::move(made);
    }
  } else if constexpr (how == form::variant) {
    detail::read_variant(in, value, std::make_index_sequence<std::variant_size_v<T>>{});
  } else if constexpr (how == form::path) {
    value = detail::read<std::string>(in);
  } else if constexpr (how == form::container) {
    detail::read_all(in, value);
  } else if constexpr (how == form::adaptor) {
    each(detail::contents_of(value));
  } else if constexpr (how == form::cereal) {
    if (in.archive != nullptr)
      static_cast<input_archive*>(in.archive)->by_cereal(value);
    else
      input_archive(in).by_cereal(value);
  } else if constexpr (how == form::aggregate) {
    std::apply(each, boost::pfr::structure_tie(value));
  }
}

/// Left to cereal: its own wrappers, and what only it can rebuild, such as polymorphic pointers.
template <class T>
concept cereal_member = !std::is_pointer_v<T> && (form_of<T>() == form::cereal || !sendable<T>);

template <class T> void output_archive::member(const T& value) {
  if constexpr (cereal_member<T>)
    by_cereal(value);
  else if constexpr (check_sendable<T>())
    detail::write(out, value);
}

template <class T> void input_archive::member(T& value) {
  if constexpr (cereal_member<T>)
    by_cereal(value);
  else
    detail::read_into(in, value);
}

/// Throws `error` for a null pointer.
std::string_view checked_text(const char* text);

/// `given` as something that `write` turns into the bytes of an `owning<Target>`. It is not
/// copied if it has that form already.
template <class Target, class Given> decltype(auto) convert(Given&& given) {
  if constexpr (std::is_same_v<Target, const char*>)
    return checked_text(given);
  else if constexpr (std::is_same_v<std::remove_cvref_t<Given>, Target>)
    return static_cast<const Target&>(given);
  else if constexpr (std::is_arithmetic_v<Target>)
    return static_cast<Target>(given);
  else
    return [&]() -> Target { return std::forward<Given>(given); }();
}

} // namespace troupe::detail
