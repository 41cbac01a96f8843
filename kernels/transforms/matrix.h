/* Points and 4x4 matrices, stored row by row. */
#pragma once

struct point {
	float x, y, z;
};

static inline void matrix_set_identity(float m[4][4])
{
	for (int row = 0; row < 4; row++)
		for (int col = 0; col < 4; col++)
			m[row][col] = row == col ? 1.0f : 0.0f;
}

/* m times the column (x, y, z, 1). The last row is not used: there is no perspective divide. */
static inline struct point matrix_apply(const float m[4][4], struct point v)
{
	struct point result = {
		m[0][0] * v.x + m[0][1] * v.y + m[0][2] * v.z + m[0][3],
		m[1][0] * v.x + m[1][1] * v.y + m[1][2] * v.z + m[1][3],
		m[2][0] * v.x + m[2][1] * v.y + m[2][2] * v.z + m[2][3],
	};
	return result;
}
