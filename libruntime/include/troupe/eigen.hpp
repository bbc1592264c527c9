/// Makes Eigen's dense matrices and arrays sendable. Include it wherever they are sent.
///
/// A parameter of type `Eigen::Map<const M>` or `Eigen::Ref<const M>` travels as an `M`, and reads
/// it without a copy, as `std::span` does for a vector.
#pragma once

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include <Eigen/Core>

#include <troupe/detail/layout.hpp>
#include <troupe/detail/serialize.hpp>

namespace troupe::detail {

template <class T> inline constexpr bool is_eigen_dense = false;
template <class Scalar, int... Shape>
inline constexpr bool is_eigen_dense<Eigen::Matrix<Scalar, Shape...>> = scalar<Scalar>;
template <class Scalar, int... Shape>
inline constexpr bool is_eigen_dense<Eigen::Array<Scalar, Shape...>> = scalar<Scalar>;

template <class M>
requires is_eigen_dense<M>
struct extension<M> {
  using element = typename M::Scalar;

  static constexpr std::uint64_t layout =
      hash_of('e', layout_of<element>(), M::RowsAtCompileTime, M::ColsAtCompileTime, M::IsRowMajor);

  static void encode(writer& out, const M& matrix) {
    out.number<std::int64_t>(matrix.rows());
    out.number<std::int64_t>(matrix.cols());
    out.numbers(matrix.data(), static_cast<std::size_t>(matrix.size()));
  }

  static void decode(reader& in, M& matrix) { matrix = mapped(in); }

  static Eigen::Map<const M> mapped(reader& in) {
    const auto rows = extent(in, M::RowsAtCompileTime, M::MaxRowsAtCompileTime);
    const auto columns = extent(in, M::ColsAtCompileTime, M::MaxColsAtCompileTime);
    const auto elements = in.numbers<element>();
    if (std::size_t size = 0;
        __builtin_mul_overflow(rows, columns, &size) || size != elements.size())
      reader::mismatch();
    return Eigen::Map<const M>(elements.data(), rows, columns);
  }

private:
  static Eigen::Index extent(reader& in, int fixed, int most) {
    const auto found = in.number<std::int64_t>();
    if (found < std::max(fixed, 0) || (most != Eigen::Dynamic && found > most))
      reader::mismatch();
    return found;
  }
};

template <class M> struct eigen_view {
  using owner = M;

  static Eigen::Map<const M> in_place(reader& in) { return extension<M>::mapped(in); }
  static Eigen::Map<const M> view_of(const M& matrix) {
    return Eigen::Map<const M>(matrix.data(), matrix.rows(), matrix.cols());
  }
};

template <class M>
requires is_eigen_dense<M>
struct extension<Eigen::Map<const M>> : eigen_view<M> {
};

template <class M, class Stride>
requires is_eigen_dense<M>
struct extension<Eigen::Ref<const M, 0, Stride>> : eigen_view<M> {
};

} // namespace troupe::detail
