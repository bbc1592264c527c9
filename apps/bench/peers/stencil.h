// The stencil's task, for Troupe and for the peers in C and C++.
#pragma once

#include <time.h>

enum { stencil_modulus = 1000003 };

static inline long stencil_nanoseconds() {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000000000L + now.tv_nsec;
}

// Uses the processor for that long, however fast it is just now. A gap between two readings of the
// clock means that something else had the core, and does not count.
static inline void stencil_spin(long microseconds) {
  const long longest_reading = 2000;
  long left = microseconds * 1000;
  for (long last = stencil_nanoseconds(); left > 0;) {
    const long now = stencil_nanoseconds();
    left -= now - last < longest_reading ? now - last : 0;
    last = now;
  }
}

static inline long stencil_cell(long microseconds, long left, long own, long right) {
  stencil_spin(microseconds);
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
