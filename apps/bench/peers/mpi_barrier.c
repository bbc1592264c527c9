// The same as bench::barrier.
#include <mpi.h>
#include <stdio.h>

int main(int argc, char** argv) {
  enum { barriers = 2000, samples = 7 };
  int rank = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  // The first is to warm up.
  for (int sample = 0; sample <= samples; ++sample) {
    const double start = MPI_Wtime();
    for (int i = 0; i < barriers; ++i)
      MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0 && sample > 0)
      printf("sample barrier %f\n", barriers / (MPI_Wtime() - start));
  }
  return MPI_Finalize();
}
