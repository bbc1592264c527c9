/// Smart pointers' bytes. Pointers to one object arrive as pointers to one object.
#pragma once

#include <cstdint>
#include <memory>
#include <type_traits>

#include <troupe/detail/containers.hpp>

namespace troupe::detail {

/// The first byte of a unique or shared pointer.
enum class pointee : std::uint8_t { none, follows, met_before };

template <class T> void encode_pointee(writer& out, const T& object) {
  descend(out.depth, [&] { detail::encode(out, object); });
}

template <class T> void encode_pointer(writer& out, const std::unique_ptr<T>& pointer) {
  out.number(pointer ? pointee::follows : pointee::none);
  if (pointer)
    detail::encode_pointee(out, *pointer);
}

template <class T> void decode_pointer(reader& in, std::unique_ptr<T>& pointer) {
  pointer.reset();
  if (!in.number<bool>())
    return;
  auto made = std::make_unique<std::remove_cv_t<T>>();
  descend(in.depth, [&] { detail::decode(in, *made); });
  pointer = std::move(made);
}

template <class T> void encode_pointer(writer& out, const std::shared_ptr<T>& pointer) {
  const auto id = out.identify(pointer);
  if (id == 0) {
    out.number(pointee::none);
  } else if ((id & first_meeting) != 0) {
    out.number(pointee::follows);
    detail::encode_pointee(out, *pointer);
  } else {
    out.number(pointee::met_before);
    out.number(id);
  }
}

/// It has its number before its contents are read, which may lead back to it.
template <class T> std::shared_ptr<T> decoded_pointee(reader& in, std::uint32_t id) {
  const auto made = std::make_shared<std::remove_cv_t<T>>();
  in.remember(made, id);
  descend(in.depth, [&] { detail::decode(in, *made); });
  return made;
}

template <class T> std::shared_ptr<T> recalled(reader& in, std::uint32_t id) {
  return std::static_pointer_cast<T>(in.recall(id, &typeid(T)));
}

template <class T> void decode_pointer(reader& in, std::shared_ptr<T>& pointer) {
  const auto kind = pointee{in.below<std::uint8_t>(3)};
  pointer = kind == pointee::none      ? nullptr
            : kind == pointee::follows ? detail::decoded_pointee<T>(in, 0)
                                       : detail::recalled<T>(in, in.number<std::uint32_t>());
}

template <class T> void encode_cereal_pointer(writer& out, const T& pointer, bool owns = true) {
  // Cereal passes on a pointer without an owner.
  if constexpr (is_a<T, std::shared_ptr>)
    out.note_pointer(pointer, owns);
  descend(out.depth, [&] {
    with_archive<output_archive>(out, [&](output_archive& archive) { archive.run(pointer); });
  });
}

template <class T> void decode_cereal_pointer(reader& in, T& pointer) {
  descend(in.depth, [&] {
    with_archive<input_archive>(in, [&](input_archive& archive) { archive.run(pointer); });
  });
}

// A weak pointer has the bytes that cereal gives it.

template <class T> void encode_pointer(writer& out, const std::weak_ptr<T>& weak) {
  const auto pointer = weak.lock();
  // A type that was written for cereal expects it to expire if it has no owner.
  const bool excused = out.archive != nullptr;
  if constexpr (form_of<std::shared_ptr<T>>() == form::cereal_pointer) {
    detail::encode_cereal_pointer(out, pointer, excused);
  } else {
    out.note_pointer(pointer, excused);
    const auto id = out.identify(pointer);
    out.number(id);
    if ((id & first_meeting) != 0)
      detail::encode_pointee(out, *pointer);
  }
}

template <class T> void decode_pointer(reader& in, std::weak_ptr<T>& weak) {
  if constexpr (form_of<std::shared_ptr<T>>() == form::cereal_pointer) {
    weak = detail::decoded<std::shared_ptr<T>>(in);
  } else {
    const auto id = in.number<std::uint32_t>();
    weak = (id & first_meeting) != 0 ? detail::decoded_pointee<T>(in, id)
                                     : detail::recalled<T>(in, id);
  }
}

} // namespace troupe::detail
