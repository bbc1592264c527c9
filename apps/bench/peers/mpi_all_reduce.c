// The same as bench::all_reduce.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

static void measure(const char* name, int count, int rounds, int rank) {
  enum { samples = 7 };
  double* numbers = malloc((size_t)count * sizeof(double));
  for (int i = 0; i < count; ++i)
    numbers[i] = rank;
  // The first is to warm up.
  for (int sample = 0; sample <= samples; ++sample) {
    const double start = MPI_Wtime();
    for (int round = 0; round < rounds; ++round) {
      numbers[0] = round;
      MPI_Allreduce(MPI_IN_PLACE, numbers, count, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
      if (numbers[0] != 2 * round)
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
    if (rank == 0 && sample > 0)
      printf("sample %s %f\n", name, rounds / (MPI_Wtime() - start));
  }
  free(numbers);
}

int main(int argc, char** argv) {
  int rank = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  measure("all_reduce_small", 1, 200000, rank);
  measure("all_reduce_large", 8 << 20, 4, rank);
  return MPI_Finalize();
}
