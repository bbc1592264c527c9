/// The kernels of a tiled Cholesky factorisation, on OpenBLAS. A tile is square, and by columns.
#pragma once

#include <cmath>
#include <cstdlib>
#include <span>
#include <stdexcept>
#include <vector>

#include <cblas.h>

// NOLINTNEXTLINE(readability-identifier-naming): LAPACK chooses the name.
extern "C" void dpotrf_(const char* triangle, const int* order, double* matrix, const int* stride,
                        int* problem, std::size_t letters);

namespace tiles {

using tile = std::vector<double>;
using view = std::span<const double>;

inline int side_of(view any) { return static_cast<int>(std::lround(std::sqrt(any.size()))); }

/// Of the matrix A(i, j) = 1 / (1 + |i - j|), plus 20 on the diagonal.
inline tile make(int side, int row, int column) {
  tile made;
  made.reserve(static_cast<std::size_t>(side) * static_cast<std::size_t>(side));
  for (int j = column * side; j < (column + 1) * side; ++j)
    for (int i = row * side; i < (row + 1) * side; ++i)
      made.push_back(1.0 / (1 + std::abs(i - j)) + (i == j ? 20 : 0));
  return made;
}

inline tile factor(tile diagonal) {
  const int side = side_of(diagonal);
  int problem = 0;
  dpotrf_("L", &side, diagonal.data(), &side, &problem, 1);
  if (problem != 0)
    throw std::runtime_error("the matrix is not positive definite");
  return diagonal;
}

inline tile solve(view factored, tile below) {
  const int side = side_of(below);
  cblas_dtrsm(CblasColMajor, CblasRight, CblasLower, CblasTrans, CblasNonUnit, side, side, 1,
              factored.data(), side, below.data(), side);
  return below;
}

inline tile update_diagonal(view left, tile own) {
  const int side = side_of(own);
  cblas_dsyrk(CblasColMajor, CblasLower, CblasNoTrans, side, side, -1, left.data(), side, 1,
              own.data(), side);
  return own;
}

inline tile update(view left, view above, tile own) {
  const int side = side_of(own);
  cblas_dgemm(CblasColMajor, CblasNoTrans, CblasTrans, side, side, side, -1, left.data(), side,
              above.data(), side, 1, own.data(), side);
  return own;
}

/// A factored diagonal tile's share of the matrix's log-determinant.
inline double log_determinant(view factored) {
  double sum = 0;
  for (std::size_t at = 0; at < factored.size();
       at += static_cast<std::size_t>(side_of(factored)) + 1)
    sum += 2 * std::log(factored[at]);
  return sum;
}

} // namespace tiles
