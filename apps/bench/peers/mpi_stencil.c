// The same as bench::stencil, with a rank for each cell.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#include "stencil.h"

static long cell_after(long steps, long microseconds, int rank, int width) {
  const int before = (rank + width - 1) % width;
  const int after = (rank + 1) % width;
  long own = rank;
  for (long step = 0; step < steps; ++step) {
    long left = 0;
    long right = 0;
    MPI_Request pending[4];
    MPI_Irecv(&left, 1, MPI_LONG, before, 0, MPI_COMM_WORLD, &pending[0]);
    MPI_Irecv(&right, 1, MPI_LONG, after, 1, MPI_COMM_WORLD, &pending[1]);
    MPI_Isend(&own, 1, MPI_LONG, after, 0, MPI_COMM_WORLD, &pending[2]);
    MPI_Isend(&own, 1, MPI_LONG, before, 1, MPI_COMM_WORLD, &pending[3]);
    MPI_Waitall(4, pending, MPI_STATUSES_IGNORE);
    own = stencil_cell(microseconds, left, own, right);
  }
  return own;
}

int main(int argc, char** argv) {
  int rank = 0;
  int width = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &width);
  long* scratch = calloc(2 * (size_t)width, sizeof(long));
  for (long microseconds = 1; microseconds <= 16384; microseconds *= 2) {
    const long steps = stencil_steps(microseconds, 20000);
    const long expected = stencil_expected(scratch, width, steps);
    // The first is to warm up.
    for (int sample = 0; sample <= 3; ++sample) {
      MPI_Barrier(MPI_COMM_WORLD);
      const double start = MPI_Wtime();
      if (cell_after(steps, microseconds, rank, width) != expected && rank == 0)
        MPI_Abort(MPI_COMM_WORLD, 1);
      MPI_Barrier(MPI_COMM_WORLD);
      if (rank == 0 && sample > 0)
        printf("sample stencil_%ld %f\n", microseconds,
               (double)(steps * microseconds) * 1e-6 / (MPI_Wtime() - start));
    }
  }
  free(scratch);
  return MPI_Finalize();
}
