#include "core/affinity.hpp"

#include <vector>

#include <dlfcn.h>

namespace troupe {
namespace {

cpu_set_t given{};

template <class Function> Function* from_openmp(const char* name) {
  return reinterpret_cast<Function*>(::dlsym(RTLD_DEFAULT, name));
}

} // namespace

void note_given_cores() {
  ::sched_getaffinity(0, sizeof given, &given);
  // GCC's OpenMP binds the first thread as it is loaded, and its places are the cores that it had.
  // Asking LLVM's would start it.
  if (::dlsym(RTLD_DEFAULT, "__kmpc_fork_call") != nullptr)
    return;
  const auto places = from_openmp<int()>("omp_get_num_places");
  const auto size_of = from_openmp<int(int)>("omp_get_place_num_procs");
  const auto cores_of = from_openmp<void(int, int*)>("omp_get_place_proc_ids");
  for (int place = 0; places != nullptr && place < places(); ++place) {
    std::vector<int> cores(static_cast<std::size_t>(size_of(place)));
    cores_of(place, cores.data());
    for (const int core : cores)
      CPU_SET(static_cast<std::size_t>(core), &given);
  }
}

void leave_core(int present) {
  cpu_set_t own;
  if (::sched_getaffinity(0, sizeof own, &own) != 0)
    return;
  auto others = own;
  CPU_CLR(static_cast<std::size_t>(present), &others);
  if (::sched_setaffinity(0, sizeof others, &others) == 0)
    ::sched_setaffinity(0, sizeof own, &own);
}

on_given_cores::on_given_cores() {
  if (::sched_getaffinity(0, sizeof before_, &before_) != 0)
    return;
  cpu_set_t all;
  CPU_OR(&all, &before_, &given);
  widened_ = !CPU_EQUAL(&all, &before_) && ::sched_setaffinity(0, sizeof all, &all) == 0;
}

on_given_cores::~on_given_cores() {
  if (widened_)
    ::sched_setaffinity(0, sizeof before_, &before_);
}

} // namespace troupe
