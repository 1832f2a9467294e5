#include <stdint.h>

// MLIR passes each matrix as seven arguments.
#define MATRIX(T, x) \
  T *x##_allocated, T *x, int64_t x##_offset, int64_t x##_rows, int64_t x##_columns, int64_t x##_down, int64_t x##_across
#define AT(x, i, j) x[x##_offset + (i) * x##_down + (j) * x##_across]

// dither rounds each row to whole numbers from 0 to top, and carries each error on to the next element.
void dither(MATRIX(uint8_t, levels), MATRIX(const float, image), const float *top_allocated, const float *top, int64_t top_offset) {
  for (int64_t i = 0; i < image_rows; i++) {
    float error = 0;
    for (int64_t j = 0; j < image_columns; j++) {
      float wanted = AT(image, i, j) * top[top_offset] + error;
      uint8_t level = wanted >= top[top_offset] ? top[top_offset] : wanted > 0 ? wanted + 0.5f : 0;
      AT(levels, i, j) = level;
      error = wanted - level;
    }
  }
}
