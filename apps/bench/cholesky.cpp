// The example, beside OpenMP's tasks with the same kernels. It is a program of its own, so that
// no other case's workers have to load OpenBLAS. Rates are runs a second.
#include "cholesky.hpp"

#include "example.hpp"
#include "usage.hpp"

namespace {

constexpr int order = 4096;

double with_openmp(int side) {
  const int count = order / side;
  std::vector<tiles::tile> storage(static_cast<std::size_t>(count * count));
  auto* const a = storage.data();
  double sum = 0;
#pragma omp parallel
#pragma omp single
  {
    for (int i = 0; i < count; ++i)
      for (int j = 0; j <= i; ++j)
#pragma omp task depend(out : a[i * count + j])
        a[i * count + j] = tiles::make(side, i, j);
    for (int k = 0; k < count; ++k) {
      auto* const pivot = &a[k * count + k];
#pragma omp task depend(inout : *pivot) shared(sum)
      {
        *pivot = tiles::factor(std::move(*pivot));
        sum += tiles::log_determinant(*pivot);
      }
      for (int i = k + 1; i < count; ++i) {
        auto* const own = &a[i * count + k];
#pragma omp task depend(in : *pivot) depend(inout : *own)
        *own = tiles::solve(*pivot, std::move(*own));
      }
      for (int i = k + 1; i < count; ++i) {
        for (int j = k + 1; j <= i; ++j) {
          auto* const left = &a[i * count + k];
          auto* const above = &a[j * count + k];
          auto* const own = &a[i * count + j];
#pragma omp task depend(in : *left, *above) depend(inout : *own)
          *own = i == j ? tiles::update_diagonal(*left, std::move(*own))
                        : tiles::update(*left, *above, std::move(*own));
        }
      }
    }
  }
  return sum;
}

void run(const example::arguments&) {
  const troupe::runtime runtime;
  // As in Troupe's workers. A build of OpenBLAS without threads would not do: two threads that call
  // it at once get wrong results.
  openblas_set_num_threads(1);
  const auto check = [](double found) {
    bench::require(std::abs(found - 12465.0853223124) < 1e-7);
  };
  for (const int side : {512, 128, 64}) {
    const auto name = "cholesky_" + std::to_string(side);
    const auto with_troupe = [&] { check(cholesky::run(order, side)); };
    bench::measure(1,
                   {{name.c_str(), bench::with_driver_cost(name, 1, with_troupe)},
                    {(name + "_openmp").c_str(), [&] { check(with_openmp(side)); }}},
                   3);
  }
}

} // namespace

int main(int argc, char** argv) { return example::run(argc, argv, run); }
