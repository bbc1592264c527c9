#pragma once

#include <string>

#include <troupe/troupe.hpp>

#include "worker/pieces.hpp"

namespace test {

template <class T> std::string bytes_of(const T& value) {
  troupe::detail::writer out;
  troupe::detail::write(out, value);
  return troupe::worker::take_bytes(out);
}

/// Throws unless it takes all of them.
template <class T> T from_bytes(const std::string& bytes, bool is_version_1 = false) {
  troupe::detail::reader in(bytes);
  in.is_version_1 = is_version_1;
  auto value = troupe::detail::read<T>(in);
  if (!in.empty())
    throw std::logic_error("bytes are left over");
  return value;
}

template <class T> T round_trip(const T& value) { return from_bytes<T>(bytes_of(value)); }

} // namespace test
