// Kernels for the runtime's tests, in the convention of format.Kernel.
typedef long long i64;
#define KERNEL(name) void name(void *const *buffers, const i64 *sizes, i64 part, i64 parts)
#define EACH(i) for (i64 i = sizes[0] * part / parts, end = sizes[0] * (part + 1) / parts; i < end; i++)

// The loader must relocate the table of pointers.
static const int zero = 0, one = 1;
const int *const volatile steps[] = {&zero, &one};

KERNEL(add) {
  const int *x = buffers[0], *y = buffers[1];
  int *sum = buffers[2];
  EACH(i) sum[i] = x[i] + y[i];
}

// count adds 1 in place, so a part that is run twice or never shows.
KERNEL(count) {
  int *x = buffers[0];
  EACH(i) x[i] += *steps[1];
}

// slow spends time, and far more stack than a goroutine has.
KERNEL(slow) {
  volatile char frame[1 << 19];
  EACH(i) {
#ifdef __arm__
    __asm__ volatile("mov r10, #1" ::: "r10"); // where Go's signal handlers look for the goroutine
#endif
    frame[i * 4099 % sizeof frame]++;
  }
}

// meet waits a while for every part to have started, and counts in x[1] the parts that saw that happen.
KERNEL(meet) {
  _Atomic int *x = buffers[0];
  x[0]++;
  for (i64 spins = 0; x[0] < parts && spins < 1000000000; spins++) {
  }
  x[1] += x[0] == parts;
}
