// ldmatrix and mma, with the fragments of the PTX manual. There, a lane's group is lane / 4, and its place in that lane % 4.
#include <string.h>

#include "standin.h"

void load_matrices(Register d[4], char *const rows[WARP], bool transposed) {
	for (int i = 0; i < 4; i++) {
		uint16_t m[8][8];
		for (int row = 0; row < 8; row++) memcpy(m[row], rows[8 * i + row], sizeof m[row]);
		EACH_LANE {
			int group = l / 4, first = l % 4 * 2;
			d[i][l] = transposed ? m[first][group] | (u32)m[first + 1][group] << 16 : m[group][first] | (u32)m[group][first + 1] << 16;
		}
	}
}

// matrix_mul_add takes the registers of A, B and C in a row. A register of A or B holds one TF32, or two narrower numbers
// that are neighbours along the depth.
void matrix_mul_add(Register d[4], const u64 *const x[10], Type factors, int depth) {
	const Type f32 = {'f', 32};
	const int packed = 32 / factors.bits, slices = depth / (4 * packed);
	const u64 *const *a = x, *const *b = a + 2 * slices, *const *c = b + slices;
	double A[16][16], B[16][8], sums[16][8] = {0};
	for (int slice = 0; slice < slices; slice++) {
		for (int i = 0; i < packed; i++) {
			EACH_LANE {
				int group = l / 4, k = (4 * slice + l % 4) * packed + i;
				A[group][k] = decode_float(a[2 * slice][l] >> 16 * i, factors);
				A[group + 8][k] = decode_float(a[2 * slice + 1][l] >> 16 * i, factors);
				B[k][group] = decode_float(b[slice][l] >> 16 * i, factors);
			}
		}
	}
	for (int row = 0; row < 16; row++)
		for (int k = 0; k < depth; k++)
			for (int column = 0; column < 8; column++) sums[row][column] += A[row][k] * B[k][column];
	for (int i = 0; i < 4; i++) EACH_LANE d[i][l] = encode_float(sums[l / 4 + i / 2 * 8][l % 4 * 2 + i % 2] + decode_float(c[i][l], f32), f32);
}
