// The stencil's task, for Troupe and for the peers in C and C++.
#pragma once

#include <time.h>

enum { stencil_modulus = 1000003 };

// Uses the processor for a time that is proportional to `turns`.
static inline void stencil_spin(long turns) {
  unsigned long state = 1;
  for (long turn = 0; turn < turns; ++turn) {
    state = state * 3 + 1;
    __asm__ volatile("" : "+r"(state));
  }
}

static inline double stencil_cpu_seconds() {
  struct timespec now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

// By the fastest of several tries, so that noise can only lower an efficiency.
static inline long stencil_turns(long microseconds) {
  const long turns = 5000000;
  double least = 1;
  for (int again = 0; again < 10; ++again) {
    const double start = stencil_cpu_seconds();
    stencil_spin(turns);
    const double took = stencil_cpu_seconds() - start;
    least = took < least ? took : least;
  }
  return (long)((double)(turns * microseconds) * 1e-6 / least);
}

static inline long stencil_cell(long turns, long left, long own, long right) {
  stencil_spin(turns);
  return (left + 2 * own + 3 * right + 1) % stencil_modulus;
}

// A sample has about 0.2 s of work for each core, and no more steps than `most`.
static inline long stencil_steps(long microseconds, long most) {
  const long steps = 200000 / microseconds;
  return steps < most ? steps : most;
}

// The first cell after so many steps, where cell i of the ring starts as i. `cells` has room for
// twice the width.
static inline long stencil_expected(long* cells, long width, long steps) {
  for (long i = 0; i < width; ++i)
    cells[i] = i;
  for (long step = 0; step < steps; ++step) {
    const long* from = cells + step % 2 * width;
    long* to = cells + (step + 1) % 2 * width;
    for (long i = 0; i < width; ++i)
      to[i] = stencil_cell(0, from[(i + width - 1) % width], from[i], from[(i + 1) % width]);
  }
  return cells[steps % 2 * width];
}
